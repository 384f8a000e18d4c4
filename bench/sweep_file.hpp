#pragma once

#include <filesystem>
#include <vector>

#include "bench/settings.hpp"

namespace cplab::bench {

/// The sweeps of a JSON or YAML file: each entry of its `sweeps`, over the keys at its top, or just those
/// keys. Its errors are InputErrors that leave naming the file to the caller.
std::vector<Settings> read_sweep_file(const std::filesystem::path& path);

}  // namespace cplab::bench

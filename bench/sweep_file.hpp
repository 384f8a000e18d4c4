#pragma once

#include <filesystem>
#include <functional>

#include "bench/settings.hpp"

namespace cplab::bench {

/// Reads a JSON or YAML file and calls `take` with each of its sweeps in turn, so that the caller can refuse
/// a file that is too large before it is all expanded. A sweep is an entry of the list `sweeps`, with the
/// keys at the top of the file as its defaults. A file without that list is one sweep. Throws InputErrors
/// that do not name the file, which the caller should add.
void read_sweep_file(const std::filesystem::path& path, const std::function<void(const Settings&)>& take);

}  // namespace cplab::bench

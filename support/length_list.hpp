#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

namespace cplab {

/// Reads document lengths: one to a line, one list (bare or in brackets), or the column of a table that is
/// headed "length", "tokens" or the like. Titles above a header, blank rows and # comments are passed over.
/// Its errors are InputErrors that leave naming the file to the caller.
std::vector<int64_t> read_length_list(const std::filesystem::path& path);

}  // namespace cplab

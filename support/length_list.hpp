#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string_view>
#include <vector>

#include "support/input_file.hpp"

namespace cplab {

/// A function that is called with each document's name, which may be empty, and its length.
using LengthListener = std::function<void(std::string_view name, int64_t length)>;

/// Streams document lengths: one to a line, one list (bare or in brackets), or the column of a table that is
/// headed "length", "tokens" or the like. Titles above a header, blank rows and # comments are passed over.
/// Errors are InputErrors that do not name the file, so the caller must.
void scan_length_list(InputFile& file, const LengthListener& listener);

/// Returns all the lengths in a file that `scan_length_list` can read. At least one must be above 0.
std::vector<int64_t> read_length_list(const std::filesystem::path& path);

/// Returns true for a heading that marks a table's column of lengths.
bool is_length_heading(const std::string& cell);

}  // namespace cplab

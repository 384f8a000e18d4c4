#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string_view>
#include <vector>

#include "support/input_file.hpp"

namespace cplab {

/// Is given each document's name, which may be empty, and its length.
using LengthListener = std::function<void(std::string_view name, int64_t length)>;

/// Streams document lengths: one to a line, one list (bare or in brackets), or the column of a table that is
/// headed "length", "tokens" or the like. Titles above a header, blank rows and # comments are passed over.
/// Its errors are InputErrors that leave naming the file to the caller.
void scan_length_list(InputFile& file, const LengthListener& listener);

/// All of those, of which some must be above 0.
std::vector<int64_t> read_length_list(const std::filesystem::path& path);

bool is_length_heading(const std::string& cell);

}  // namespace cplab

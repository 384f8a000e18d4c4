#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "support/input_file.hpp"

/// From a log to what it shows. Only diagnose.hpp runs anything, or needs LibTorch.
namespace cplab::triage {

inline constexpr size_t kLongestPiece = size_t{1} << 16U;

/// Streams a log's text without its colour codes and NULs. A line comes in pieces where a progress bar's
/// carriage return parts it, and in pieces that overlap if it is longer than kLongestPiece; all have its
/// number. Returns the number of lines. If the file is damaged, it gives what came before the damage, and
/// then throws.
int64_t scan_lines(InputFile& file, const std::function<void(int64_t line, std::string_view text)>& listener);

}  // namespace cplab::triage

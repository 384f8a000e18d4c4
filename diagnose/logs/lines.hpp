#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "support/input_file.hpp"

/// This namespace reads a job's logs and works out why the job failed. Only diagnose.hpp reruns anything.
namespace cplab::triage {

inline constexpr size_t kLongestPiece = size_t{1} << 16U;

/// Streams a log's text to `listener`, without colour codes and NULs, and returns the number of lines. A line
/// is split at each carriage return of a progress bar, and into overlapping pieces if it is longer than
/// kLongestPiece. Every piece has the line's number. If the file is damaged, the listener gets the text
/// before the damage, and then this throws.
int64_t scan_lines(InputFile& file, const std::function<void(int64_t line, std::string_view text)>& listener);

}  // namespace cplab::triage

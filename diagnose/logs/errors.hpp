#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "diagnose/logs/log.hpp"

namespace cplab::triage {

/// A regular expression that matches every line in which `find_error` might find an error.
extern const char* const kErrorExpression;

struct FoundError {
  size_t place;  ///< Where the error starts in the line, after any prefixes.
  Weight weight;
  bool is_in_warning;  ///< An error inside a warning counts as handled, unless it ends a traceback.
};

/// Finds a Python exception in a line, or another sign that a job has died, such as a segmentation fault.
std::optional<FoundError> find_error(std::string_view text);

/// Whether the words before a traceback or an error say that the job goes on.
bool says_handled(std::string_view before);

/// Splits `text` back into the lines that were joined in it, whether by a Python repr, by JSON or by spaces.
/// It returns nothing if `text` is a single line.
std::vector<std::string> unflattened(std::string_view text);

/// Returns the number in a line's torchrun, Slurm, mpirun or Ray prefix, which tells one rank's lines from
/// another's.
std::string_view stream_of(std::string_view text);

}  // namespace cplab::triage

#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "diagnose/logs/log.hpp"

namespace cplab::triage {

/// A regular expression for the lines in which `find_error` could find one.
extern const char* const kErrorExpression;

struct FoundError {
  size_t place;  ///< Where it starts, after any prefixes.
  Weight weight;
  bool is_in_warning;  ///< Which makes it a handled one, unless it ends a traceback.
};

/// A Python exception's line, or one of the ways in which a job dies without one.
std::optional<FoundError> find_error(std::string_view text);

/// Whether the words before a traceback or an error say that the job goes on.
bool says_handled(std::string_view before);

/// The lines that were joined into `text`: by a Python repr or by JSON, or with spaces for their ends. Empty
/// if it is just one.
std::vector<std::string> unflattened(std::string_view text);

/// What tells one rank's lines from another's: the number in torchrun's, Slurm's, mpirun's or Ray's prefix.
std::string_view stream_of(std::string_view text);

}  // namespace cplab::triage

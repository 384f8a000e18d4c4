#pragma once

#include <optional>
#include <string_view>

#include "repro/triage/log.hpp"

namespace cplab::triage {

/// A regular expression for the lines in which `find_error` could find one.
extern const char* const kErrorExpression;

struct FoundError {
  size_t place;  ///< Where it starts, after any prefixes.
  Weight weight;
};

/// A Python exception's line, or one of the ways in which a job dies without one.
std::optional<FoundError> find_error(std::string_view text);

/// Whether the words before a traceback or an error say that the job goes on.
bool says_handled(std::string_view before);

/// What tells one rank's lines from another's: the number in torchrun's, Slurm's, mpirun's or Ray's prefix.
std::string_view stream_of(std::string_view text);

}  // namespace cplab::triage

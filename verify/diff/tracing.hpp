#pragma once

#include <optional>
#include <vector>

#include "verify/diff/pairing.hpp"

/// This file finds where in the reference a wrong token's values come from.
namespace cplab::diff {

/// Returns, for each of a few wrong `tokens`, the token whose reference is what it holds. Among equals that
/// is the nearest.
std::vector<std::optional<int64_t>> sources_of(const Pairing& pairing, const std::vector<int64_t>& tokens);

/// Returns whether each column of the wrong rows holds exactly the reference's numbers, in any order. The
/// rows must be narrow enough for one strip.
bool is_permutation(const Pairing& pairing);

}  // namespace cplab::diff

#pragma once

#include <array>
#include <vector>

#include "repro/case.hpp"

/// The ways in which a case can be made smaller. This file only proposes variants; shrink.hpp runs them.
namespace cplab::shrinking {

/// The size of a case, which is compared element by element in this order: ranks, tokens, documents and
/// samples, layers, heads and experts, the sum of some other numbers, and the number of keys.
using Size = std::array<int64_t, 7>;

/// Returns the sum of the sizes of the broken and the fixed run. Throws an InputError if either is invalid.
Size size_of(const Case& item);

/// A move returns variants of a case, the most drastic first, because a small run costs little and saves the
/// most if it still fails. Some variants may be invalid, or no smaller than the case.
using Move = std::vector<Case> (*)(const Case&);

/// Returns every move, in the order in which the search tries them.
std::vector<Move> moves();

}  // namespace cplab::shrinking

#pragma once

#include <array>
#include <vector>

#include "repro/case.hpp"

/// The ways in which a case can be made smaller. Arithmetic only: shrink.hpp runs them.
namespace cplab::shrinking {

/// Compared in order: ranks, tokens, documents, layers, heads and experts, other numbers, and keys.
using Size = std::array<int64_t, 7>;

/// Of both its runs. Throws an InputError unless they are valid.
Size size_of(const Case& item);

/// Variants of a case, the most drastic first: a small run costs little, and ends the search at once. Some
/// may be invalid, or no smaller.
using Move = std::vector<Case> (*)(const Case&);

std::vector<Move> moves();

}  // namespace cplab::shrinking

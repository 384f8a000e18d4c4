#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/row.hpp"

/// The shapes of one layer of real models.
namespace cplab::bench {

/// The operations that mix tokens in its layers.
std::vector<Op> ops_of(Preset preset);

/// `shape` with the sizes that one of `tp` ranks has for `op`. Throws an InputError if TP does not divide
/// them.
Shape with_preset(Shape shape, Preset preset, Op op, int tp);

/// Why a row's preset has nothing for it to measure, if it has a preset and that is so.
std::optional<std::string> preset_obstacle(const Row& row);

}  // namespace cplab::bench

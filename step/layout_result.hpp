#pragma once

#include "kernels/layout/layout.hpp"
#include "runtime/topology.hpp"
#include "support/json_text.hpp"

namespace cplab {

/// Returns the result of `cplab layout`: the tokens that each rank holds, and the ranks in each process
/// group.
Json describe_layout(const Layout& layout, const Topology& topology);

}  // namespace cplab

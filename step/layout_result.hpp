#pragma once

#include "kernels/layout/layout.hpp"
#include "runtime/topology.hpp"
#include "support/json_text.hpp"

namespace cplab {

/// The result of `cplab layout`: who holds which token, and who is in which group.
Json describe_layout(const Layout& layout, const Topology& topology);

}  // namespace cplab

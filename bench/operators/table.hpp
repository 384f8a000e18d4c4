#pragma once

#include <functional>
#include <vector>

#include "bench/operator.hpp"

namespace cplab::bench {

/// Each of these functions returns the one instance of an operator. Only tests call them by name.
namespace operators {
#define CPLAB_OPERATOR(function) const Operator* function();
#include "bench/operators/table.inc"
#undef CPLAB_OPERATOR
}  // namespace operators

using Operators = std::vector<const Operator*>;

/// Returns every operator, in the order of table.inc.
const Operators& all_operators();

/// Returns the operators for which `is_wanted` holds, in the order of table.inc.
Operators operators_where(const std::function<bool(const Operator&)>& is_wanted);

Names operator_names(const Operators& ops);

}  // namespace cplab::bench

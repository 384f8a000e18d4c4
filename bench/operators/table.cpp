#include "bench/operators/table.hpp"

namespace cplab::bench {

const Operators& all_operators() {
  static const Operators all{
#define CPLAB_OPERATOR(function) operators::function(),
#include "bench/operators/table.inc"
#undef CPLAB_OPERATOR
  };
  return all;
}

Operators operators_where(const std::function<bool(const Operator&)>& is_wanted) {
  Operators wanted = all_operators();
  std::erase_if(wanted, [&](const Operator* op) { return !is_wanted(*op); });
  return wanted;
}

Names operator_names(const Operators& ops) {
  Names names;
  for (const Operator* op : ops) names.push_back(op->name());
  return names;
}

}  // namespace cplab::bench

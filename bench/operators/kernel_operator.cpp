#include "bench/operators/kernel_operator.hpp"

namespace cplab::bench {

OperatorInstance KernelOperator::draw(const Row& row, int64_t tokens, Random& random) const {
  OperatorInstance instance = draw_float32(row, tokens, random);
  for (Operand& operand : instance.operands) {
    if (!operand.is_constant) operand.value = operand.value.to(scalar_type(row.dtype));
  }
  return instance;
}

WorkloadMaker KernelOperator::workloads(int64_t seed, bool solo) const {
  return solo ? solo_workloads(*this, seed) : checked_workloads(*this, seed);
}

}  // namespace cplab::bench

#include "bench/operators/operator.hpp"

namespace cplab::bench {
namespace {

auto* maker_of(const Row& row) {
  if (row.is_hyena()) return hyena_operator;
  if (row.op == Op::attention) return attention_operator;
  if (row.op == Op::mamba2) return mamba_operator;
  return row.op == Op::merge ? merge_operator : shard_operator;
}

}  // namespace

Operator make_operator(const Row& row, int64_t tokens, Random& random) {
  Operator op = maker_of(row)(row, tokens, random);
  for (Operand& operand : op.operands) {
    if (!operand.is_constant) operand.value = operand.value.to(scalar_type(row.dtype));
  }
  return op;
}

}  // namespace cplab::bench

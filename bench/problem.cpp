#include "bench/problem.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "bench/sampling.hpp"
#include "runtime/parallel.hpp"
#include "step/reference/driver.hpp"

namespace cplab::bench {
namespace {

at::Tensor tokens_first(const at::Tensor& tensor, const Operand& like) {
  return like.token_axis ? tensor.movedim(*like.token_axis, 0) : tensor;
}

}  // namespace

Problem::Problem(const KernelOperator& op, const Row& row, int64_t seed) : row_(row) {
  Random random(seed);
  op_ = op.draw(row, row.tokens(), random);
  output_grad_ = op_.operands.front();
  if (row.backward())
    output_grad_.value = random.normal(output_grad_.value.sizes()).to(scalar_type(row.dtype));
  units_ = spread_units(op.units(row), units_to_check(op.units(row), op.reference_elements(row)));
}

at::Tensor Problem::checked_units(const at::Tensor& tensor, const Operand& like) const {
  const int64_t axis = like.unit_axis;
  const int64_t units = row_.op->units(row_);
  return tensor.detach()
      .unflatten(axis, {units, tensor.size(axis) / units})
      .index_select(axis, index_tensor(units_, tensor))
      .flatten(axis, axis + 1);
}

at::Tensor Problem::sample(const at::Tensor& tensor, const Operand& like) const {
  return tokens_first(checked_units(tensor, like), like).cpu();
}

std::string Problem::coverage() const {
  const int64_t units = row_.op->units(row_);
  if (std::ssize(units_) == units) return "every value";
  return fmt::format("every token of {} of {}", units_.size(), counted(units, row_.op->traits().unit_name));
}

const std::map<std::string, Expectation>& Problem::expected(const at::Device& device) {
  if (!expected_.empty()) return expected_;
  const auto threads = ThreadCount::for_sequences_of(std::ranges::max(row_.lengths()));
  reference::Computation computation{.lengths = row_.lengths(),
                                     .dtype = row_.dtype,
                                     .backward = row_.backward(),
                                     .gradients_share_scale = op_.gradients_share_scale};
  for (const Operand& operand : op_.operands) {
    computation.inputs.push_back(
        {operand.name, checked_units(operand.value, operand), operand.token_axis, operand.is_constant});
  }
  const at::Tensor output_grad = row_.backward() ? sample(output_grad_.value, output_grad_) : at::Tensor();
  expected_ = reference::operator_expectations(computation, op_.reference, output_grad, device);
  return expected_;
}

}  // namespace cplab::bench

#include "bench/problem.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "bench/sampling.hpp"
#include "runtime/parallel.hpp"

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

std::map<std::string, at::Tensor> Problem::run_reference(const at::Device& device, bool in_float64) const {
  const std::vector<int64_t> lengths = row_.lengths();
  // Weights are shared by the documents, so their gradients are summed in float64 whatever the run's dtype.
  Tensors leaves;
  std::vector<Tensors> by_document;
  for (const Operand& operand : op_.operands) {
    const at::Tensor& leaf =
        leaves.emplace_back(checked_units(operand.value, operand).to(device, at::kDouble).detach());
    leaf.requires_grad_(row_.backward() && !operand.is_constant);
    by_document.push_back(operand.token_axis ? leaf.split_with_sizes(lengths, *operand.token_axis)
                                             : Tensors(lengths.size(), leaf));
  }
  Tensors outputs;
  for (size_t document = 0; document < lengths.size(); ++document) {
    if (lengths[document] == 0) continue;
    Tensors inputs;
    for (size_t i = 0; i < leaves.size(); ++i) {
      inputs.push_back(
          by_document[i][document].to(in_float64 ? at::kDouble : op_.operands[i].value.scalar_type()));
    }
    outputs.push_back(tokens_first(op_.reference(inputs), output_grad_));
  }

  const at::Tensor output = at::cat(outputs);
  std::map<std::string, at::Tensor> results{{"output", output.detach().cpu()}};
  if (!row_.backward()) return results;
  output.backward(sample(output_grad_.value, output_grad_).to(output.options()));
  for (size_t i = 0; i < leaves.size(); ++i) {
    if (leaves[i].requires_grad())
      results["grad." + op_.operands[i].name] = tokens_first(leaves[i].grad(), op_.operands[i]).cpu();
  }
  return results;
}

const std::map<std::string, Expectation>& Problem::expected(const at::Device& device) {
  if (!expected_.empty()) return expected_;
  const auto threads = ThreadCount::for_sequences_of(std::ranges::max(row_.lengths()));
  const auto exact = run_reference(device, /*in_float64=*/true);
  const auto plain = run_reference(device, /*in_float64=*/false);

  std::optional<double> gradient_scale;
  for (const auto& [name, value] : exact) {
    if (name != "output" && op_.gradients_share_scale && row_.dtype == DType::float32) {
      gradient_scale = std::max(gradient_scale.value_or(0), magnitude(value));
    }
  }
  for (const auto& [name, value] : exact) {
    expected_[name] =
        expectation(value, plain.at(name), row_.dtype, name == "output" ? std::nullopt : gradient_scale);
  }
  return expected_;
}

}  // namespace cplab::bench

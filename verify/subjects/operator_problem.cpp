#include "verify/subjects/operator_problem.hpp"

#include "step/random.hpp"
#include "step/reference/operators.hpp"
#include "support/machine.hpp"

namespace cplab::subjects {
namespace {

constexpr double kBytesPerValue =
    400;  // Of an activation: inputs, gradients and both references, erring high.

/// On one rank, each document on its own: the output, and then each input's gradient.
Tensors run_alone(const OperatorProblem& problem, at::ScalarType type) {
  const TrialSpec& spec = problem.spec;
  Tensors leaves;
  for (const auto& input : problem.inputs)
    leaves.push_back(input.value.to(at::kDouble).requires_grad_(spec.backward));
  Tensors outputs;
  int64_t first = 0;
  for (const int64_t length : spec.lengths) {
    const auto own = [&](size_t input) { return leaves[input].narrow(0, first, length).to(type); };
    if (length == 0) continue;
    outputs.push_back(
        problem.operation == Operation::attention
            ? reference::attention({own(0), own(1), own(2)}, spec.mask)
            : reference::convolve(widened(own(0)).t(), widened(leaves[1].to(type)).flip(1)).t().to(type));
    first += length;
  }
  const at::Tensor output = at::cat(outputs);
  Tensors results{output.detach()};
  if (!spec.backward) return results;
  output.backward(problem.grad_output.to(type));
  for (const at::Tensor& leaf : leaves) results.push_back(leaf.grad());
  return results;
}

}  // namespace

OperatorProblem::OperatorProblem(Operation chosen, TrialSpec trial, int64_t seed)
    : operation(chosen), spec(std::move(trial)) {
  const int64_t tokens = spec.tokens();
  const bool attends = operation == Operation::attention;
  const int64_t slots = spec.packed ? tokens : std::ranges::max(spec.lengths) * std::ssize(spec.lengths);
  require_free_memory("the trial " + spec.text(operation),
                      kBytesPerValue * static_cast<double>(slots + (attends ? 0 : spec.taps)) *
                          static_cast<double>(attends ? spec.heads * spec.head_dim : spec.channels),
                      "Use fewer tokens, heads or channels.");
  Random random(seed);
  const auto draw = [&](at::IntArrayRef shape, double deviation = 1) {
    return random.normal(shape, deviation).to(scalar_type(spec.dtype));
  };
  if (attends) {
    inputs = {{"q", draw({tokens, spec.heads, spec.head_dim})},
              {"k", draw({tokens, spec.kv_heads, spec.head_dim})},
              {"v", draw({tokens, spec.kv_heads, spec.head_dim})}};
  } else {
    inputs = {{"x", draw({tokens, spec.channels})},
              {"filter", draw({spec.channels, spec.taps}, 1 / std::sqrt(spec.taps)), true}};
  }
  grad_output = draw(inputs.front().value.sizes());
}

std::vector<OperatorProblem::Result> OperatorProblem::results() const {
  const Tensors exact = run_alone(*this, at::kDouble);
  const Tensors plain = run_alone(*this, scalar_type(spec.dtype));
  // For one token dq and dk are 0, and so cannot be their own scale.
  std::optional<double> gradient_scale;
  for (size_t i = 1; operation == Operation::attention && spec.dtype == DType::float32 && i < exact.size();
       ++i)
    gradient_scale = std::max(gradient_scale.value_or(0), magnitude(exact[i]));
  std::vector<Result> all{{"output", expectation(exact[0], plain[0], spec.dtype)}};
  for (size_t i = 1; i < exact.size(); ++i)
    all.push_back({"grad." + inputs[i - 1].name, expectation(exact[i], plain[i], spec.dtype, gradient_scale),
                   inputs[i - 1].is_weight});
  return all;
}

}  // namespace cplab::subjects

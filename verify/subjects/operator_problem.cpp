#include "verify/subjects/operator_problem.hpp"

#include "step/random.hpp"
#include "step/reference/driver.hpp"
#include "step/reference/operators.hpp"
#include "support/machine.hpp"

namespace cplab::subjects {
namespace {

/// The memory that a trial needs for each value of an activation, erring high. It covers the inputs, their
/// gradients and both runs of the reference.
constexpr double kBytesPerValue = 400;

/// Convolves x, [tokens, channels], with a filter, [channels, taps], whose last tap weighs the current token.
at::Tensor convolve_document(const at::Tensor& x, const at::Tensor& filter) {
  return reference::convolve(widened(x).t(), widened(filter).flip(1)).t().to(x.scalar_type());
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
  const bool attends = operation == Operation::attention;
  reference::Computation computation{.lengths = spec.lengths,
                                     .dtype = spec.dtype,
                                     .backward = spec.backward,
                                     .gradients_share_scale = attends};
  for (const auto& [name, value, is_weight] : inputs)
    computation.inputs.push_back({name, value, is_weight ? std::nullopt : std::optional<int64_t>(0)});
  const auto apply = [&](const Tensors& own) {
    return attends ? reference::attention({own[0], own[1], own[2]}, spec.mask)
                   : convolve_document(own[0], own[1]);
  };
  const reference::Expectations expected =
      reference::operator_expectations(computation, apply, grad_output, at::kCPU);

  std::vector<Result> all{{"output", expected.at("output")}};
  if (!spec.backward) return all;
  for (const Input& input : inputs)
    all.push_back({gradient_name(input.name), expected.at(gradient_name(input.name)), input.is_weight});
  return all;
}

}  // namespace cplab::subjects

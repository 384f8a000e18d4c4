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

using Inputs = std::vector<OperatorProblem::Input>;

/// Draws the operator's inputs in float32, in the order of the arguments that docs/protocol.md lists.
Inputs draw_inputs(Operation operation, const TrialSpec& spec, Random& random) {
  const int64_t tokens = spec.tokens();
  if (operation == Operation::attention) {
    return {{"q", random.normal({tokens, spec.heads, spec.head_dim})},
            {"k", random.normal({tokens, spec.kv_heads, spec.head_dim})},
            {"v", random.normal({tokens, spec.kv_heads, spec.head_dim})}};
  }
  if (operation == Operation::mamba2) {
    const Mamba2Weights weights =
        random.mamba_weights(spec.heads, spec.head_dim, spec.kv_heads, spec.state_size);
    return {{"x", random.normal({tokens, spec.heads, spec.head_dim})},
            {"bc", random.normal({tokens, spec.kv_heads, 2 * spec.state_size})},
            {"dt", random.normal({tokens, spec.heads})},
            {"x_conv", weights.x_conv, true},
            {"bc_conv", weights.bc_conv, true},
            {"heads", weights.heads, true}};
  }
  Inputs inputs;
  for (const std::string_view name :
       operation == Operation::convolution ? Names{"x"} : Names{"x1", "x2", "v"})
    inputs.push_back({std::string(name), random.normal({tokens, spec.channels})});
  if (has_taps(operation)) {
    inputs.push_back({"filter", random.normal({spec.channels, spec.taps}, 1 / std::sqrt(spec.taps)), true});
    return inputs;
  }
  const HyenaWeights weights = random.hyena_weights(HyenaKind::long_modal, spec.channels, spec.channels);
  const Tensors parts = weights.filter.unbind(1);  // p, gamma and R.
  inputs.push_back({"rate", (parts[0] + parts[1]).exp(), true});
  inputs.push_back({"residue", parts[2].contiguous(), true});
  inputs.push_back({"bias", weights.bias, true});
  return inputs;
}

/// Returns the reference's output for one document. Every activation in `own` has its tokens first.
at::Tensor reference_output(Operation operation, const Mask& mask, const Tensors& own) {
  if (operation == Operation::attention) return reference::attention({own[0], own[1], own[2]}, mask);
  if (operation == Operation::mamba2)
    return reference::mamba({own[0], own[1], own[2]}, {own[3], own[4], own[5]});

  // Hyena's short filter has the protocol's order of taps, and the reference takes any number of them.
  if (operation == Operation::convolution)
    return reference::hyena({.v = own[0].t()}, {HyenaKind::short_fir, own[1]}).t();
  const Gated gated{.x1 = own[0].t(), .x2 = own[1].t(), .v = own[2].t()};
  if (operation == Operation::gated_convolution)
    return reference::hyena(gated, {HyenaKind::short_fir, own[3]}).t();
  const at::Tensor log_rate = widened(own[3]).log();
  const at::Tensor filter = at::stack({log_rate, at::zeros_like(log_rate), widened(own[4])}, 1);
  return reference::hyena(gated, {HyenaKind::long_modal, filter, own[5]}).t();
}

}  // namespace

OperatorProblem::OperatorProblem(Operation chosen, TrialSpec trial, int64_t seed)
    : operation(chosen), spec(std::move(trial)) {
  const int64_t slots =
      spec.packed ? spec.tokens() : std::ranges::max(spec.lengths) * std::ssize(spec.lengths);
  const double width = real(spec.width(operation));
  double values = real(slots + (has_taps(operation) ? spec.taps : 0)) * width;
  // Mamba-2 also has B and C for every token, and a state for every channel.
  if (operation == Operation::mamba2)
    values += (2 * real(slots) * real(spec.kv_heads) + width) * real(spec.state_size);
  require_free_memory("the trial " + spec.text(operation), kBytesPerValue * values,
                      "Use fewer tokens, heads or channels.");
  Random random(seed);
  inputs = draw_inputs(operation, spec, random);
  for (Input& input : inputs) input.value = input.value.to(scalar_type(spec.dtype));
  grad_output = random.normal(inputs.front().value.sizes()).to(scalar_type(spec.dtype));
}

std::vector<OperatorProblem::Result> OperatorProblem::results(const at::Device& device) const {
  reference::Computation computation{.lengths = spec.lengths,
                                     .dtype = spec.dtype,
                                     .backward = spec.backward,
                                     .gradients_share_scale = operation == Operation::attention};
  for (const auto& [name, value, is_weight] : inputs)
    computation.inputs.push_back({name, value, is_weight ? std::nullopt : std::optional<int64_t>(0)});
  const auto apply = [&](const Tensors& own) { return reference_output(operation, spec.mask, own); };
  const reference::Expectations expected =
      reference::operator_expectations(computation, apply, grad_output, device);

  std::vector<Result> all{{"output", expected.at("output")}};
  if (!spec.backward) return all;
  for (const Input& input : inputs)
    all.push_back({gradient_name(input.name), expected.at(gradient_name(input.name)), input.is_weight});
  return all;
}

}  // namespace cplab::subjects

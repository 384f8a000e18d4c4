#include "step/reference/run.hpp"

#include "step/model/model.hpp"
#include "step/reference/driver.hpp"
#include "step/reference/operators.hpp"

namespace cplab::reference {
namespace {

/// Returns whether the tested strategy rounds to the working dtype between Hyena's gates and its convolution.
/// It does when the values travel between ranks. A convolution that stays on its rank is fused with its
/// gates.
bool rounds_between_gates(const Scenario& scenario, HyenaKind kind) {
  if (scenario.mixers == MixerStrategy::all_gather) return true;
  if (scenario.topology.cp == 1 || scenario.mixers == MixerStrategy::local) return false;
  return scenario.mixers == MixerStrategy::all_to_all || scenario.layout == LayoutKind::striped ||
         kind != HyenaKind::short_fir;
}

class DocumentMixers final : public Mixers {
 public:
  DocumentMixers(const Scenario& scenario, const NamedTensors& choices, Range ids)
      : scenario_(&scenario), choices_(&choices), ids_(ids) {}

  at::Tensor attention(const Qkv& inputs) override {
    return reference::attention({rope(inputs.q, kRopeBase), rope(inputs.k, kRopeBase), inputs.v},
                                scenario_->shape.mask);
  }

  /// Rounds in the same places as the tested strategy, so that the plain run's error is a fair measure of its
  /// error.
  at::Tensor hyena(const Gated& inputs, const HyenaWeights& weights) override {
    if (!inputs.x1.defined() || rounds_between_gates(*scenario_, weights.kind))
      return reference::hyena(inputs, weights);
    return reference::hyena({widened(inputs.x1), widened(inputs.x2), widened(inputs.v)}, weights)
        .to(inputs.v.scalar_type());
  }

  at::Tensor mamba(const Mamba2Inputs& inputs, const Mamba2Weights& weights) override {
    return reference::mamba(inputs, weights);
  }

  MoeResult experts(int64_t layer, const at::Tensor& x, const MoeWeights& weights) override {
    const auto [result, probabilities] = reference::experts(
        x, weights, narrow(choices_->at(layer_name(layer, "experts")), 0, ids_).to(x.device()));
    return {result.out, probabilities, result.balancing_loss};
  }

 private:
  const Scenario* scenario_;
  const NamedTensors* choices_;
  Range ids_;
};

}  // namespace

std::map<std::string, StepTensor> step_expectations(const Scenario& scenario, const Dataset& dataset,
                                                    const Parameters& parameters, const NamedTensors& choices,
                                                    const at::Device& device) {
  const bool training = scenario.task == Task::train;
  const ModelShape shape = scenario.local_shape();
  Computation computation{.dtype = scenario.dtype, .backward = training};
  std::map<std::string, TensorRole> roles{{"loss", kLossRole}, {"balancing_loss", kLossRole}};
  for (const auto& [name, parameter] : parameters) {
    computation.inputs.push_back({name, parameter.value});
    roles[gradient_name(name)] = parameter.gradient_role();
  }
  for (const Document& document : dataset.documents()) computation.lengths.push_back(document.ids.count);

  const auto compute = [&](const DocumentInputs& inputs, Results& results) {
    const Document& document = dataset.documents()[inputs.index];
    NamedTensors weights;
    for (size_t i = 0; i < inputs.values.size(); ++i) weights[computation.inputs[i].name] = inputs.values[i];
    // The model's gradient hooks call copies of this during the backward pass, after `compute` has returned.
    const auto keep = [&roles, &results, ids = document.ids](const std::string& name, const TensorRole& role,
                                                             const at::Tensor& value) {
      roles[name] = role;
      results.keep_rows(name, ids, value);
    };
    DocumentMixers mixers(scenario, choices, document.ids);
    Model model(shape, weights, mixers, {.see = keep});
    const at::Tensor hidden =
        model.run_layers(model.embed(document.inputs().to(device)), {0, std::ssize(shape.layers)});
    const at::Tensor labels = document.tokens.to(device);
    const at::Tensor log_probs = training ? model.score(hidden, labels) : model.log_probs(hidden, labels);
    if (!training) keep("log_probs", kPredictionRole, log_probs);

    const at::Tensor loss = -log_probs.slice(0, scenario.prompt).sum() / dataset.targets();
    const at::Tensor balancing_loss = model.balancing_loss() / dataset.tokens();
    results.add("loss", loss);
    if (shape.experts > 0) results.add("balancing_loss", balancing_loss);
    return loss + kBalancingWeight * balancing_loss;
  };

  std::map<std::string, StepTensor> tensors;
  for (const auto& [name, expected] : expectations(computation, compute, device))
    tensors[name] = {expected, roles.at(name)};
  return tensors;
}

}  // namespace cplab::reference

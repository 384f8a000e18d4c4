#include "step/reference/run.hpp"

#include "step/model/model.hpp"
#include "step/reference/operators.hpp"

namespace cplab::reference {
namespace {

/// A convolution that stays on its rank is fused with its gates. One that travels does so in the tested
/// dtype.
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

  /// It rounds where the tested strategy does, so that the two runs have the same luck.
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

NamedTensors run(const Scenario& scenario, const Dataset& dataset, const NamedTensors& parameters,
                 const at::TensorOptions& like, const NamedTensors& choices) {
  const bool training = scenario.task == Task::train;
  const ModelShape shape = scenario.local_shape();
  const NamedTensors own = copy_parameters(parameters, like, training);
  NamedTensors gradients = zeros_like(own, at::kDouble);
  NamedTensors results{{"loss", at::zeros({}, at::kDouble)}, {"balancing_loss", at::zeros({}, at::kDouble)}};

  for (const Document& document : dataset.documents()) {
    if (document.ids.count == 0) continue;
    const auto keep = [&](const std::string& name, const at::Tensor& value) {
      at::Tensor& all = results[name];
      std::vector<int64_t> sizes = value.sizes().vec();
      sizes.front() = dataset.tokens();
      if (!all.defined()) all = at::empty(sizes, value.scalar_type());
      narrow(all, 0, document.ids).copy_(value.detach());
    };
    DocumentMixers mixers(scenario, choices, document.ids);
    Model model(shape, own, mixers, {.see = keep});
    const at::Tensor hidden =
        model.run_layers(model.embed(document.inputs().to(like.device())), {0, std::ssize(shape.layers)});
    const at::Tensor log_probs = model.score(hidden, document.tokens.to(like.device()));

    const at::Tensor loss = -log_probs.slice(0, scenario.prompt).sum() / dataset.targets();
    const at::Tensor balancing_loss = model.balancing_loss() / dataset.tokens();
    results["loss"] += loss.detach().cpu();
    results["balancing_loss"] += balancing_loss.detach().cpu();
    if (!training) continue;
    (loss + kBalancingWeight * balancing_loss).backward();
    collect_gradients(own, gradients);
  }
  if (shape.experts == 0) results.erase("balancing_loss");
  if (training) {
    for (const auto& [name, gradient] : gradients) results["grad." + name] = gradient.cpu();
  }
  return results;
}

}  // namespace cplab::reference

#pragma once

#include <functional>
#include <string>

#include "step/model/mixers.hpp"
#include "step/model/parameters.hpp"
#include "step/site.hpp"

namespace cplab {

/// What watches a model run. Either may be empty.
struct Taps {
  /// Sees each named tensor, [tokens, ...], as it is computed. Forward: "embedding", for each layer
  /// "layerN.mixer", "layerN.experts" (the choices, if it has experts) and "layerN.output", and "log_probs".
  /// Backward, the gradient that each stage hands on: "log_probs_grad", "head_input_grad",
  /// "layerN.mlp_input_grad" and "layerN.mixer_input_grad".
  std::function<void(const std::string& name, const TensorRole& role, const at::Tensor& value)> see;

  /// Told as either pass comes to each stage.
  std::function<void(const Site&)> enter;
};

/// The weight of the experts' balancing loss beside the language-model loss.
inline constexpr double kBalancingWeight = 0.01;

/// One forward pass of a tiny pre-norm language model with tied embeddings. Activations are [tokens, hidden].
class Model {
 public:
  Model(const ModelShape& shape, const NamedTensors& parameters, Mixers& mixers, Taps taps);

  at::Tensor embed(const at::Tensor& tokens);
  at::Tensor run_layers(at::Tensor x, Range layers);

  /// [tokens, vocabulary], in float32 at least.
  at::Tensor logits(const at::Tensor& x) const;

  /// Each token's log-probability of its label, a slice at a time so that the logits never exist whole.
  at::Tensor log_probs(const at::Tensor& x, const at::Tensor& labels) const;

  /// The same as a stage of its own, which the taps see.
  at::Tensor score(const at::Tensor& x, const at::Tensor& labels) const;

  /// Summed over the layers run so far, and over tokens.
  const at::Tensor& balancing_loss() const { return balancing_loss_; }

 private:
  const at::Tensor& weight(std::string_view part) const { return parameters_->at(layer_name(layer_, part)); }

  void see(const std::string& name, const TensorRole& role, const at::Tensor& value) const;
  void see_gradient(const std::string& name, const Site& site, const at::Tensor& value) const;

  /// Tells the taps that the forward pass has come to `site`, and when the backward pass comes to `output`.
  void enter(const Site& site) const;
  void enter_backward(const Site& site, const at::Tensor& output) const;

  at::Tensor mix(const at::Tensor& x);
  at::Tensor attention(const at::Tensor& x);
  at::Tensor hyena(const at::Tensor& x, HyenaKind kind);
  at::Tensor mamba(const at::Tensor& x);
  at::Tensor feed_forward(const at::Tensor& x);

  const ModelShape* shape_;
  const NamedTensors* parameters_;
  Mixers* mixers_;
  Taps taps_;
  int64_t layer_ = 0;
  at::Tensor balancing_loss_;
};

/// logits: [tokens, vocabulary] and labels: [tokens], to [tokens].
at::Tensor label_log_probs(const at::Tensor& logits, const at::Tensor& labels);

}  // namespace cplab

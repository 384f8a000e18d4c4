#pragma once

#include <functional>
#include <string>

#include "step/model/mixers.hpp"
#include "step/model/parameters.hpp"
#include "step/site.hpp"

namespace cplab {

/// Callbacks that observe a model while it runs. Either may be empty.
struct Taps {
  /// Is called with each judged tensor, [tokens, ...], as it is computed. The forward pass gives "embedding",
  /// then "layerN.mixer", "layerN.experts" (the choices, if there are experts) and "layerN.output" for each
  /// layer, and then "log_probs". The backward pass gives the gradient that each stage hands on:
  /// "log_probs_grad", "head_input_grad", "layerN.mlp_input_grad" and "layerN.mixer_input_grad".
  std::function<void(const std::string& name, const TensorRole& role, const at::Tensor& value)> see;

  /// Is called whenever the forward or the backward pass reaches a stage.
  std::function<void(const Site&)> enter;
};

/// The training objective is the language-model loss + kBalancingWeight x the experts' balancing loss.
inline constexpr double kBalancingWeight = 0.01;

/// One forward pass of a tiny pre-norm language model with tied embeddings. Activations are [tokens, hidden].
class Model {
 public:
  Model(const ModelShape& shape, const NamedTensors& parameters, Mixers& mixers, Taps taps);

  at::Tensor embed(const at::Tensor& tokens);
  at::Tensor run_layers(at::Tensor x, Range layers);

  /// Returns [tokens, vocabulary], in float32 or wider.
  at::Tensor logits(const at::Tensor& x) const;

  /// Returns each token's log-probability of its label. It works on a slice of the tokens at a time, so that
  /// a prediction never holds all the logits at once.
  at::Tensor log_probs(const at::Tensor& x, const at::Tensor& labels) const;

  /// Runs `log_probs` as the head stage of the step, and shows its result and gradients to the taps.
  at::Tensor score(const at::Tensor& x, const at::Tensor& labels) const;

  /// Returns the experts' balancing loss, summed over tokens and over the layers that have run so far.
  const at::Tensor& balancing_loss() const { return balancing_loss_; }

 private:
  const at::Tensor& weight(std::string_view part) const { return parameters_->at(layer_name(layer_, part)); }

  void see(const std::string& name, const TensorRole& role, const at::Tensor& value) const;
  void see_gradient(const std::string& name, const Site& site, const at::Tensor& value) const;

  /// Tells the taps that the forward pass has reached `site`.
  void enter(const Site& site) const;

  /// Arranges to tell the taps when the backward pass reaches `output`, the result of `site`.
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

/// Returns log_softmax(logits)[t, labels[t]] for each token t. logits is [tokens, vocabulary].
at::Tensor label_log_probs(const at::Tensor& logits, const at::Tensor& labels);

}  // namespace cplab

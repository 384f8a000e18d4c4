#include "step/model/model.hpp"

#include <cmath>
#include <utility>

namespace cplab {
namespace {

constexpr int64_t kTokensPerSlice = 2048;

at::Tensor rms_norm(const at::Tensor& x, const at::Tensor& weight) {
  const at::Tensor wide = widened(x);
  return (wide * (wide.square().mean(-1, /*keepdim=*/true) + 1e-6).rsqrt()).to(x.scalar_type()) * weight;
}

}  // namespace

Model::Model(const ModelShape& shape, const NamedTensors& parameters, Mixers& mixers, Taps taps)
    : shape_(&shape),
      parameters_(&parameters),
      mixers_(&mixers),
      taps_(std::move(taps)),
      balancing_loss_(at::zeros({}, parameters.at("embedding").options().dtype(at::kDouble))) {}

at::Tensor Model::embed(const at::Tensor& tokens) {
  enter({Stage::embedding});
  const at::Tensor& table = parameters_->at("embedding");
  // The table is widened because a lookup's gradient is summed token by token in the table's dtype.
  at::Tensor x = widened(table).index_select(0, tokens).to(table.scalar_type());
  see("embedding", {{Stage::embedding}}, x);
  enter_backward({Stage::embedding}, x);
  return x;
}

at::Tensor Model::run_layers(at::Tensor x, Range layers) {
  for (layer_ = layers.begin; layer_ < layers.end(); ++layer_) {
    const Site mixer{Stage::mixer, layer_};
    const Site mlp{Stage::mlp, layer_};
    {  // This scope frees `mixed` before the MLP runs.
      enter(mixer);
      see_gradient(layer_name(layer_, "mixer_input_grad"), mixer, x);
      const at::Tensor mixed = mix(rms_norm(x, weight("mixer_norm")));
      see(layer_name(layer_, "mixer"), {mixer}, mixed);
      x = x + at::linear(mixed, weight("mixer_out"));
      enter_backward(mixer, x);
    }
    enter(mlp);
    see_gradient(layer_name(layer_, "mlp_input_grad"), mlp, x);
    x = x + feed_forward(rms_norm(x, weight("mlp_norm")));
    see(layer_name(layer_, "output"), {mlp}, x);
    enter_backward(mlp, x);
  }
  return x;
}

at::Tensor Model::logits(const at::Tensor& x) const {
  const at::Tensor scores =
      at::linear(rms_norm(x, parameters_->at("final_norm")), parameters_->at("embedding"));
  return widened(scores) / std::sqrt(static_cast<double>(shape_->hidden));
}

at::Tensor Model::log_probs(const at::Tensor& x, const at::Tensor& labels) const {
  Tensors slices = x.split(kTokensPerSlice);
  const Tensors label_slices = labels.split(kTokensPerSlice);
  for (size_t i = 0; i < slices.size(); ++i)
    slices[i] = label_log_probs(logits(slices[i]), label_slices.at(i));
  return at::cat(slices);
}

at::Tensor Model::score(const at::Tensor& x, const at::Tensor& labels) const {
  enter({Stage::head});
  see_gradient("head_input_grad", {Stage::head}, x);
  at::Tensor scores = log_probs(x, labels);
  see("log_probs", {{Stage::head}}, scores);
  see_gradient("log_probs_grad", {Stage::loss}, scores);
  enter_backward({Stage::head}, scores);
  return scores;
}

void Model::see(const std::string& name, const TensorRole& role, const at::Tensor& value) const {
  if (taps_.see) taps_.see(name, role, value);
}

void Model::see_gradient(const std::string& name, const Site& site, const at::Tensor& value) const {
  if (!taps_.see || !value.requires_grad()) return;
  const TensorRole role{site.in_backward()};
  value.register_hook([see = taps_.see, name, role](const at::Tensor& grad) { see(name, role, grad); });
}

void Model::enter(const Site& site) const {
  if (taps_.enter) taps_.enter(site);
}

void Model::enter_backward(const Site& site, const at::Tensor& output) const {
  if (!taps_.enter || !output.requires_grad()) return;
  output.register_hook(
      [enter = taps_.enter, site](const at::Tensor& /*grad*/) { enter(site.in_backward()); });
}

at::Tensor Model::mix(const at::Tensor& x) {
  const LayerKind kind = shape_->layers[layer_];
  if (kind == LayerKind::attention) return attention(x);
  return kind == LayerKind::mamba ? mamba(x) : hyena(x, hyena_kind(kind));
}

at::Tensor Model::attention(const at::Tensor& x) {
  const Tensors qkv = at::linear(x, weight("mixer_in"))
                          .unflatten(1, {shape_->heads + 2 * shape_->kv_heads, shape_->head_dim})
                          .split_with_sizes({shape_->heads, shape_->kv_heads, shape_->kv_heads}, 1);
  const at::Tensor q = shape_->query_gain == 1 ? qkv[0] : qkv[0] * shape_->query_gain;
  return mixers_->attention({q, qkv[1], qkv[2]}).flatten(1);
}

at::Tensor Model::hyena(const at::Tensor& x, HyenaKind kind) {
  // Channels 3c, 3c + 1 and 3c + 2 become x1, x2 and v of channel c.
  const Tensors gates =
      mixers_->hyena({.v = at::mm(weight("mixer_in"), x.t())}, {HyenaKind::short_fir, weight("input_conv")})
          .unflatten(0, {shape_->hidden, 3})
          .unbind(1);
  const HyenaWeights weights{kind, weight("filter"), weight("bias"),
                             medium_decay_rates(weight("filter").size(0))};
  return mixers_->hyena({gates[0], gates[1], gates[2]}, weights).t();
}

at::Tensor Model::mamba(const at::Tensor& x) {
  const auto [heads, head_dim] = mamba_heads(*shape_);
  const int64_t width = heads * head_dim;
  const Tensors parts =
      at::linear(x, weight("mixer_in"))
          .split_with_sizes({width, width, 2 * shape_->kv_heads * kMambaStateSize, heads}, 1);
  const at::Tensor scanned =
      mixers_->mamba({parts[1].unflatten(1, {heads, head_dim}),
                      parts[2].unflatten(1, {shape_->kv_heads, 2 * kMambaStateSize}), parts[3]},
                     {weight("x_conv"), weight("bc_conv"), weight("heads")});
  return rms_norm(scanned.flatten(1) * at::silu(parts[0]), weight("gate_norm"));
}

at::Tensor Model::feed_forward(const at::Tensor& x) {
  if (shape_->experts == 0) return swiglu(x, weight("up"), weight("down"));
  const MoeResult result =
      mixers_->experts(layer_, x, {weight("router"), weight("up"), weight("down"), shape_->top_k});
  see(layer_name(layer_, "experts"), {{Stage::mlp, layer_}, TensorKind::routing}, result.choices);
  balancing_loss_ = balancing_loss_ + result.balancing_loss;
  return result.out;
}

at::Tensor label_log_probs(const at::Tensor& logits, const at::Tensor& labels) {
  return logits.log_softmax(1).gather(1, labels.unsqueeze(1)).squeeze(1);
}

}  // namespace cplab

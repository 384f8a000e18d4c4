#pragma once

#include <array>
#include <map>
#include <string>

#include "kernels/hyena/filters.hpp"
#include "kernels/tensors.hpp"
#include "step/scenario.hpp"
#include "step/site.hpp"

namespace cplab {

/// By name, such as "layer2.mixer_in".
using NamedTensors = std::map<std::string, at::Tensor>;

/// A weight of the model, with the stage and layer that it belongs to.
struct Parameter {
  at::Tensor value;
  Site site;

  TensorRole gradient_role() const { return {site.in_backward(), TensorKind::sum}; }
};

using Parameters = std::map<std::string, Parameter>;

inline constexpr int64_t kInputTaps = 3;  ///< Of the convolution before every Hyena operator.
inline constexpr int64_t kMambaStateSize = 8;

/// A Mamba layer has twice the heads of attention, at half the size. With one head, the norm after the scan
/// would undo its step size and skip weight, and leave their gradients nothing but rounding.
inline std::array<int64_t, 2> mamba_heads(const ModelShape& shape) {
  return {2 * shape.heads, shape.head_dim / 2};
}

std::string layer_name(int64_t layer, std::string_view part);

HyenaKind hyena_kind(LayerKind layer);

/// Seeded weights in `dtype`. A wider run starts from these same rounded values.
Parameters make_parameters(const ModelShape& shape, at::ScalarType dtype, int64_t seed);

/// A private copy with the dtype and device of `like`, which collects gradients if `trainable`.
NamedTensors copy_parameters(const Parameters& parameters, const at::TensorOptions& like, bool trainable);

/// Moves each parameter's gradient into `sums`, whose dtype it takes: 16 bits are too few to add up in.
void collect_gradients(const NamedTensors& parameters, NamedTensors& sums);

NamedTensors zeros_like(const NamedTensors& parameters, at::ScalarType dtype);

}  // namespace cplab

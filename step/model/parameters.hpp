#pragma once

#include <array>
#include <map>
#include <string>

#include "kernels/hyena/filters.hpp"
#include "kernels/tensors.hpp"
#include "step/scenario.hpp"
#include "step/site.hpp"

namespace cplab {

/// Tensors by name, such as "layer2.mixer_in".
using NamedTensors = std::map<std::string, at::Tensor>;

/// A weight of the model, with the stage and layer that it belongs to.
struct Parameter {
  at::Tensor value;
  Site site;

  TensorRole gradient_role() const { return {site.in_backward(), TensorKind::sum}; }
};

using Parameters = std::map<std::string, Parameter>;

/// The taps of the short convolution that comes before every Hyena operator.
inline constexpr int64_t kInputTaps = 3;

inline constexpr int64_t kMambaStateSize = 8;

/// Returns a Mamba layer's number of heads and their size: twice the heads of attention, at half the size.
/// With one head, the norm after the scan would cancel its step size and skip weight, and their gradients
/// would be nothing but rounding error.
inline std::array<int64_t, 2> mamba_heads(const ModelShape& shape) {
  return {2 * shape.heads, shape.head_dim / 2};
}

/// Returns the name of a layer's tensor: "layer2.mixer_in" for layer 2 and the part "mixer_in".
std::string layer_name(int64_t layer, std::string_view part);

HyenaKind hyena_kind(LayerKind layer);

/// Returns seeded weights in `dtype`. The float64 reference starts from these same rounded values.
Parameters make_parameters(const ModelShape& shape, at::ScalarType dtype, int64_t seed);

/// Returns a copy of the weights with the dtype and device of `like`. It collects gradients if `trainable`.
NamedTensors copy_parameters(const Parameters& parameters, const at::TensorOptions& like, bool trainable);

/// Adds each parameter's gradient to `sums` and clears it. The sums are kept apart because 16 bits are too
/// few to accumulate in.
void collect_gradients(const NamedTensors& parameters, NamedTensors& sums);

NamedTensors zeros_like(const NamedTensors& parameters, at::ScalarType dtype);

}  // namespace cplab

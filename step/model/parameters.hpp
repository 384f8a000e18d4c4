#pragma once

#include <map>
#include <string>

#include "kernels/hyena/filters.hpp"
#include "kernels/tensors.hpp"
#include "step/scenario.hpp"

namespace cplab {

/// By name, such as "layer2.mixer_in".
using NamedTensors = std::map<std::string, at::Tensor>;

inline constexpr int64_t kInputTaps = 3;  ///< Of the convolution before every Hyena operator.
inline constexpr int64_t kMambaStateSize = 8;

std::string layer_name(int64_t layer, std::string_view part);

HyenaKind hyena_kind(LayerKind layer);

/// Seeded weights in `dtype`. A wider run starts from these same rounded values.
NamedTensors make_parameters(const ModelShape& shape, at::ScalarType dtype, int64_t seed);

/// A private copy in `dtype`, which collects gradients if `trainable`.
NamedTensors copy_parameters(const NamedTensors& parameters, at::ScalarType dtype, bool trainable);

/// Moves each parameter's gradient into `sums`, whose dtype it takes: 16 bits are too few to add up in.
void collect_gradients(const NamedTensors& parameters, NamedTensors& sums);

NamedTensors zeros_like(const NamedTensors& parameters, at::ScalarType dtype);

}  // namespace cplab

#pragma once

#include <ATen/ATen.h>

#include <vector>

#include "support/arithmetic.hpp"

namespace cplab {

using Tensors = std::vector<at::Tensor>;

/// Converts a 16-bit tensor to float32, which is precise enough to sum in. Any other tensor is returned as it
/// is.
inline at::Tensor widened(const at::Tensor& tensor) {
  return at::isReducedFloatingType(tensor.scalar_type()) ? tensor.to(at::kFloat) : tensor;
}

inline at::Tensor index_tensor(const std::vector<int64_t>& indices) {
  return at::tensor(at::IntArrayRef(indices), at::kLong);
}

/// Returns the indices as a tensor on the device of `beside`, without making the host wait for that device.
inline at::Tensor index_tensor(const std::vector<int64_t>& indices, const at::Tensor& beside) {
  return index_tensor(indices).to(beside.device(), /*non_blocking=*/true);
}

inline at::Tensor narrow(const at::Tensor& tensor, int64_t dim, Range range) {
  return tensor.narrow(dim, range.begin, range.count);
}

}  // namespace cplab

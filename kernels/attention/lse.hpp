#pragma once

#include <ATen/core/Tensor.h>

#include "kernels/attention/bundle.hpp"

/// Each of LibTorch's attention kernels has its own idea of the LSE, and no other file knows of them.
///
///   kernel              shape                                  padding   a row with no key
///   the CPU's           [1, heads, tokens]                     none      0
///   flash               [1, heads, tokens]                     none      +inf
///     variable-length   [heads, all tokens]                    none      +inf
///   cuDNN               [1, heads, tokens, 1]                  none      unspecified
///   memory-efficient    [blocks, heads, longest, up to 32s]    +inf      0
///
/// A 0 cannot be told from a real LSE, which is why no block has a row with no key.
namespace cplab {

/// To float32 [tokens, heads], with -inf for flash's rows with no key.
at::Tensor lse_from_kernel(const at::Tensor& raw, const Bundle& bundle, int64_t heads);

/// And back, for a backward pass. The CUDA kernels trust its shape and strides without a check.
at::Tensor lse_for_kernel(const at::Tensor& lse, const Bundle& bundle);

}  // namespace cplab

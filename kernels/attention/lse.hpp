#pragma once

#include <ATen/core/Tensor.h>

#include "kernels/attention/bundle.hpp"

/// The LSE is the log-sum-exp of a query's scores. Each of LibTorch's attention kernels lays it out
/// differently, and only this file knows how.
///
///   kernel              shape                                  padding   a row with no key
///   the CPU's           [1, heads, tokens]                     none      0
///   flash               [1, heads, tokens]                     none      +inf
///     variable-length   [heads, all tokens]                    none      +inf
///   cuDNN               [1, heads, tokens, 1]                  none      unspecified
///   memory-efficient    [blocks, heads, longest, up to 32s]    +inf      0
///
/// A 0 cannot be told from a real LSE. That is why blocks are tightened until every row has a key.
namespace cplab {

/// Converts a kernel's LSE to float32 [tokens, heads]. Flash attention's +inf for a row with no key becomes
/// -inf.
at::Tensor lse_from_kernel(const at::Tensor& raw, const Bundle& bundle, int64_t heads);

/// Converts a [tokens, heads] LSE to the layout that the bundle's backward kernel expects. The CUDA kernels
/// rely on its shape and strides without checking them.
at::Tensor lse_for_kernel(const at::Tensor& lse, const Bundle& bundle);

}  // namespace cplab

#pragma once

#include "kernels/attention/flash.hpp"

namespace cplab {

/// These make one call of the bundle's kernel in LibTorch. They convert shapes, strides and the LSE to that
/// kernel's conventions, and convert the results back. A band that the kernel cannot apply by itself needs a
/// mask of queries x keys in memory, so such a block must be small.
Partial library_forward(const Qkv& inputs, const Bundle& bundle);
Qkv library_backward(const Qkv& inputs, const Bundle& bundle, const Partial& result,
                     const at::Tensor& grad_out);

}  // namespace cplab

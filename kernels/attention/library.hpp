#pragma once

#include "kernels/attention/flash.hpp"

namespace cplab {

/// One call of the bundle's kernel in LibTorch, with shapes, strides and the LSE put the way that it wants
/// them and back. A band that is not native takes a mask of queries x keys, so such a block must be small.
Partial library_forward(const Qkv& inputs, const Bundle& bundle);
Qkv library_backward(const Qkv& inputs, const Bundle& bundle, const Partial& result,
                     const at::Tensor& grad_out);

}  // namespace cplab

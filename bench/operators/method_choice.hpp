#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <vector>

#include "runtime/device.hpp"

namespace cplab::bench {

/// A function that sets one method up, and returns a function that runs it once on the device.
using MethodSetUp = std::function<std::function<void()>()>;

/// Times each method a few times, and returns the index of the fastest. A method must be 5% faster than an
/// earlier one to be chosen, so that noise does not decide between equals. One that LibTorch refuses, or that
/// does not fit on the GPU, is passed over. None of their memory is charged to the rank.
size_t choose_fastest(const std::vector<MethodSetUp>& methods, const Device& device);

/// Returns a tensor to time a method on. Its values are irregular, because a GPU draws less power on
/// constants and so runs faster.
at::Tensor trial_tensor(at::IntArrayRef shape, at::ScalarType dtype, const Device& device, bool learns);

/// Runs the backward pass of a trial's result, if it has one.
void finish_trial_step(const at::Tensor& result);

}  // namespace cplab::bench

#pragma once

#include <ATen/ATen.h>

#include "kernels/gpu/enqueue.hpp"
#include "runtime/device.hpp"

namespace cplab {

/// A LibTorch device in host memory, on which everything that `--device cuda` does can run without a GPU.
///
/// - Like CUDA, it refuses operations that mix its tensors with the CPU's.
/// - cplab's kernels run on it from their own source, thread by thread over their real grids.
/// - Its attention kernels are models of CUDA's, which insist on what those take for granted.
/// - Fresh memory holds NaNs, and a write just outside a block ends the process.
///
/// It shows nothing of streams, speed, nvcc's output, or where those models are wrong.
const Device& emulated_gpu();

/// Runs the blocks of a kernel's grid from `first` on.
void walk_grid(const gpu::AnyKernel& kernel, int64_t first = 0);

}  // namespace cplab

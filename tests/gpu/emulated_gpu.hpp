#pragma once

#include <ATen/ATen.h>

#include <functional>
#include <string>
#include <vector>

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

/// One kernel that a real GPU would have been given. An operation of LibTorch's counts as one, and a view as
/// none.
struct GpuLaunch {
  std::string name;  ///< LibTorch's name for the operation, or "cplab" for one of cplab's kernels.
  int64_t bytes;     ///< The size of the tensors that it reads, plus that of those that it writes.
  std::vector<at::ScalarType> dtypes;  ///< Those of a LibTorch operation's inputs, and then of its results.
};

/// Returns the kernels that `body` enqueues on the emulated GPU from this thread.
std::vector<GpuLaunch> launches_of(const std::function<void()>& body);

/// Counts an operation that is emulated by others as one kernel, and hides those others while it exists.
class OneLaunch {
 public:
  explicit OneLaunch(std::string name, const std::vector<at::Tensor>& tensors = {}, int64_t bytes = 0);
  ~OneLaunch();
  OneLaunch(const OneLaunch&) = delete;
  OneLaunch& operator=(const OneLaunch&) = delete;

  /// Adds a tensor to those that the kernel reads or writes.
  void touches(const at::Tensor& tensor) const;

 private:
  std::vector<GpuLaunch>* recording_;
};

/// Runs the blocks of a kernel's grid from `first` on.
void walk_grid(const gpu::AnyKernel& kernel, int64_t first = 0);

}  // namespace cplab

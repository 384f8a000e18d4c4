#include <c10/cuda/CUDAException.h>
#include <c10/cuda/CUDAStream.h>

#include <climits>

#include "kernels/gpu/enqueue.hpp"

namespace cplab::gpu {
namespace {

struct CudaBlock {
  __device__ int64_t index() const { return blockIdx.x; }

  template <class Step>
  __device__ void each(const Step& step) const {
    step(static_cast<int>(threadIdx.x));
    __syncthreads();
  }
};

// Without __grid_constant__, indexing a table among the arguments would copy them all to local memory.
template <class Kernel>
__global__ void __launch_bounds__(Kernel::kThreads) run_block(const __grid_constant__ Kernel kernel) {
  __shared__ typename Kernel::Shared shared;
  CudaBlock block;
  kernel.run(block, shared);
}

template <class Kernel>
void enqueue_grid(const Kernel& kernel) {
  const int64_t blocks = kernel.blocks();
  if (blocks == 0) return;
  TORCH_CHECK(blocks <= INT_MAX, "a grid cannot have ", blocks, " blocks");
  run_block<<<static_cast<unsigned>(blocks), Kernel::kThreads, 0, c10::cuda::getCurrentCUDAStream()>>>(
      kernel);
  C10_CUDA_KERNEL_LAUNCH_CHECK();
}

}  // namespace

void enqueue_on_cuda(const AnyKernel& kernel) {
  std::visit([](const auto& chosen) { enqueue_grid(chosen); }, kernel);
}

}  // namespace cplab::gpu

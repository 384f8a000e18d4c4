// Stands in for enqueue.cu in a build without CUDA.
#include "kernels/gpu/enqueue.hpp"
#include "support/error.hpp"

namespace cplab::gpu {

void enqueue_on_cuda(const AnyKernel& /*kernel*/) {
  throw MachineError("this build of cplab has no CUDA kernels.");
}

}  // namespace cplab::gpu

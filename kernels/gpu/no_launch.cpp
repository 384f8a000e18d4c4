// Stands in for launch.cu in a build without CUDA.
#include "kernels/gpu/launch.hpp"
#include "support/error.hpp"

namespace cplab::gpu {

void launch_on_cuda(const AnyKernel& /*kernel*/) {
  throw MachineError("this build of cplab has no CUDA kernels.");
}

}  // namespace cplab::gpu

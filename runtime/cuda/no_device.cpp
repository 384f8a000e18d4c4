// Stands in for device.cpp in a build without CUDA.
#include "runtime/device.hpp"
#include "runtime/trace.hpp"
#include "support/error.hpp"

namespace cplab {

const Device& cuda_device(int /*local_rank*/) {
  throw MachineError(
      "this build of cplab has no CUDA support.\n"
      "Use --device cpu, or build where there is a GPU (or with CPLAB_CUDA=on).");
}

void Trace::push(const char* /*name*/) {}
void Trace::pop() {}

}  // namespace cplab

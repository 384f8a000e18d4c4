#include "kernels/mamba/scan.hpp"

#include "kernels/gpu/gpu.hpp"
#include "runtime/trace.hpp"

namespace cplab {

at::Tensor chunked_scan(const ScanInputs& inputs, const std::vector<Chunk>& chunks,
                        const CarryStates& carry) {
  const Trace trace("selective scan");
  if (inputs.x.is_cpu()) return scan_on_cpu(inputs, chunks, carry);
  // Long blocks make fewer states, but each chunk is filled up to a whole block.
  const bool has_long_chunks = inputs.x.size(0) >= 256 * std::ssize(chunks);
  return scan_by_products(inputs, chunks, carry, gpu::kScanSteps, has_long_chunks ? 128 : 32);
}

}  // namespace cplab

#include "kernels/gpu/arguments.hpp"
#include "kernels/gpu/gpu.hpp"

namespace cplab::gpu {
namespace {

/// In bytes.
struct Geometry {
  std::vector<CopySpan> spans;
  int64_t slot;
  int64_t rows;
  int64_t whole_row;
  int64_t part_row;

  /// Everything that a unit has to divide, or-ed together.
  uint64_t offsets() const {
    int64_t all = rows > 1 ? whole_row | part_row : 0;
    for (const CopySpan& span : spans) all |= span.part | span.whole | span.count | (span.gap > 0 ? slot : 0);
    return all;
  }
};

template <class Unit>
void copy_in_units(const at::Tensor& whole, const at::Tensor& part, Geometry bytes, bool takes) {
  constexpr int64_t kSize = sizeof(Unit);
  Queue queue(whole.device());
  for (CopySpan& span : bytes.spans) {
    queue.count_bytes(2 * bytes.rows * span.count);
    span = {0, span.part / kSize, span.whole / kSize, span.count / kSize, span.gap / kSize};
  }
  queue.enqueue(CopyKernel<Unit>{.spans = queue.table(std::move(bytes.spans),
                                                      [](const CopySpan& span) {
                                                        return ceil_div(span.count, CopyKernel<Unit>::kTile);
                                                      }),
                                 .whole = static_cast<Unit*>(whole.data_ptr()),
                                 .part = static_cast<Unit*>(part.data_ptr()),
                                 .rows = bytes.rows,
                                 .whole_row = bytes.whole_row / kSize,
                                 .part_row = bytes.part_row / kSize,
                                 .slot = bytes.slot / kSize,
                                 .takes = takes});
}

}  // namespace

void copy_runs(const at::Tensor& whole, const at::Tensor& part, int64_t dim, const std::vector<Run>& runs,
               bool takes) {
  const int64_t slot = c10::multiply_integers(whole.sizes().slice(dim + 1)) * whole.element_size();
  Geometry bytes{.slot = slot,
                 .rows = c10::multiply_integers(whole.sizes().slice(0, dim)),
                 .whole_row = whole.size(dim) * slot,
                 .part_row = part.size(dim) * slot};
  for (const Run& run : runs) {
    if (run.count > 0)
      bytes.spans.push_back(
          {0, run.part * slot, run.whole * slot, run.count * slot, (run.stride - 1) * slot});
  }
  const uint64_t offsets = bytes.offsets() | reinterpret_cast<uintptr_t>(whole.data_ptr()) |
                           reinterpret_cast<uintptr_t>(part.data_ptr());
  if (offsets % 16 == 0) return copy_in_units<Pack<uint32_t>>(whole, part, bytes, takes);
  if (offsets % 8 == 0) return copy_in_units<uint64_t>(whole, part, bytes, takes);
  if (offsets % 4 == 0) return copy_in_units<uint32_t>(whole, part, bytes, takes);
  if (offsets % 2 == 0) return copy_in_units<uint16_t>(whole, part, bytes, takes);
  copy_in_units<uint8_t>(whole, part, bytes, takes);
}

}  // namespace cplab::gpu

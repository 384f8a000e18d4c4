#pragma once

#include <ATen/ATen.h>
#include <c10/core/DeviceGuard.h>

#include <algorithm>

#include "kernels/gpu/enqueue.hpp"
#include "kernels/hyena/gated.hpp"
#include "kernels/layout/layout.hpp"

/// These helpers turn tensors into the arguments of the GPU kernels.
namespace cplab::gpu {

/// Enqueues kernels on one device, and refuses tensors that are on another. A table that it has uploaded may
/// be freed while the kernels are still enqueued, because the allocator reuses a block only for later work on
/// the same stream.
class Queue {
 public:
  explicit Queue(const at::Device& device) : device_(device), guard_(device) {}

  void enqueue(const AnyKernel& kernel) const {
    const int64_t bytes = std::exchange(given_bytes_, 0);
    device_.is_cuda() ? enqueue_on_cuda(kernel) : enqueue_on_other_device(kernel, bytes);
  }

  /// Counts bytes that the next kernel reads or writes, and that have not come through `data`.
  void count_bytes(int64_t bytes) const { given_bytes_ += bytes; }

  at::Tensor empty(at::IntArrayRef shape, at::ScalarType dtype) const {
    return at::empty(shape, at::device(device_).dtype(dtype));
  }

  /// Returns the tensor's data, or null if the tensor is undefined.
  template <class T>
  T* data(const at::Tensor& tensor) const {
    if (!tensor.defined()) return nullptr;
    TORCH_CHECK(tensor.device() == device_, "a kernel on ", device_, " was given a tensor on ",
                tensor.device());
    count_bytes(static_cast<int64_t>(tensor.nbytes()));
    return tensor.data_ptr<std::remove_const_t<T>>();
  }

  /// The tensors must have come from `as_rows` or `empty_rows`.
  template <class T>
  Rows<T> rows(const at::Tensor& tensor) const {
    return {data<T>(tensor), tensor.defined() ? tensor.stride(0) : 0};
  }

  template <class T>
  GatedRows<T> rows(const Gated& gated) const {
    return {rows<T>(gated.x1), rows<T>(gated.x2), rows<T>(gated.v)};
  }

  /// Makes a table of the entries and numbers their tiles. `tiles_of` says how many tiles an entry has.
  template <class Entry, class Count>
  Table<Entry> table(std::vector<Entry> entries, const Count& tiles_of) {
    Table<Entry> made{.size = std::ssize(entries)};
    for (Entry& entry : entries) entry.first_tile = std::exchange(made.tiles, made.tiles + tiles_of(entry));
    if (made.size <= Table<Entry>::kInline) {
      std::ranges::copy(entries, made.few.begin());
      return made;
    }
    // A copy from pageable memory has read its source by the time that it returns.
    const at::Tensor bytes = at::from_blob(entries.data(), {made.size * int64_t{sizeof(Entry)}}, at::kByte);
    made.many =
        static_cast<const Entry*>(uploads_.emplace_back(bytes.to(device_, /*non_blocking=*/true)).data_ptr());
    return made;
  }

  Table<ChunkSpan> table(std::vector<ChunkSpan> spans) {
    return table(std::move(spans),
                 [](const ChunkSpan& span) { return ceil_div(span.slots - span.origin, kTileTokens); });
  }

 private:
  at::Device device_;
  c10::DeviceGuard guard_;
  std::vector<at::Tensor> uploads_;
  mutable int64_t given_bytes_ = 0;
};

/// `halos` has each chunk's part of the halo, or is empty.
inline std::vector<ChunkSpan> spans_of(const std::vector<Chunk>& chunks,
                                       const std::vector<Range>& halos = {}) {
  std::vector<ChunkSpan> spans;
  for (const Chunk& chunk : chunks) {
    const Range halo = halos.empty() ? Range{} : halos.at(spans.size());
    spans.push_back({.offset = chunk.offset,
                     .tokens = chunk.tokens,
                     .slots = chunk.slots,
                     .halo_end = halo.end(),
                     .halo_count = halo.count});
  }
  return spans;
}

/// Calls `body.operator()<T>()` with the element type of `tensor`.
template <class Body>
void with_dtype(const at::Tensor& tensor, const Body& body) {
  if (tensor.scalar_type() == at::kBFloat16) return body.template operator()<c10::BFloat16>();
  if (tensor.scalar_type() == at::kHalf) return body.template operator()<c10::Half>();
  return body.template operator()<float>();
}

}  // namespace cplab::gpu

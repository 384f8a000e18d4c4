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
    (device_.is_cuda() ? enqueue_on_cuda : enqueue_on_other_device)(kernel);
  }

  at::Tensor empty(at::IntArrayRef shape, at::ScalarType dtype) const {
    return at::empty(shape, at::device(device_).dtype(dtype));
  }

  /// Returns the tensor's data, or null if the tensor is undefined.
  template <class T>
  T* data(const at::Tensor& tensor) const {
    if (!tensor.defined()) return nullptr;
    TORCH_CHECK(tensor.device() == device_, "a kernel on ", device_, " was given a tensor on ",
                tensor.device());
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
};

inline std::vector<ChunkSpan> spans_of(const std::vector<Chunk>& chunks) {
  std::vector<ChunkSpan> spans;
  for (const Chunk& chunk : chunks)
    spans.push_back({.offset = chunk.offset, .tokens = chunk.tokens, .slots = chunk.slots});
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

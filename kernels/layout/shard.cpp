#include "kernels/layout/shard.hpp"

#include <ATen/ATen.h>

#include <atomic>
#include <cstring>

#include "kernels/gpu/gpu.hpp"
#include "kernels/simd/dispatch.hpp"
#include "runtime/parallel.hpp"
#include "runtime/trace.hpp"

namespace cplab {
namespace {

constexpr int64_t kBytesPerThread = int64_t{1} << 18;

/// A shard of this size would not stay in a core's own cache, so it is written straight to memory.
constexpr size_t kShardBytesBeyondCache = size_t{1} << 18;

/// `stream` takes, as `take` does, but bypasses the caches.
enum class Direction { take, stream, put };

at::Tensor empty_with_slots(const at::Tensor& like, int64_t dim, int64_t slots) {
  std::vector<int64_t> shape = like.sizes().vec();
  shape[dim] = slots;
  return like.new_empty(shape);
}

/// A stretch of tokens is one memcpy for each index of the axes before `dim`. With many short documents
/// that is far quicker than a LibTorch call for each, and with long ones it is the speed of the memory.
void copy_contiguous(const at::Tensor& whole, const at::Tensor& part, int64_t dim, const Run& run,
                     Direction direction) {
  const int64_t rows = c10::multiply_integers(whole.sizes().slice(0, dim));
  const int64_t slot_bytes = c10::multiply_integers(whole.sizes().slice(dim + 1)) * whole.element_size();
  char* const whole_data = static_cast<char*>(whole.data_ptr()) + run.whole * slot_bytes;
  char* const part_data = static_cast<char*>(part.data_ptr()) + run.part * slot_bytes;
  const int64_t whole_row_bytes = whole.size(dim) * slot_bytes;
  const int64_t part_row_bytes = part.size(dim) * slot_bytes;

  parallel_for(rows * run.count, ceil_div(kBytesPerThread, slot_bytes), [&](Range share) {
    for (int64_t at = share.begin; at < share.end();) {
      const int64_t row = at / run.count;
      const int64_t slot = at % run.count;
      const int64_t slots = run.stride == 1 ? std::min(run.count - slot, share.end() - at) : 1;
      char* const in_whole = whole_data + row * whole_row_bytes + slot * run.stride * slot_bytes;
      char* const in_part = part_data + row * part_row_bytes + slot * slot_bytes;
      if (direction == Direction::stream) {
        simd::active().stream_bytes(in_part, in_whole, slots * slot_bytes);
      } else if (direction == Direction::take) {
        std::memcpy(in_part, in_whole, slots * slot_bytes);
      } else {
        std::memcpy(in_whole, in_part, slots * slot_bytes);
      }
      at += slots;
    }
    if (direction == Direction::stream) std::atomic_thread_fence(std::memory_order_seq_cst);
  });
}

void copy_runs(const at::Tensor& whole, const at::Tensor& part, int64_t dim, const std::vector<Run>& runs,
               Direction direction) {
  if (part.numel() == 0) return;
  const Untracked untracked;
  const Trace trace(direction != Direction::put ? "shard" : "unshard");
  for (const Run& run : runs) {
    TORCH_CHECK(run.count == 0 || (run.whole + (run.count - 1) * run.stride < whole.size(dim) &&
                                   run.part + run.count <= part.size(dim)),
                "a layout reaches past axis ", dim, " of ", whole.sizes(), " or ", part.sizes());
  }
  const bool flat = whole.device() == part.device() && whole.dtype() == part.dtype() &&
                    whole.is_contiguous() && part.is_contiguous();
  if (flat && !whole.is_cpu()) return gpu::copy_runs(whole, part, dim, runs, direction != Direction::put);

  const bool wide_slots = c10::multiply_integers(whole.sizes().slice(dim + 1)) >= 16;
  for (const Run& run : runs) {
    if (run.count == 0) continue;
    if (flat && (run.stride == 1 || wide_slots)) {
      copy_contiguous(whole, part, dim, run, direction);
      continue;
    }
    const at::Tensor in_whole = whole.slice(dim, run.whole, run.whole + run.count * run.stride, run.stride);
    const at::Tensor in_part = part.narrow(dim, run.part, run.count);
    if (direction != Direction::put) {
      in_part.copy_(in_whole);
    } else {
      in_whole.copy_(in_part);
    }
  }
}

std::vector<Run> real_tokens(const Packing& packing) {
  std::vector<Run> runs;
  for (int64_t document = 0; document < packing.documents(); ++document) {
    runs.push_back(
        {packing.cu_seqlens[document], packing.cu_seqlens_padded[document], 1, packing.tokens_of(document)});
  }
  return runs;
}

void require_slots(const at::Tensor& tensor, int64_t dim, int64_t slots) {
  TORCH_CHECK(dim >= 0 && tensor.size(dim) == slots, "axis ", dim, " of ", tensor.sizes(), " should have ",
              slots, " slots");
}

}  // namespace

at::Tensor take_runs(const at::Tensor& whole, int64_t dim, const std::vector<Run>& runs, int64_t slots) {
  at::Tensor part = empty_with_slots(whole, dim, slots);
  copy_runs(whole, part, dim, runs, Direction::take);
  return part;
}

void put_runs(const at::Tensor& whole, const at::Tensor& part, int64_t dim, const std::vector<Run>& runs) {
  for (int64_t axis = 0; axis < whole.dim(); ++axis) {
    TORCH_CHECK(whole.dim() == part.dim() && (axis == dim || whole.size(axis) == part.size(axis)),
                part.sizes(), " is not a part of ", whole.sizes(), " along axis ", dim);
  }
  copy_runs(whole, part, dim, runs, Direction::put);
}

at::Tensor shard(const at::Tensor& whole, int64_t dim, const Layout& layout, int rank) {
  const int64_t slots = layout.packing().slots();
  require_slots(whole, dim, slots);
  const std::vector<Run> runs = layout.runs(rank);
  const at::Tensor part = empty_with_slots(whole, dim, layout.local_slots());
  copy_runs(whole, part, dim, runs,
            part.nbytes() >= kShardBytesBeyondCache ? Direction::stream : Direction::take);
  return attach_pullback(part, {whole}, [=](const at::Tensor& grad) {
    const at::Tensor spread = empty_with_slots(grad, dim, slots).zero_();
    put_runs(spread, grad, dim, runs);
    return Tensors{spread};
  });
}

at::Tensor unshard(const Tensors& shards, int64_t dim, const Layout& layout) {
  TORCH_CHECK(std::ssize(shards) == layout.cp(), "CP ", layout.cp(), " cannot have ", shards.size(),
              " shards");
  at::Tensor whole = empty_with_slots(shards.front(), dim, layout.packing().slots());
  for (int rank = 0; rank < layout.cp(); ++rank) {
    require_slots(shards[rank], dim, layout.local_slots());
    put_runs(whole, shards[rank], dim, layout.runs(rank));
  }
  return whole;
}

at::Tensor pad(const at::Tensor& tokens, int64_t dim, const Packing& packing, const at::Scalar& fill) {
  require_slots(tokens, dim, packing.tokens());
  at::Tensor padded = empty_with_slots(tokens, dim, packing.slots()).fill_(fill);
  put_runs(padded, tokens, dim, real_tokens(packing));
  return padded;
}

at::Tensor trim(const at::Tensor& padded, int64_t dim, const Packing& packing) {
  require_slots(padded, dim, packing.slots());
  return take_runs(padded, dim, real_tokens(packing), packing.tokens());
}

}  // namespace cplab

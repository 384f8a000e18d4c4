#pragma once

#include <cmath>

#include "kernels/gpu/grid.hpp"

namespace cplab::gpu {

/// A tensor of shape [tokens, heads, ...], with any strides along its first two axes.
template <class T>
struct ByHead {
  T* data;
  int64_t token_stride;
  int64_t head_stride;

  CPLAB_HOST_DEVICE T* at(int64_t token, int64_t head) const {
    return data + token * token_stride + head * head_stride;
  }
};

/// Neighbouring tokens of the block. A "tile" of their table is one token.
struct MergeSpan {
  int64_t first_tile;
  int64_t target;  ///< The first token's place in the running result.
  int64_t count;
};

/// The GPU's `merge_rows`. A thread block takes several rows, each of which is one head of one token. First
/// one thread for each row computes that row's two weights, and then all threads blend the values.
template <class T>
struct MergeKernel {
  static constexpr int kThreads = 256;
  static constexpr int kWidth = Pack<T>::kSize;

  struct Row {
    float* ours;
    const T* theirs;  ///< Null if the block saw no key.
    float keep;
    float add;
  };
  using Shared = std::array<Row, kThreads>;

  Table<MergeSpan> spans;
  ByHead<float> out;
  ByHead<float> lse;
  ByHead<const T> block_out;
  ByHead<const float> block_lse;
  int64_t heads;
  int dim;

  CPLAB_HOST_DEVICE int packs_per_row() const { return (dim + kWidth - 1) / kWidth; }
  CPLAB_HOST_DEVICE int rows_per_block() const {
    return least(int{kThreads}, 1 + (4 * kThreads - 1) / packs_per_row());
  }
  int64_t blocks() const { return (spans.tiles * heads + rows_per_block() - 1) / rows_per_block(); }

  template <class Block>
  CPLAB_HOST_DEVICE void run(Block& block, Shared& shared) const {
    const int64_t first = block.index() * rows_per_block();
    const auto rows = static_cast<int>(least<int64_t>(rows_per_block(), spans.tiles * heads - first));
    block.each([&](int thread) {
      if (thread < rows) shared[thread] = weigh((first + thread) / heads, (first + thread) % heads);
    });
    block.each([&](int thread) {
      for (int pack = thread; pack < rows * packs_per_row(); pack += kThreads)
        blend(shared[pack / packs_per_row()], pack % packs_per_row() * kWidth);
    });
  }

  CPLAB_HOST_DEVICE Row weigh(int64_t token, int64_t head) const {
    const MergeSpan span = spans[spans.find(token)];
    const int64_t target = span.target + token - span.first_tile;
    const float ours = *lse.at(target, head);
    const float theirs = *block_lse.at(token, head);
    if (theirs == -INFINITY) return {};
    const float ratio = expf(-fabsf(ours - theirs));
    const float major = 1 / (1 + ratio);
    const float minor = ratio * major;
    *lse.at(target, head) = fmaxf(ours, theirs) + log1pf(ratio);
    return {out.at(target, head), block_out.at(token, head), ours >= theirs ? major : minor,
            ours >= theirs ? minor : major};
  }

  CPLAB_HOST_DEVICE void blend(const Row& row, int first) const {
    if (row.theirs == nullptr) return;
    float* const ours = row.ours + first;
    const T* const theirs = row.theirs + first;
    if (first + kWidth > dim || !is_aligned(ours) || !is_aligned(theirs)) {
      for (int i = 0; i < least(int{kWidth}, dim - first); ++i)
        ours[i] = row.keep * ours[i] + row.add * static_cast<float>(theirs[i]);
      return;
    }
    const auto added = load<Pack<T>>(theirs);
    std::array<Pack<float>, kWidth / 4> sums;
    CPLAB_UNROLL
    for (int64_t i = 0; i < kWidth / 4; ++i) sums[i] = load<Pack<float>>(ours + 4 * i);
    CPLAB_UNROLL
    for (int i = 0; i < kWidth; ++i) {
      float& sum = sums[i / 4].values[i % 4];
      sum = row.keep * sum + row.add * static_cast<float>(added.values[i]);
    }
    CPLAB_UNROLL
    for (int64_t i = 0; i < kWidth / 4; ++i) store(ours + 4 * i, sums[i]);
  }
};

}  // namespace cplab::gpu

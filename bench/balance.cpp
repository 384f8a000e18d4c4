#include "bench/balance.hpp"

#include <algorithm>
#include <numeric>

#include "support/arithmetic.hpp"

namespace cplab::bench {
namespace {

/// The keys that a chunk's queries see, in a document of `length` tokens.
double pairs_of(const Chunk& chunk, const Mask& mask, int64_t length) {
  if (mask.kind == MaskKind::full) return real(chunk.tokens) * real(length);
  // The query at position p sees p + 1 keys, until its window is full.
  const int64_t window = mask.band().farthest + 1;
  const int64_t growing =
      std::clamp<int64_t>(ceil_div(window - chunk.position, chunk.stride), 0, chunk.tokens);
  return real(growing) * (real(chunk.position + 1) + real(chunk.stride) * real(growing - 1) / 2) +
         real(chunk.tokens - growing) * real(window);
}

}  // namespace

std::vector<double> work_by_rank(const Row& row) {
  const Layout layout = row.layout();
  const int inner = row.trading_ranks();
  const Layout coarse = layout.coarsened(row.cp / inner);
  const bool attends = row.op == Op::attention || row.op == Op::model;
  std::vector<double> by_coarse_rank(coarse.cp());
  for (int rank = 0; rank < coarse.cp(); ++rank) {
    for (const Chunk& chunk : coarse.chunks(rank)) {
      by_coarse_rank[rank] +=
          attends ? pairs_of(chunk, row.shape.mask, layout.packing().tokens_of(chunk.document))
                  : real(chunk.tokens);
    }
  }
  const int64_t features = row.is_hyena() ? row.shape.channels : row.shape.heads;
  std::vector<int> seated(coarse.cp());
  std::vector<double> work;
  for (int rank = 0; rank < row.cp; ++rank) {
    const int group = layout.coarse_rank(rank, coarse.cp());
    work.push_back(by_coarse_rank[group] * real(even_share(features, inner, seated[group]++).count));
  }
  return work;
}

double imbalance(const Row& row) {
  const std::vector<double> work = work_by_rank(row);
  return std::ranges::max(work) * row.cp / std::reduce(work.begin(), work.end());
}

int busiest_rank(const Row& row) {
  const std::vector<double> work = work_by_rank(row);
  const auto merit = [&](int rank) { return std::pair(work[rank], -std::abs(rank - row.cp / 2)); };
  int busiest = 0;
  for (int rank = 1; rank < row.cp; ++rank) {
    if (merit(rank) > merit(busiest)) busiest = rank;
  }
  return busiest;
}

double padding_waste(const Row& row) {
  const Packing packing = row.layout().packing();
  return real(packing.slots() - packing.tokens()) / real(packing.slots());
}

}  // namespace cplab::bench

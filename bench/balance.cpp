#include "bench/balance.hpp"

#include <algorithm>
#include <numeric>

#include "bench/operator.hpp"
#include "support/arithmetic.hpp"

namespace cplab::bench {

std::vector<double> work_by_rank(const Row& row) {
  const Layout layout = row.layout();
  const int inner = row.all_to_all_ranks();
  // The ranks of one all-to-all pool their tokens, which makes them one rank of a coarser layout, and divide
  // the heads or channels between them.
  const Layout coarse = layout.coarsened(row.cp / inner);
  std::vector<double> by_coarse_rank(coarse.cp());
  for (int rank = 0; rank < coarse.cp(); ++rank) {
    for (const Chunk& chunk : coarse.chunks(rank)) {
      by_coarse_rank[rank] += row.op->chunk_work(row, chunk, layout.packing().tokens_of(chunk.document));
    }
  }
  const int64_t features = row.op->divided_features(row);
  std::vector<int> members_seen(coarse.cp());
  std::vector<double> work;
  for (int rank = 0; rank < row.cp; ++rank) {
    const int group = layout.coarse_rank(rank, coarse.cp());
    work.push_back(by_coarse_rank[group] * real(even_share(features, inner, members_seen[group]++).count));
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

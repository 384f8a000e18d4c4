#include "bench/sweep_size.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "support/error.hpp"
#include "support/limits.hpp"

namespace cplab::bench {
namespace {

/// Returns the number of rows that the sweep has at each of its lengths.
double rows_per_length(const Sweep& sweep) {
  double rows = 0;
  for (const auto& [preset, op] : sweep.layers())
    rows += real(std::ssize(sweep.strategies_for(*op, Shape())));
  for (const ShapeAxis& values : sweep.shape_axes) rows *= real(std::ssize(values));
  for (const size_t values :
       {sweep.kernels.size(), sweep.cps.size(), sweep.passes.size(), sweep.dtypes.size()})
    rows *= static_cast<double>(values);
  return rows;
}

/// Returns the number of documents in the pack of each of the sweep's lengths, which is 0 if it is not
/// packed.
std::vector<int64_t> documents_per_pack(const Sweep& sweep, int64_t seed) {
  if (!sweep.documents) return {std::ssize(sweep.shape.doc_lengths)};
  // Every pack is a prefix of the longest one, so only the longest is drawn.
  std::vector<int64_t> ends = sweep.documents->pack(std::ranges::max(sweep.seq_lens), seed);
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  std::vector<int64_t> counts;
  for (const int64_t length : sweep.seq_lens)
    counts.push_back(std::ranges::lower_bound(ends, length) - ends.begin() + 1);
  return counts;
}

int64_t largest_batch(const Sweep& sweep) {
  Row row{.shape = {.batch = sweep.shape.batch}};
  int64_t largest = row.shape.batch;
  for (const ShapeAxis& values : sweep.shape_axes) {
    for (const auto& set_value : values) {
      set_value(row);
      largest = std::max(largest, row.shape.batch);
    }
  }
  return largest;
}

void require_at_most(double count, int64_t limit, const char* what, const char* remedy) {
  if (count <= real(limit)) return;
  throw InputError(fmt::format("the sweep has at least {} {}, past the limit of {}.",
                               with_commas(std::llround(std::min(count, 1e18))), what, with_commas(limit)),
                   remedy);
}

}  // namespace

void SweepSize::add(const Sweep& sweep) {
  const double rows = rows_per_length(sweep);
  rows_ += rows * real(std::ssize(sweep.lengths()));
  require_at_most(rows_, limits::kSweepRows, "rows",
                  "Give its axes fewer values, or divide it between several runs.");

  const std::vector<int64_t> counts = documents_per_pack(sweep, seed_);
  check_range("--batch x the number of documents",
              largest_batch(sweep) * std::max<int64_t>(std::ranges::max(counts), 1), 1, limits::kSamples);
  documents_ += rows * real(std::reduce(counts.begin(), counts.end()));
  require_at_most(documents_, limits::kSweepDocuments, "documents in all its rows",
                  "Use longer documents, shorter packs or fewer rows, or divide it between several runs.");
}

}  // namespace cplab::bench

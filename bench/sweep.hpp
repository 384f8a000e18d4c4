#pragma once

#include <optional>
#include <vector>

#include "bench/documents.hpp"
#include "bench/row.hpp"

namespace cplab::bench {

/// Every combination of its axes is a row.
struct Sweep {
  std::vector<Preset> presets;
  std::vector<Op> ops;               ///< None: each preset's own, or else the usual five.
  std::vector<Strategy> strategies;  ///< None: each operation's default.
  bool all_strategies = false;       ///< Each operation's own.
  std::vector<Kernel> kernels{Kernel::tuned};
  std::vector<int> cps{1, 2, 4, 8};
  std::vector<int64_t> seq_lens{2048, 4096, 8192};
  std::vector<Pass> passes{Pass::forward};
  std::vector<DType> dtypes{DType::float32};
  int tp = 1;
  Shape shape;
  std::optional<DocumentSource> documents;  ///< Makes each length a pack.

  std::optional<int64_t> rounds;
  int64_t processes = 1;
  std::optional<int64_t> memory_limit;
};

/// The rows of them all, each once, with those of one problem next to each other. `seed` draws the documents.
/// Throws an InputError that names the flag if a shape is unsound or there are too many.
std::vector<Row> rows_of(const std::vector<Sweep>& sweeps, int64_t seed = 0);

}  // namespace cplab::bench

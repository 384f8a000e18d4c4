#pragma once

#include <vector>

#include "bench/row.hpp"

namespace cplab::bench {

/// Every combination of its axes is a row.
struct Sweep {
  std::vector<Op> ops{Op::shard, Op::attention, Op::hyena_short, Op::hyena_medium, Op::hyena_long};
  std::vector<Strategy> strategies;  ///< None: each operation's default.
  bool all_strategies = false;       ///< Each operation's own.
  std::vector<Kernel> kernels{Kernel::tuned};
  std::vector<int> cps{1, 2, 4, 8};
  std::vector<int64_t> seq_lens{2048, 4096, 8192};
  std::vector<Pass> passes{Pass::forward};
  std::vector<DType> dtypes{DType::float32};
  int tp = 1;
  Shape shape;
};

/// The rows, with those of one problem next to each other. Throws an InputError that names the flag if the
/// shape is unsound or there are too many.
std::vector<Row> rows_of(const Sweep& sweep);

}  // namespace cplab::bench

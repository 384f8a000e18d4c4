#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "bench/documents.hpp"
#include "bench/operators/table.hpp"
#include "bench/row.hpp"

namespace cplab::bench {

/// The values that a sweep gives one key of the shape, such as `--heads 8,16`. Each function sets the key to
/// one of those values in a row.
using ShapeAxis = std::vector<std::function<void(Row&)>>;

/// A set of axes. Every combination of their values is a row.
struct Sweep {
  std::vector<Preset> presets;
  Operators ops;  ///< If this is empty, each preset's layers are measured, or else the default operators.
  std::vector<Strategy> strategies;  ///< If this is empty, each operator uses its default strategy.
  bool all_strategies = false;       ///< Whether each operator uses every strategy that it has.
  std::vector<Kernel> kernels{Kernel::tuned};
  std::vector<int> cps{1, 2, 4, 8};
  std::vector<int64_t> seq_lens{2048, 4096, 8192};
  std::vector<Pass> passes{Pass::forward};
  std::vector<DType> dtypes{DType::float32};
  Shape shape;  ///< The sizes before `shape_axes` and a preset change them.
  std::vector<ShapeAxis> shape_axes;
  std::optional<DocumentSource> documents;  ///< If it is given, each length is filled with documents from it.

  std::optional<int64_t> rounds;
  int64_t processes = 1;
  std::optional<int64_t> memory_limit;

  /// Returns each preset with each operator that is measured at its sizes. A sweep with no presets pairs its
  /// operators with none.
  std::vector<std::pair<std::optional<Preset>, const Operator*>> layers() const;

  /// Returns the strategies that `op` is measured under, at the sizes `sizes`.
  std::vector<std::optional<Strategy>> strategies_for(const Operator& op, const Shape& sizes) const;

  /// Returns `seq_lens`, or the one length of the pack if `--doc-lengths` gave a pack.
  std::vector<int64_t> lengths() const;
};

/// Returns every distinct row of the sweeps, with the rows of one problem next to each other. `seed` draws
/// the documents. Throws an InputError, before it makes any row, if a shape is unsound or the sweeps pass a
/// limit.
std::vector<Row> rows_of(const std::vector<Sweep>& sweeps, int64_t seed = 0);

}  // namespace cplab::bench

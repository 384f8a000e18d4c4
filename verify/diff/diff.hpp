#pragma once

#include <optional>
#include <string>
#include <vector>

#include "reports/report.hpp"
#include "verify/diff/placement.hpp"
#include "verify/diff/rounding.hpp"

namespace cplab::diff {

/// What is done to the ranks' copies of a replicated tensor before it is compared.
enum class Reduction { none, sum, mean };
inline Names names_of(Reduction /*tag*/) {
  return {"none", "sum", "mean"};
}

struct Request {
  std::string reference;
  std::vector<std::string> shards;  ///< In rank order.
  /// The reference run repeated in a wider type, which shows how large rounding is.
  std::optional<std::string> control;
  /// The names to compare, as patterns with * and ?. An empty list means all.
  std::vector<std::string> tensors;

  Scheme scheme;
  /// The CP size, by default the number of shards. A single shard file is taken to have been gathered from
  /// this many ranks.
  std::optional<int> cp;
  std::optional<int64_t> sequence_axis;
  /// If these two are empty, the reference's own tensors with these names are used.
  std::vector<int64_t> cu_seqlens;
  std::vector<int64_t> cu_seqlens_padded;
  Reduction reduction = Reduction::none;

  std::optional<Precision> precision;
  std::optional<double> relative_tolerance;
  double absolute_tolerance = 0;
  bool quiet = false;
};

/// Adds a result for each tensor, and the conclusion from them all. If the files do not belong together, it
/// throws an InputError before it adds any.
void compare_dumps(const Request& request, Report& report);

}  // namespace cplab::diff

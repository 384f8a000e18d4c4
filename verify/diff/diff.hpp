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
  std::vector<std::string> shards;     ///< In rank order.
  std::optional<std::string> control;  ///< The reference's run again, rounded in another way.
  std::vector<std::string> tensors;    ///< Patterns with * and ?. None means all.

  Scheme scheme;
  std::optional<int> cp;  ///< By default the number of shards. With just one, that was gathered from these.
  std::optional<int64_t> sequence_axis;
  std::vector<int64_t> cu_seqlens;  ///< If empty, the reference's own tensors of these names.
  std::vector<int64_t> cu_seqlens_padded;
  Reduction reduction = Reduction::none;

  std::optional<Precision> precision;
  std::optional<double> relative_tolerance;
  double absolute_tolerance = 0;
  bool quiet = false;
};

/// Adds a result for each tensor. Files that do not belong together are an InputError, before any result.
void compare_dumps(const Request& request, Report& report);

}  // namespace cplab::diff

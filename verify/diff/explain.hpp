#pragma once

#include <optional>
#include <string>
#include <vector>

#include "verify/diff/patterns.hpp"

namespace cplab::diff {

/// How the errors are distributed over the rows. A row is a token, or a slice of a replicated tensor.
struct Spread {
  double norm = 0;         ///< The norm of the errors divided by the norm of the reference.
  double wrong_share = 0;  ///< The fraction of rows that exceed their tolerance.
  /// Whether some rows are far worse than all others, or there are too few rows to tell.
  bool stands_out = false;
};

struct Explanation {
  std::optional<Pattern> pattern;  ///< This is empty if the tensors match.
  std::optional<int64_t> token;    ///< The first token that shows the pattern.
  std::optional<int> rank;         ///< The rank that holds that token.
  int64_t wrong_tokens = 0;
  double max_error = 0;  ///< This is NaN if any error is.
  double share_of_tolerance = 0;
  Spread spread;
  Json profile;  ///< The error by position, as a report has it.
};

Explanation explain(const Pairing& pairing);

/// Explains a replicated tensor, which each of `ranks` should hold whole, in a run at CP size `cp`. Only the
/// reference and the tolerances of `like` are read. The rows are slices along the first axis and not tokens,
/// so no token is named.
Explanation explain_replicated(const Pairing& like, const std::vector<at::Tensor>& ranks, int cp);

}  // namespace cplab::diff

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
  /// Whether most rows are wrong, from the first on, as they are if a run was rounded more coarsely
  /// throughout.
  bool is_everywhere = false;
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
  bool ranks_differ =
      false;  ///< Whether the ranks' copies of a mismatched tensor are past the tolerance of each other.
};

Explanation explain(const Pairing& pairing);

/// Explains a replicated tensor, which each of `ranks` should hold whole, in a run at CP size `cp`. Only the
/// reference and the tolerances of `like` are read. The rows are slices along the first axis and not tokens,
/// so no token is named.
Explanation explain_copies(const Pairing& like, const std::vector<Matrix>& ranks, int cp);
Explanation explain_replicated(const Pairing& like, const std::vector<at::Tensor>& ranks, int cp);

/// Pairs the reference of `like` with one whole copy of it, which rank 0 of `cp` holds.
Pairing with_copy(const Pairing& like, const Matrix& copy, int cp = 1);

/// Returns the figures of an explanation, without looking for a pattern.
Explanation measure(const Survey& survey);

}  // namespace cplab::diff

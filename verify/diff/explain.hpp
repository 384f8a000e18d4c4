#pragma once

#include <optional>
#include <string>
#include <vector>

#include "verify/diff/patterns.hpp"

namespace cplab::diff {

/// The errors as a whole, by row: a token, or a slice of a replicated tensor.
struct Spread {
  double norm = 0;          ///< Theirs over the reference's.
  double wrong_share = 0;   ///< Of the rows.
  bool stands_out = false;  ///< Some rows are far worse than all the others, or they are too few to tell.
};

struct Explanation {
  std::optional<Pattern> pattern;  ///< None for a match.
  std::optional<int64_t> token;    ///< The first that shows it.
  std::optional<int> rank;         ///< Which holds that token.
  int64_t wrong_tokens = 0;
  double max_error = 0;  ///< NaN if there is one.
  double share_of_tolerance = 0;
  Spread spread;
  Json profile;  ///< The error by position, as a report has it.
};

Explanation explain(const Pairing& pairing);

/// For a tensor of which each of `ranks` should have all, in a run at `cp`. Of `like`, only the reference and
/// the tolerances are read. Its rows are whatever the first axis is, so no token is named.
Explanation explain_replicated(const Pairing& like, const std::vector<at::Tensor>& ranks, int cp);

}  // namespace cplab::diff

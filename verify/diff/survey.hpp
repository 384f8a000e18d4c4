#pragma once

#include <vector>

#include "verify/diff/pairing.hpp"

namespace cplab::diff {

/// Tokens in increasing order. All are counted, but only the first 2^18 runs of neighbours are kept.
class TokenSet {
 public:
  void add(int64_t token);

  bool empty() const { return count_ == 0; }
  int64_t count() const { return count_; }
  int64_t front() const { return runs_.front().begin; }
  const std::vector<Range>& runs() const { return runs_; }
  bool is_whole() const { return kept_ == count_; }

  /// Returns up to `most` of the tokens that are kept, evenly spaced and starting with the first.
  std::vector<int64_t> sample(int64_t most) const;

 private:
  std::vector<Range> runs_;
  int64_t count_ = 0;
  int64_t kept_ = 0;
};

/// The sums for a least-squares fit of tested = factor * reference. Each element counts in units of its
/// tolerance, so that a large channel counts no more than the others.
struct FactorSums {
  double products = 0;
  double reference_squares = 0;
  double tested_squares = 0;
  int64_t nonzero = 0;  ///< The number of the reference's elements that are not 0.

  FactorSums& operator+=(const FactorSums& other);

  /// Returns the cosine between the tested values and the reference, or 0 if either is all zeros.
  double likeness() const;
};

/// All that one pass over a pairing finds. Apart from `missing`, it is about the tokens that some rank holds.
struct Survey {
  explicit Survey(const Pairing& pairing);

  TokenSet missing;           ///< The real tokens that no rank holds.
  TokenSet wrong;             ///< The tokens that exceed their tolerance.
  TokenSet zeroed;            ///< The wrong tokens that are all zeros.
  TokenSet non_finite;        ///< The tokens with a NaN, or with an infinity that the reference lacks.
  TokenSet reference_nans;    ///< The tokens whose reference has a NaN.
  int64_t partly_zeroed = 0;  ///< How many tokens have several wrong values, all of which are zeros.

  int64_t held = 0;
  int64_t telling = 0;     ///< How many tokens have a reference that is not all zeros.
  int64_t clean_lead = 0;  ///< How many of those come before the first wrong token.
  int64_t nonzero_values = 0;
  bool has_nan = false;

  double max_error = 0;  ///< This is NaN if any error is.
  double max_share = 0;  ///< The largest error / tolerance.
  double norm = 0;       ///< The norm of the errors divided by the norm of the reference.
  /// Whether the tokens' sorted shares have a gap, or there are too few tokens to tell. Rounding has a long
  /// tail, but no gap in it.
  bool has_gap = false;

  std::vector<FactorSums> sums_by_rank;
  FactorSums sums;

  /// The worst token of a bin of neighbouring tokens. Its rank is -1 if no rank holds it.
  struct Bin {
    double share = -1;
    int rank = -1;
  };
  std::vector<Bin> bins;
  int64_t bin_tokens = 1;
};

}  // namespace cplab::diff

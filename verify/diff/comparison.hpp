#pragma once

#include "verify/diff/arrangement.hpp"
#include "verify/diff/noise.hpp"

namespace cplab::diff {

/// Compares one entry that both runs have.
class Comparison {
 public:
  /// `files` and `entry` must outlive this object.
  Comparison(const DumpSet& files, const Entry& entry, Arrangement arrangement, Precision precision);

  /// Returns the arrangement that was settled on, which has a token axis or a parameter's shards but not
  /// both.
  const Arrangement& arrangement() const { return arrangement_; }

  /// Returns the control run compared with the reference, at a relative tolerance of 1.
  const std::optional<Explanation>& control() const { return control_; }

  /// `run` is the precision that the whole run computed in, and `loss_noise` is as in `Evidence`.
  Judgement judge(Precision run, double loss_noise);

 private:
  /// The reference, viewed along one axis, and the typical size of each of its elements.
  struct Sized {
    Matrix values;
    Matrix sizes;
  };

  Sized reference_along(int64_t axis) const;
  Pairing pairing_of(const Sized& reference, Tolerance tolerance) const;
  Pairing token_pairing(Tolerance tolerance) const;
  void settle_arrangement();
  void find_copies();
  Explanation measure_control() const;
  std::optional<double> floor_of_vanishing_bias() const;
  Explanation sharded(Tolerance tolerance) const;
  Explanation replicated(Tolerance tolerance) const;
  void try_as_gathered(Explanation& found, Tolerance tolerance) const;

  const DumpSet* files_;
  const Entry* entry_;
  Arrangement arrangement_;
  Precision precision_;
  double floor_;  // The absolute tolerance.
  Sized reference_;
  Matrix shards_;               // The shards end to end, if it has a token axis.
  std::vector<Matrix> copies_;  // Otherwise, each whole copy,
  std::vector<int> holders_;    // and the rank that holds it, unless it was put together from several.
  std::optional<Explanation> control_;
};

}  // namespace cplab::diff

#pragma once

#include <vector>

#include "kernels/autograd.hpp"
#include "kernels/layout/heads.hpp"
#include "kernels/layout/layout.hpp"
#include "runtime/group.hpp"

namespace cplab {

/// The all-to-all of Ulysses and Evo2. Before it, a rank has all features (channels or heads) of its own
/// tokens. After it, the rank has some features of all of the group's tokens. The tokens arrive in the order
/// of the coarsened layout, which for a whole CP group is their natural order.
class Regrouping {
 public:
  /// `ranks` are the layout's ranks that make up `group`. They must all have the same coarse rank.
  Regrouping(const Layout& layout, const std::vector<int>& ranks, Group group);

  /// Regroups over all of the layout's ranks.
  Regrouping(const Layout& layout, const Group& group);

  /// Splits `count` features as evenly as possible, into one range for each member.
  std::vector<Range> even_shares(int64_t count) const;

  struct Axes {
    int64_t tokens;
    int64_t features;
  };

  /// Gives member p the features `shares[p]` of all of the group's tokens. Shares may be empty or overlap.
  /// This is differentiable.
  at::Tensor gather_tokens(const at::Tensor& local, Axes axes, const std::vector<Range>& shares) const;

  /// Reverses `gather_tokens`. Where shares overlap, their values are added. This is differentiable.
  at::Tensor gather_features(const at::Tensor& regrouped, Axes axes, const std::vector<Range>& shares) const;

 private:
  at::Tensor move_tokens(const at::Tensor& local, Axes axes, const std::vector<Range>& shares) const;
  at::Tensor move_features(const at::Tensor& regrouped, Axes axes, const std::vector<Range>& shares) const;

  Group group_;
  int64_t local_slots_;
  std::shared_ptr<std::vector<std::vector<Run>>> runs_;  ///< Each member's runs, shared with the pullbacks.
};

/// Gives every rank the whole padded pack, from each rank's shard along `dim`. This is differentiable.
at::Tensor gather_sequence(const at::Tensor& local, int64_t dim, const Layout& layout, const Group& group);

/// Returns a member's groups along `dim`. If its heads do not fall evenly into them, each group is repeated
/// once for each of its heads.
at::Tensor groups_for_heads(const at::Tensor& groups, int64_t dim, const HeadMap& map);

}  // namespace cplab

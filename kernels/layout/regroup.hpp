#pragma once

#include <vector>

#include "kernels/autograd.hpp"
#include "kernels/layout/heads.hpp"
#include "kernels/layout/layout.hpp"
#include "runtime/group.hpp"

namespace cplab {

/// The all-to-all that trades "some tokens, every feature" for "the group's tokens, some features",
/// where features are channels or heads. Tokens arrive in the order of the coarsened layout: for a whole
/// CP group, their natural order.
class Regrouping {
 public:
  /// `ranks` are the layout's ranks that make up `group`; they share a coarse rank.
  Regrouping(const Layout& layout, const std::vector<int>& ranks, Group group);

  /// Over all of the layout's ranks.
  Regrouping(const Layout& layout, const Group& group);

  /// `count` features cut as evenly as they go, one range for each member.
  std::vector<Range> even_shares(int64_t count) const;

  struct Axes {
    int64_t tokens;
    int64_t features;
  };

  /// Member p gets features `shares[p]`. Shares may be empty or overlap. Differentiable.
  at::Tensor gather_tokens(const at::Tensor& local, Axes axes, const std::vector<Range>& shares) const;

  /// The way back. Where shares overlap, their values add up. Differentiable.
  at::Tensor gather_features(const at::Tensor& regrouped, Axes axes, const std::vector<Range>& shares) const;

 private:
  at::Tensor move_tokens(const at::Tensor& local, Axes axes, const std::vector<Range>& shares) const;
  at::Tensor move_features(const at::Tensor& regrouped, Axes axes, const std::vector<Range>& shares) const;

  Group group_;
  int64_t local_slots_;
  std::shared_ptr<std::vector<std::vector<Run>>> runs_;  ///< For each member; shared with pullbacks.
};

/// The whole padded pack on every rank, from each one's shard along `dim`. Differentiable.
at::Tensor gather_sequence(const at::Tensor& local, int64_t dim, const Layout& layout, const Group& group);

/// A member's groups along `dim`, repeated for each head if its heads do not fall into them evenly.
at::Tensor groups_for_heads(const at::Tensor& groups, int64_t dim, const HeadMap& map);

}  // namespace cplab

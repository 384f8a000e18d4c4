#pragma once

#include <vector>

#include "kernels/layout/layout.hpp"
#include "runtime/group.hpp"

namespace cplab {

/// How one rank gets the `width` tokens before each of its chunks, and gives its own to others. Under
/// zigzag an early chunk hears from the rank before and a late one from the rank after. A chunk shorter
/// than `width` is passed whole, to as many chunks as reach it; nothing crosses a document's start.
struct HaloPlan {
  /// Consecutive entries of `sent_slots` or `received_columns` that travel together.
  struct Route {
    int peer;
    int64_t count;
  };

  std::vector<Range> columns;  ///< For each of the rank's chunks, its part of the halo.
  std::vector<Route> sends;
  std::vector<Route> receives;
  std::vector<int64_t> sent_slots;
  std::vector<int64_t> received_columns;

  bool empty() const { return sends.empty() && receives.empty(); }
};

HaloPlan plan_halo(const Layout& layout, int rank, int64_t width);

/// tails: [channels, sent slots] to the halo, [channels, columns].
at::Tensor fetch_halo(const at::Tensor& tails, const HaloPlan& plan, const Group& group);

/// The adjoint: the halo's gradient goes back to its senders, as [channels, sent slots].
at::Tensor return_halo(const at::Tensor& halo_grad, const HaloPlan& plan, const Group& group);

}  // namespace cplab

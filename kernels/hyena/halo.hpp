#pragma once

#include <vector>

#include "kernels/layout/layout.hpp"
#include "runtime/group.hpp"

namespace cplab {

/// How one rank gets its halo, the `width` tokens before each of its chunks, and sends its own tokens to
/// other ranks. Under zigzag, an early chunk receives from the previous rank and a late chunk from the next
/// rank. A chunk shorter than `width` is sent whole, to every chunk whose halo reaches it. No halo crosses
/// the start of a document.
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

/// Sends `tails`, which is [channels, sent slots], and returns this rank's halo, [channels, columns].
at::Tensor fetch_halo(const at::Tensor& tails, const HaloPlan& plan, const Group& group);

/// The adjoint of `fetch_halo`. It sends the halo's gradient back to the ranks that own those tokens, and
/// returns the gradient of this rank's tails, [channels, sent slots].
at::Tensor return_halo(const at::Tensor& halo_grad, const HaloPlan& plan, const Group& group);

/// Adds `terms`, float32 [channels, sent slots], to those slots of `grad`, which is [channels, slots].
void add_to_tails(const at::Tensor& grad, const HaloPlan& plan, const at::Tensor& terms);

}  // namespace cplab

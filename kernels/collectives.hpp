#pragma once

#include "kernels/autograd.hpp"
#include "runtime/group.hpp"

namespace cplab {

/// Returns every rank's `part`, stacked in rank order. In the backward pass, each part's gradient is summed
/// over the ranks.
at::Tensor gather_parts(const at::Tensor& part, const Group& group);

/// Sends `sent_rows[p]` consecutive rows to each peer p, and returns the `received_rows[p]` rows of each
/// in rank order. Gradients go back the way that the rows came.
at::Tensor exchange_rows(const at::Tensor& rows, const std::vector<int64_t>& sent_rows,
                         const std::vector<int64_t>& received_rows, const Group& group);

}  // namespace cplab

#include "verify/diff/pairing.hpp"

#include <ATen/ATen.h>

#include <limits>

#include "kernels/tensors.hpp"

namespace cplab::diff {

at::Tensor as_rows(const at::Tensor& tensor, int64_t axis) {
  return tensor.dim() == 0 ? tensor.view({1, 1}) : tensor.movedim(axis, 0).unsqueeze(-1).flatten(1);
}

at::Tensor shares_of_tolerance(const at::Tensor& values, const at::Tensor& reference,
                               const at::Tensor& tolerance) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  return (values - reference)
      .abs_()
      .div_(tolerance)
      .nan_to_num_(kInfinity, kInfinity)
      .masked_fill_(values == reference, 0);
}

std::vector<int64_t> where_true(const at::Tensor& mask) {
  const at::Tensor indices = mask.nonzero().flatten().contiguous();
  return {indices.const_data_ptr<int64_t>(), indices.const_data_ptr<int64_t>() + indices.numel()};
}

Rows::Rows(const Pairing& pairing) {
  const int64_t count = pairing.reference.size(0);
  std::vector<int64_t> rank_of_token(count, -1);
  std::vector<int64_t> slot_of_token(count, -1);
  std::vector<int64_t> held;
  std::vector<int64_t> sources;
  int64_t start = 0;
  for (int rank = 0; rank < pairing.cp(); ++rank) {
    const std::vector<int64_t>& own = pairing.placement.tokens[rank];
    for (int64_t slot = 0; slot < std::ssize(own); ++slot) {
      if (own[slot] == Placement::kPadding) continue;
      rank_of_token[own[slot]] = rank;
      slot_of_token[own[slot]] = slot;
      held.push_back(own[slot]);
      sources.push_back(pairing.is_gathered ? own[slot] : start + slot);
    }
    start += std::ssize(own);
  }
  for (const Document& document : pairing.documents) {
    for (int64_t token = document.first; token < document.first + document.tokens; ++token) {
      if (rank_of_token[token] < 0) missing.push_back(token);
    }
  }
  ranks = index_tensor(rank_of_token);
  slots = index_tensor(slot_of_token);
  values = pairing.reference.index_copy(0, index_tensor(held),
                                        pairing.tested.index_select(0, index_tensor(sources)));
  shares =
      shares_of_tolerance(values, pairing.reference, pairing.tolerance).amax(1).masked_fill_(ranks < 0, 0);
  wrong = where_true(shares > 1);
}

}  // namespace cplab::diff

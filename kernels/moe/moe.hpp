#pragma once

#include "kernels/layout/layout.hpp"
#include "kernels/tensors.hpp"
#include "runtime/group.hpp"

namespace cplab {

/// Every rank is given all the experts, and runs the block of them that its EP rank owns.
struct MoeWeights {
  at::Tensor router;  ///< [experts, hidden]
  at::Tensor up;      ///< [experts, 2 * width, hidden]: the gate, then the value.
  at::Tensor down;    ///< [experts, hidden, width]
  int64_t top_k;
};

struct MoeResult {
  at::Tensor out;      ///< [slots, hidden], zero at padding.
  at::Tensor choices;  ///< [slots, top_k]

  /// This rank's share of the sum, over documents, of tokens x experts x sum over experts of (the share of
  /// the document's assignments that the expert got) x (its mean probability). The shares are counted over
  /// the whole CP group, so the loss does not depend on how a document is cut.
  at::Tensor balancing_loss;
};

/// One expert, or a dense MLP. up: [2 * width, hidden]; down: [hidden, width].
at::Tensor swiglu(const at::Tensor& x, const at::Tensor& up, const at::Tensor& down);

/// A dropless top-k mixture of SwiGLU experts, weighted by their softmax probabilities. Tokens travel to
/// their experts over `ep`; padding is neither routed nor counted. x: [slots, hidden]. Differentiable.
MoeResult mixture_of_experts(const at::Tensor& x, const MoeWeights& weights, const Layout& layout,
                             const Group& cp, const Group& ep);

}  // namespace cplab

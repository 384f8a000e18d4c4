#pragma once

#include <span>
#include <string>
#include <vector>

#include "kernels/layout/batch.hpp"
#include "kernels/tensors.hpp"
#include "step/scenario.hpp"

namespace cplab {

struct Document {
  std::string name;
  Range ids;  ///< Each token of a step has an id: its index among all of them, in order.
  at::Tensor tokens;

  /// What the model reads in order to predict `tokens`: a start token, then all but the last of them. So
  /// every token gets a score, and a document keeps its length.
  at::Tensor inputs() const;
};

/// The samples of one step, in the order in which they are dealt.
class Dataset {
 public:
  explicit Dataset(const Scenario& scenario);

  const std::vector<Document>& documents() const { return documents_; }
  int64_t tokens() const { return documents_.back().ids.end(); }
  int64_t targets() const { return targets_; }  ///< The tokens that carry a loss: all but the prompts.

  /// The documents of these samples. Throws if the step does not have them.
  std::span<const Document> samples(Range range) const;

 private:
  std::vector<Document> documents_;
  int64_t documents_per_sample_;
  int64_t targets_ = 0;
};

/// Makes the batch [rows, slots], or [1, slots] if packed, with each document padded to a multiple of
/// `multiple`. Labels are shifted here, before any sharding. The fields are "tokens", "labels", "loss_mask",
/// "token_ids" (-1 at padding) and, if the scenario has a mask_shape, a placeholder "attention_mask".
Batch collate(std::span<const Document> documents, const Scenario& scenario, int64_t multiple);

}  // namespace cplab

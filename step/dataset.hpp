#pragma once

#include <span>
#include <string>
#include <vector>

#include "kernels/layout/batch.hpp"
#include "kernels/tensors.hpp"
#include "step/scenario.hpp"

namespace cplab {

/// One sequence of a step, without padding.
struct Document {
  std::string name;
  Range ids;  ///< A token's id is its index among all the tokens of the step.
  at::Tensor tokens;

  /// Returns what the model reads in order to predict `tokens`: a start token, and then all but the last of
  /// them. Every token therefore gets a score, and the document keeps its length.
  at::Tensor inputs() const;
};

/// The samples of one step, in the order in which they are handed to the data-parallel replicas.
class Dataset {
 public:
  explicit Dataset(const Scenario& scenario);

  const std::vector<Document>& documents() const { return documents_; }
  int64_t tokens() const { return documents_.back().ids.end(); }

  /// Returns the number of tokens that carry a loss, which is all of them but the prompts.
  int64_t targets() const { return targets_; }

  /// Returns the documents of the samples in `range`. Throws if the step has fewer samples.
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

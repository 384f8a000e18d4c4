#include "step/dataset.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "kernels/layout/shard.hpp"
#include "step/random.hpp"

namespace cplab {
namespace {

constexpr int64_t kStartToken = 0;

at::Tensor bytes_of(std::string_view text) {
  return index_tensor({text.begin(), text.end()});
}

}  // namespace

at::Tensor Document::inputs() const {
  return at::constant_pad_nd(tokens, {1, 0}, kStartToken).narrow(0, 0, ids.count);
}

Dataset::Dataset(const Scenario& scenario)
    : documents_per_sample_(scenario.packed ? std::ssize(scenario.lengths) : 1) {
  Random random(~scenario.seed);  // The tokens must not come from the same stream as the weights.
  const at::Tensor alphabet =
      scenario.model == ModelKind::evo2 ? bytes_of("ACGT") : at::arange(scenario.shape.vocabulary);
  const int64_t count = scenario.samples() * documents_per_sample_;
  for (int64_t index = 0; index < count; ++index) {
    const size_t entry = index % scenario.lengths.size();
    const Range ids{documents_.empty() ? 0 : tokens(), scenario.lengths[entry]};
    targets_ += std::max<int64_t>(ids.count - scenario.prompt, 0);
    if (scenario.records) {
      const Record& record = (*scenario.records)[entry];
      documents_.push_back({record.name, ids, bytes_of(record.sequence)});
    } else {
      documents_.push_back({fmt::format("document {}", index), ids,
                            alphabet.take(random.integers({ids.count}, alphabet.size(0)))});
    }
  }
}

std::span<const Document> Dataset::samples(Range range) const {
  TORCH_CHECK(range.end() * documents_per_sample_ <= std::ssize(documents_), "sample ", range.end() - 1,
              " is past the end of the step's data");
  return std::span(documents_)
      .subspan(range.begin * documents_per_sample_, range.count * documents_per_sample_);
}

Batch collate(std::span<const Document> documents, const Scenario& scenario, int64_t multiple) {
  std::vector<int64_t> lengths;
  Tensors inputs;
  Tensors labels;
  Tensors targets;
  for (const Document& document : documents) {
    lengths.push_back(document.ids.count);
    inputs.push_back(document.inputs());
    labels.push_back(document.tokens);
    targets.push_back(at::arange(document.ids.count) >= scenario.prompt);
  }
  Batch batch{.packing = scenario.packed ? Packing::of_documents(lengths, multiple)
                                         : Packing::of_rows(lengths, multiple),
              .packed = scenario.packed};
  const int64_t rows = scenario.packed ? 1 : std::ssize(documents);
  const auto add = [&](std::string name, const at::Tensor& values, int64_t fill) {
    batch.fields.push_back(
        {std::move(name), pad(values, 0, batch.packing, fill).view({rows, batch.packing.slots() / rows}), 1});
  };
  add("tokens", at::cat(inputs), kStartToken);
  add("labels", at::cat(labels), kStartToken);
  add("loss_mask", at::cat(targets), 0);
  add("token_ids", at::arange(documents.front().ids.begin, documents.back().ids.end()), -1);
  if (!scenario.mask_shape.empty())
    batch.fields.push_back({"attention_mask", at::ones(scenario.mask_shape, at::kLong), std::nullopt});
  return batch;
}

}  // namespace cplab

#include "step/slots.hpp"

#include "kernels/collectives.hpp"
#include "kernels/layout/shard.hpp"

namespace cplab {
namespace {

Batch collate_padded(std::span<const Document> documents, const Scenario& scenario, const Place& place) {
  return collate(documents, scenario, chunks_per_document(scenario.layout, place.cp.size()));
}

Batch shard_by_layout(const Batch& batch, const Scenario& scenario, const Place& place) {
  return shard_batch(batch, scenario.layout, place.cp.size(), place.cp.rank());
}

/// Each rank scores its own tokens, so one number a token travels rather than the logits.
at::Tensor gather_in_token_order(const Prediction& prediction) {
  const Layout& layout = prediction.plan->layout;
  const at::Tensor own =
      prediction.model->log_probs(prediction.hidden, prediction.shard->at("labels").flatten());
  return trim(unshard(gather_parts(own, prediction.place->cp).unbind(), 0, layout), 0, layout.packing());
}

}  // namespace

Slots::Slots()
    : configure([](const Scenario& scenario) { return scenario.topology; }),
      count_microbatches(
          [](const MicrobatchRegistry& registry) { return registry.calculator().microbatches(); }),
      collate(collate_padded),
      shard(shard_by_layout),
      edit_plan([](Plan& /*plan*/, const Place& /*place*/) {}),
      gather(gather_in_token_order) {}

}  // namespace cplab

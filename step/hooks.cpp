#include "step/hooks.hpp"

#include "kernels/attention/attention.hpp"
#include "kernels/collectives.hpp"
#include "kernels/layout/shard.hpp"

namespace cplab {
namespace {

std::vector<Range> deal_in_turn(int64_t count, const Scenario& scenario, const Place& place) {
  std::vector<Range> microbatches;
  for (int64_t index = 0; index < count; ++index)
    microbatches.push_back(
        {(index * place.dp.size() + place.dp.rank()) * scenario.micro_batch, scenario.micro_batch});
  return microbatches;
}

Batch collate_padded(std::span<const Document> documents, const Scenario& scenario, const Place& place) {
  return collate(documents, scenario, scenario.padding_multiple(place.cp.size()));
}

Batch shard_by_layout(const Batch& batch, const Scenario& scenario, const Place& place) {
  return shard_batch(batch, scenario.layout, place.cp.size(), place.cp.rank());
}

at::Tensor attend_by_plan(const Qkv& inputs, const Plan& plan, const Place& place,
                          const BlockKernels& kernels) {
  return attention(inputs, plan.attention, plan.layout, place.cp, kernels);
}

/// Selecting rather than multiplying by the mask keeps a NaN at padding out of the sum.
Loss sum_over_targets(const at::Tensor& log_probs, const Batch& shard, const Plan& plan,
                      const Place& /*place*/) {
  const at::Tensor loss = at::where(shard.at("loss_mask").flatten(), log_probs, 0).sum() * -plan.loss_weight;
  return {loss, loss};
}

/// Each rank scores its own tokens, so only one number for each token is gathered, and not the logits.
at::Tensor gather_in_token_order(const Prediction& prediction) {
  const Layout& layout = prediction.plan->layout;
  const at::Tensor own =
      prediction.model->log_probs(prediction.hidden, prediction.shard->at("labels").flatten());
  return trim(unshard(gather_parts(own, prediction.place->cp).unbind(), 0, layout), 0, layout.packing());
}

}  // namespace

Hooks::Hooks()
    : connect([](const Group& world) { return world; }),
      configure([](const Scenario& scenario) { return scenario.topology; }),
      count_microbatches(
          [](const MicrobatchRegistry& registry) { return registry.calculator().microbatches(); }),
      deal(deal_in_turn),
      collate(collate_padded),
      shard(shard_by_layout),
      edit_plan([](Plan& /*plan*/, const Place& /*place*/) {}),
      attend(attend_by_plan),
      convolve(whole_fir),
      enter_states(entering_states),
      loss(sum_over_targets),
      gather(gather_in_token_order) {}

}  // namespace cplab

// Faults in how the loss is normalised and masked.
#include "repro/faults/fault.hpp"

namespace cplab::faults {
namespace {

/// Makes `edit` change each rank's loss. Its two tensors are the log-probabilities and the loss mask, both
/// flat.
void edit_losses(Hooks& hooks,
                 void (*edit)(Loss&, const at::Tensor&, const at::Tensor&, const Plan&, const Place&)) {
  hooks.loss = [inner = hooks.loss, edit](const at::Tensor& log_probs, const Batch& shard, const Plan& plan,
                                          const Place& place) {
    Loss loss = inner(log_probs, shard, plan, place);
    edit(loss, log_probs, shard.at("loss_mask").flatten(), plan, place);
    return loss;
  };
}

/// Returns the weight of one rank's mean loss when all CP ranks count equally: the microbatch's targets /
/// (the step's targets x CP). The microbatch as a whole keeps its right weight, so any error is due to CP.
at::Tensor equal_share(const at::Tensor& mask, const Plan& plan, const Place& place) {
  const at::Tensor targets = mask.sum();
  place.cp.all_reduce(targets).wait();
  return targets * (plan.loss_weight / place.cp.size());
}

}  // namespace

/// The loss is multiplied by the CP size, to cancel an average of the gradients over the CP ranks. That
/// average is never taken, so every gradient is CP times too large.
void scale_loss_by_cp(Hooks& hooks) {
  edit_losses(
      hooks, [](Loss& loss, const at::Tensor& /*log_probs*/, const at::Tensor& /*mask*/, const Plan& /*plan*/,
                const Place& place) { loss.objective = loss.objective * place.cp.size(); });
}

/// Each rank divides its loss by its own number of targets (or by 1 if it has none), and the gradients are
/// averaged over the CP ranks. A target on a rank that has few of them then weighs too much. The logged loss
/// is right.
void train_on_shard_means(Hooks& hooks) {
  edit_losses(hooks, [](Loss& loss, const at::Tensor& log_probs, const at::Tensor& mask, const Plan& plan,
                        const Place& place) {
    loss.objective =
        -log_probs.masked_select(mask).sum() / mask.sum().clamp_min(1) * equal_share(mask, plan, place);
  });
}

/// The logged loss is the average of the ranks' mean losses. That is wrong when the ranks have different
/// numbers of targets, and NaN when a rank has none.
void log_shard_means(Hooks& hooks) {
  edit_losses(hooks, [](Loss& loss, const at::Tensor& log_probs, const at::Tensor& mask, const Plan& plan,
                        const Place& place) {
    loss.logged = -log_probs.masked_select(mask).mean() * equal_share(mask, plan, place);
  });
}

/// Padding is taken out of the loss by multiplying it by zero. Since 0 x NaN is NaN, one NaN at padding makes
/// the whole loss NaN.
void multiply_by_loss_mask(Hooks& hooks) {
  edit_losses(hooks, [](Loss& loss, const at::Tensor& log_probs, const at::Tensor& mask, const Plan& plan,
                        const Place& /*place*/) {
    loss.logged = loss.objective = (log_probs * mask).sum() * -plan.loss_weight;
  });
}

/// Under CP the experts' balancing loss is a sum over tokens, which should be divided by their number at the
/// end. That division is skipped, so its gradient is too large by that factor.
void leave_balancing_loss_undivided(Hooks& hooks) {
  edit_plans(hooks, [](Plan& plan, const Place& place) {
    if (place.cp.size() > 1) plan.balancing_weight = kBalancingWeight;
  });
}

}  // namespace cplab::faults

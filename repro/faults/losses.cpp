// Faults in how the loss is normalised and masked.
#include "repro/faults/fault.hpp"

namespace cplab::faults {
namespace {

/// Has `edit` change each rank's loss. It is given the log-probabilities and the mask, both flat.
void edit_losses(Hooks& hooks,
                 void (*edit)(Loss&, const at::Tensor&, const at::Tensor&, const Plan&, const Place&)) {
  hooks.loss = [inner = hooks.loss, edit](const at::Tensor& log_probs, const Batch& shard, const Plan& plan,
                                          const Place& place) {
    Loss loss = inner(log_probs, shard, plan, place);
    edit(loss, log_probs, shard.at("loss_mask").flatten(), plan, place);
    return loss;
  };
}

/// What a rank's mean weighs when all CP ranks count alike. The microbatch as a whole keeps its right weight,
/// so that what goes wrong is CP's doing.
at::Tensor equal_share(const at::Tensor& mask, const Plan& plan, const Place& place) {
  const at::Tensor targets = mask.sum();
  place.cp.all_reduce(targets).wait();
  return targets * (plan.loss_weight / place.cp.size());
}

}  // namespace

/// The loss is multiplied by the CP size, to cancel an average of gradients over CP that is not taken.
void scale_loss_by_cp(Hooks& hooks) {
  edit_losses(
      hooks, [](Loss& loss, const at::Tensor& /*log_probs*/, const at::Tensor& /*mask*/, const Plan& /*plan*/,
                const Place& place) { loss.objective = loss.objective * place.cp.size(); });
}

/// Each rank divides by its own count of targets, at least 1, and gradients are averaged. The logged loss is
/// right.
void train_on_shard_means(Hooks& hooks) {
  edit_losses(hooks, [](Loss& loss, const at::Tensor& log_probs, const at::Tensor& mask, const Plan& plan,
                        const Place& place) {
    loss.objective =
        -log_probs.masked_select(mask).sum() / mask.sum().clamp_min(1) * equal_share(mask, plan, place);
  });
}

/// The logged loss is the average of each rank's mean, and the mean of no targets is NaN.
void log_shard_means(Hooks& hooks) {
  edit_losses(hooks, [](Loss& loss, const at::Tensor& log_probs, const at::Tensor& mask, const Plan& plan,
                        const Place& place) {
    loss.logged = -log_probs.masked_select(mask).mean() * equal_share(mask, plan, place);
  });
}

/// Padding is taken out by multiplying by zero, which leaves a NaN a NaN.
void multiply_by_loss_mask(Hooks& hooks) {
  edit_losses(hooks, [](Loss& loss, const at::Tensor& log_probs, const at::Tensor& mask, const Plan& plan,
                        const Place& /*place*/) {
    loss.logged = loss.objective = (log_probs * mask).sum() * -plan.loss_weight;
  });
}

/// Under CP the experts' balancing loss is a sum over tokens, and the division by their count never comes.
void leave_balancing_loss_undivided(Hooks& hooks) {
  edit_plans(hooks, [](Plan& plan, const Place& place) {
    if (place.cp.size() > 1) plan.balancing_weight = kBalancingWeight;
  });
}

}  // namespace cplab::faults

#include "step/step.hpp"

#include "runtime/memory.hpp"
#include "runtime/trace.hpp"
#include "step/parallel_mixers.hpp"
#include "step/random.hpp"

namespace cplab {
namespace {

class Step {
 public:
  Step(const Job& job, const Slots& slots, const Rank& rank, Observation* observation)
      : job_(&job),
        slots_(&slots),
        observation_(observation),
        device_(rank.device->torch()),
        place_(slots.configure(job.scenario), rank.world),
        shape_(job.scenario.local_shape()),
        training_(job.scenario.task == Task::train),
        parameters_(copy_parameters(job.parameters,
                                    at::device(device_).dtype(scalar_type(job.scenario.dtype)), training_)),
        gradients_(training_ ? zeros_like(parameters_, at::kFloat) : NamedTensors{}) {}

  void run() {
    if (observation_ != nullptr) *observation_ = {.rank = place_.rank(), .topology = place_.topology};
    MicrobatchRegistry registry;
    registry.initialise(job_->scenario.calculator(place_.dp.size()));
    const int64_t count = slots_->count_microbatches(registry);
    const int64_t size = job_->scenario.micro_batch;
    for (int64_t index = 0; index < count; ++index) {
      run_microbatch(job_->dataset.samples({(index * place_.dp.size() + place_.dp.rank()) * size, size}));
    }
    reduce();
  }

 private:
  void run_microbatch(std::span<const Document> documents) {
    const Trace trace("microbatch");
    const Scenario& scenario = job_->scenario;
    const Batch shard =
        slots_->shard(slots_->collate(documents, scenario, place_).to(device_), scenario, place_);
    Plan plan = make_plan(scenario, place_, shard.packing, job_->dataset.tokens());
    slots_->edit_plan(plan, place_);
    const at::Tensor ids = shard.at("token_ids").flatten();
    observe_microbatch(ids, shard.packing);

    ParallelMixers mixers(plan, place_, slots_->attention);
    Model model(shape_, parameters_, mixers,
                [&](const std::string& name, const at::Tensor& x) { observe(name, x, ids); });
    const at::Tensor input = place_.first_stage() ? model.embed(shard.at("tokens").flatten())
                                                  : receive(-1, ids.size(0)).requires_grad_(training_);
    const at::Tensor hidden = model.run_layers(input, plan.layers);
    if (!place_.last_stage()) send(+1, hidden);

    const at::Tensor balancing_loss = model.balancing_loss() * plan.loss_weight;
    losses_[1] += balancing_loss.detach();
    if (!training_) {
      if (place_.last_stage()) predict({&model, hidden, &shard, &plan, &place_}, documents);
      return;
    }
    // The next stage's gradient enters as the weights of a sum.
    const at::Tensor objective = place_.last_stage() ? token_loss(model, hidden, shard, plan)
                                                     : (hidden * receive(+1, ids.size(0))).sum();
    (objective + kBalancingWeight * balancing_loss).backward();
    if (!place_.first_stage()) send(-1, input.grad());
    collect_gradients(parameters_, gradients_);
  }

  at::Tensor token_loss(const Model& model, const at::Tensor& hidden, const Batch& shard, const Plan& plan) {
    const at::Tensor log_probs = model.log_probs(hidden, shard.at("labels").flatten());
    observe("log_probs", log_probs, shard.at("token_ids").flatten());
    // Selecting rather than multiplying by the mask keeps a NaN at padding out of the sum.
    at::Tensor loss = at::where(shard.at("loss_mask").flatten(), log_probs, 0).sum() * -plan.loss_weight;
    losses_[0] += loss.detach();
    return loss;
  }

  void predict(const Prediction& prediction, std::span<const Document> documents) {
    const at::Tensor log_probs = slots_->gather(prediction);
    observe("log_probs", log_probs, at::arange(documents.front().ids.begin, documents.back().ids.end()));
    if (place_.cp.rank() == 0) losses_[0] -= log_probs.sum() * prediction.plan->loss_weight;
  }

  /// Weights are replicated, and a rank's gradient is zero for any that it did not use, so one sum serves.
  void reduce() {
    place_.all.all_reduce(losses_).wait();
    observe("loss", losses_[0]);
    if (shape_.experts > 0) observe("balancing_loss", losses_[1]);
    if (!training_) return;

    Tensors flat;
    for (const auto& entry : gradients_) flat.push_back(entry.second.flatten());
    const at::Tensor bucket = at::cat(flat);
    place_.all.all_reduce(bucket).wait();
    int64_t first = 0;
    for (const auto& [name, gradient] : gradients_) {
      observe("grad." + name, bucket.narrow(0, first, gradient.numel()).view_as(gradient));
      first += gradient.numel();
    }
  }

  void send(int direction, const at::Tensor& activations) const {
    place_.pp.exchange({{place_.pp.rank() + direction, activations.detach().contiguous()}}, {}).wait();
  }

  at::Tensor receive(int direction, int64_t slots) const {
    at::Tensor activations = at::empty({slots, shape_.hidden}, parameters_.at("embedding").options());
    place_.pp.exchange({}, {{place_.pp.rank() + direction, activations}}).wait();
    return activations;
  }

  void observe_microbatch(const at::Tensor& ids, const Packing& packing) const {
    if (observation_ == nullptr) return;
    const Unmetered unmetered;
    if (observation_->microbatches++ == 0) {
      observation_->held_slots = ids.size(0);
      observation_->batch_slots = packing.slots();
    }
    observation_->token_ids.push_back(ids.masked_select(ids >= 0).cpu());
  }

  /// Keeps a copy of `values`: with `ids`, of its rows that are real tokens.
  void observe(const std::string& name, const at::Tensor& values, const at::Tensor& ids = {}) const {
    if (observation_ == nullptr) return;
    const Unmetered unmetered;
    if (!ids.defined()) {
      observation_->fragments.push_back({name, values.detach().to(at::Device(at::kCPU), values.scalar_type(),
                                                                  /*non_blocking=*/false, /*copy=*/true)});
      return;
    }
    TORCH_CHECK(values.size(0) == ids.size(0), name, " has ", values.size(0), " rows for ", ids.size(0),
                " tokens");
    const at::Tensor real = (ids >= 0).nonzero().squeeze(1);
    observation_->fragments.push_back({name, values.detach().index_select(0, real.to(values.device())).cpu(),
                                       ids.index_select(0, real).cpu()});
  }

  const Job* job_;
  const Slots* slots_;
  Observation* observation_;
  at::Device device_;
  Place place_;
  ModelShape shape_;
  bool training_;
  NamedTensors parameters_;
  NamedTensors gradients_;
  at::Tensor losses_ = at::zeros(
      {2}, at::device(device_).dtype(at::kDouble));  // The tokens' loss, and the experts' balancing loss.
};

}  // namespace

Job::Job(const Scenario& given)
    : scenario(given),
      dataset(given),
      parameters(make_parameters(given.local_shape(), scalar_type(given.dtype), given.seed)) {}

void run_step(const Job& job, const Slots& slots, const Rank& rank, Observation* observation) {
  Step(job, slots, rank, observation).run();
}

}  // namespace cplab

#include "bench/workload.hpp"
#include "step/scenario_json.hpp"
#include "step/trial.hpp"

namespace cplab::bench {
namespace {

class ModelWorkload final : public Workload {
 public:
  explicit ModelWorkload(const Scenario& scenario) : job_(scenario) {}

  Rehearsal rehearse(const SpawnOptions& options) override {
    if (options.solo_rank) {
      Rehearsal alone{.ranks =
                          spawn(job_.scenario.topology.cp, options, [&](const Rank& rank) { step(rank); })};
      if (alone.ranks.front().status != RankStatus::ok) alone.problem = alone.ranks.front().message;
      return alone;
    }
    job_.scenario.memory_budget = options.memory_budget;
    Judge judge(job_, *options.device);
    const Trial trial = run_trial(job_, hooks_, options, judge);
    Rehearsal rehearsal{.ranks = trial.ranks, .coverage = "every tensor"};
    if (trial.judgement) rehearsal.checks = trial.judgement->checks;
    if (trial.outcome != Outcome::pass) rehearsal.problem = trial.message;
    return rehearsal;
  }

  void step(const Rank& rank) override { run_step(job_, hooks_, rank, /*observation=*/nullptr); }

 private:
  Job job_;
  Hooks hooks_;
};

}  // namespace

Scenario scenario_of(const Row& row, int64_t seed) {
  const bool packed = !row.shape.doc_lengths.empty();
  Json keys{{"model", name_of(row.shape.model)},
            {"task", name_of(row.backward() ? Task::train : Task::predict)},
            {"dtype", name_of(row.dtype)},
            {"seed", seed},
            {"cp", row.cp},
            {"layout", name_of(row.shape.layout)},
            {"mask", name_of(row.shape.mask.kind)},
            {"attention_kernel", name_of(row.shape.attention_kernel)},
            {"packed", packed},
            {"lengths", packed ? row.shape.doc_lengths : std::vector{row.seq_len}},
            {"micro_batch", row.shape.batch}};
  if (row.shape.mask.kind == MaskKind::window) keys["window"] = row.shape.mask.window;
  return parse_scenario(Field(keys, ""));
}

WorkloadMaker model_workloads(int64_t seed) {
  return [seed](const Row& row) { return std::make_unique<ModelWorkload>(scenario_of(row, seed)); };
}

}  // namespace cplab::bench

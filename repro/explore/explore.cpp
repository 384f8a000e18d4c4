#include "repro/explore/explore.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "repro/explore/draw.hpp"
#include "repro/explore/traits.hpp"
#include "repro/faults/faults.hpp"
#include "repro/shrink/shrink.hpp"
#include "repro/symptom.hpp"
#include "runtime/processes/cluster.hpp"
#include "step/scenario_json.hpp"
#include "support/progress.hpp"

namespace cplab {
namespace {

constexpr size_t kMostShrunk = 10;  // One bug can have many symptoms.

/// "seed 1 on the correct code"
std::string title_of(const Exploration& exploration) {
  const auto& [seed, draws, faults, settings, rerun] = exploration;
  return fmt::format("seed {}{} on {}{}", seed, draws.begin > 0 ? fmt::format(" from {}", draws.begin) : "",
                     faults.empty() ? "the correct code" : fmt::format("{}", fmt::join(faults, " and ")),
                     settings.empty() ? "" : fmt::format(", with {}", fmt::join(settings, " and ")));
}

class Explorer {
 public:
  Explorer(const Exploration& exploration, const CaseOptions& options, Report& report)
      : exploration_(&exploration),
        options_(&options),
        report_(&report),
        slots_(slots_with(exploration.faults)),
        progress_(exploration.draws.count, options.quiet) {}

  void try_draw(int64_t index) {
    progress_.next_of_many(fmt::format("scenario {}", index));
    const Case item = case_of(index);
    Json& draw = draws_.emplace_back(Json{{"index", index}, {"scenario", item.scenario}});
    if (const auto reason = obstacle_to(item, options_->launch)) {
      draw.update({{"outcome", "skipped"}, {"message", *reason}});
      has_finding_ |= options_->fail_on_skip;
      return;
    }
    require_room(item, options_->launch);
    const Job job(item.broken_scenario());
    Judge judge(job, *options_->launch.device);
    const Trial trial = run_trial(job, slots_, options_->launch, judge);
    draw.update({{"outcome", name_of(trial.outcome)},
                 {"message", trial.message},
                 {"share_of_tolerance", or_null(share_of_tolerance(trial))}});
    map_.add(job.scenario, trial.outcome != Outcome::pass);
    if (trial.outcome != Outcome::pass) follow_up(item, trial, draw);
  }

  void summarise() {
    report_->add({{"type", "exploration"},
                  {"name", title_of(*exploration_)},
                  {"seed", exploration_->seed},
                  {"faults", exploration_->faults},
                  {"traits", map_.counts()},
                  {"hidden_by", map_.hiding_places()},
                  {"draws", draws_}},
                 has_finding_);
  }

 private:
  Case case_of(int64_t index) const {
    Case item =
        parse_case({{"schema_version", Case::kSchemaVersion},
                    {"id", fmt::format("explore-{}-{}", exploration_->seed, index)},
                    {"title", fmt::format("Scenario {} of seed {}, shrunk", index, exploration_->seed)},
                    {"scenario", briefly(draw_scenario(exploration_->seed, index, exploration_->settings))},
                    {"faults", exploration_->faults},
                    {"expect", {{"outcome", "pass"}}}});
    item.rerun = exploration_->rerun(index);
    return item;
  }

  void follow_up(const Case& item, const Trial& trial, Json& draw) {
    has_finding_ |= item.faults.empty();
    draw["where"] = trial.location.value().text;
    const Symptom symptom = symptom_of(trial, item.broken_scenario());
    if (symptoms_.size() == kMostShrunk || std::ranges::count(symptoms_, symptom) > 0) return;
    symptoms_.push_back(symptom);
    draw["case"] = item.id;
    report_case(
        shrink(item, trial, options_->launch, [&](const std::string& stage) { progress_.stage(stage); }),
        *options_, progress_, *report_);
  }

  const Exploration* exploration_;
  const CaseOptions* options_;
  Report* report_;
  Slots slots_;
  Progress progress_;
  TraitMap map_;
  Json draws_ = Json::array();
  std::vector<Symptom> symptoms_;
  bool has_finding_ = false;
};

}  // namespace

void explore(const Exploration& exploration, const CaseOptions& options, Report& report) {
  if (options.launch.cluster != nullptr) {
    options.launch.cluster->meet(fmt::format("exploring {} scenarios from {} of seed {}, with {} and {}",
                                             exploration.draws.count, exploration.draws.begin,
                                             exploration.seed, exploration.faults, exploration.settings));
  }
  Explorer explorer(exploration, options, report);
  for (int64_t index = exploration.draws.begin; index < exploration.draws.end(); ++index)
    explorer.try_draw(index);
  explorer.summarise();
}

}  // namespace cplab

#include "bench/paired.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "bench/worker_process.hpp"
#include "reports/compare/judge.hpp"
#include "support/progress.hpp"
#include "support/statistics.hpp"

namespace cplab::bench {
namespace {

constexpr int kFirstPairs = 8;
constexpr int kRetests = 4;  // Each in two fresh processes.
constexpr int kPairsInRetest = 5;
constexpr double kSampleSeconds = 0.02;

/// One row's results and samples from the two builds. Index 0 is the old build.
struct PairedRow {
  std::string name;
  std::array<Json, 2> results;
  std::array<std::vector<double>, 2> samples;

  bool both_run() const { return results[0].at("status") == "ok" && results[1].at("status") == "ok"; }

  double ratio() const { return median_ratio(samples[1], samples[0]); }
};

class Builds {
 public:
  explicit Builds(const Pairing& pairing)
      : sides_{{{pairing.old_program, pairing.arguments, pairing.timeout_seconds},
                {pairing.new_program, pairing.arguments, pairing.timeout_seconds}}},
        greetings_{sides_[0].greeting(), sides_[1].greeting()} {
    // A build that does not name a state of the caches always leaves them warm, so the other must do the
    // same.
    for (size_t side = 0; side < 2; ++side) {
      Json& environment = greetings_.at(side).at("environment");
      if (!environment.contains("cache") || greetings_.at(1 - side).at("environment").contains("cache"))
        continue;
      sides_.at(side).send({{"cache", "warm"}});
      environment["cache"] = "warm";
    }
  }

  const Json& greeting(size_t side) const { return greetings_.at(side); }

  /// Sets a row up, checks it and returns its result.
  Json open(size_t side, const std::string& name) { return ask(side, {{"open", name}}).at("result"); }

  void take_pairs(PairedRow& paired, int pairs) {
    for (size_t side = 0; side < 2; ++side) paired.results.at(side) = open(side, paired.name);
    if (!paired.both_run()) return;
    const auto steps =
        std::llround(std::ceil(kSampleSeconds / paired.results[0].at("seconds").get<double>()));
    for (int pair = 0; pair < pairs; ++pair) {
      // Each side goes first in every other pair, so that neither gains by its place.
      const size_t first = paired.samples[0].size() % 2;
      for (const size_t side : {first, 1 - first}) {
        const Json answer = ask(side, {{"sample", steps}});
        if (answer.contains("result")) {
          paired.results.at(side) = answer["result"];
          return;
        }
        paired.samples.at(side).push_back(answer.at("seconds"));
      }
    }
  }

 private:
  Json ask(size_t side, const Json& order) {
    sides_.at(side).send(order);
    return sides_.at(side).receive();
  }

  std::array<WorkerProcess, 2> sides_;
  std::array<Json, 2> greetings_;
};

compare::Comparisons conclude(const PairedRow& paired, const compare::Judge& judge,
                              const compare::Gate& gate) {
  compare::Comparisons found = judge.results(paired.results[0], paired.results[1]);
  if (!paired.both_run()) return found;
  found.push_back({paired.name, "time", median(paired.samples[0]), median(paired.samples[1]), paired.ratio(),
                   compare::verdict_by(paired.ratio(), gate.paired_time()),
                   "from " + counted(std::ssize(paired.samples[0]), "pair")});
  // The builds may differ in much, such as their vector instructions, but a wall-clock time cannot be
  // compared with a compute time.
  if (paired.results[0].at("timing") != paired.results[1].at("timing"))
    compare::doubt(found.back(), "different clocks");
  return found;
}

}  // namespace

void compare_paired(const Pairing& pairing, const compare::Gate& gate, Report& report) {
  std::optional<Builds> builds(std::in_place, pairing);
  const std::array greetings{builds->greeting(0), builds->greeting(1)};
  const auto old_names = greetings[0].at("rows").get<std::set<std::string>>();
  const auto new_names = greetings[1].at("rows").get<std::set<std::string>>();
  compare::require_overlap(
      std::ranges::any_of(new_names, [&](auto& name) { return old_names.contains(name); }));
  const compare::Judge judge(gate, greetings[0].at("environment"), greetings[1].at("environment"));
  const auto add = [&](const compare::Comparisons& found) {
    compare::record(found, gate, report);
    report.checkpoint();
  };
  report.describe(
      {{"comparison", compare::describe(gate, /*paired=*/true, pairing.old_program, pairing.new_program)}});
  add(judge.conditions());
  for (const std::string& name : old_names) {
    if (!new_names.contains(name)) add({compare::vanished(builds->open(0, name))});
  }

  const double suspicious = (1 + gate.paired_time()) / 2;  // Halfway to the threshold.
  std::vector<PairedRow> suspects;
  Progress progress(std::ssize(new_names) + 1, pairing.quiet);
  for (const Json& name : greetings[1].at("rows")) {
    progress.next(name);
    if (!old_names.contains(name)) {
      add({compare::appeared(builds->open(1, name))});
      continue;
    }
    PairedRow paired{.name = name};
    builds->take_pairs(paired, kFirstPairs);
    if (paired.both_run() && (paired.ratio() > suspicious || paired.ratio() < 1 / gate.paired_time())) {
      suspects.push_back({.name = name, .results = paired.results});
    } else {
      add(conclude(paired, judge, gate));
    }
  }

  progress.next("a second look at " + counted(std::ssize(suspects), "row"));
  for (int retest = 0; retest < kRetests && !suspects.empty(); ++retest) {
    builds.emplace(pairing);
    for (PairedRow& paired : suspects) {
      progress.stage(paired.name);
      if (paired.both_run()) builds->take_pairs(paired, kPairsInRetest);
    }
  }
  for (const PairedRow& paired : suspects) add(conclude(paired, judge, gate));
}

}  // namespace cplab::bench

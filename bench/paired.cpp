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

/// What is known of one row, old side first.
struct Duel {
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
                {pairing.new_program, pairing.arguments, pairing.timeout_seconds}}} {}

  const Json& greeting(size_t side) { return sides_.at(side).greeting(); }

  /// Sets a row up, checks it and returns its result.
  Json open(size_t side, const std::string& name) { return ask(side, {{"open", name}}).at("result"); }

  void take_pairs(Duel& duel, int pairs) {
    for (size_t side = 0; side < 2; ++side) duel.results.at(side) = open(side, duel.name);
    if (!duel.both_run()) return;
    const auto steps = std::llround(std::ceil(kSampleSeconds / duel.results[0].at("seconds").get<double>()));
    for (int pair = 0; pair < pairs; ++pair) {
      // Each side goes first in every other pair, so that neither gains by its place.
      const size_t first = duel.samples[0].size() % 2;
      for (const size_t side : {first, 1 - first}) {
        const Json answer = ask(side, {{"sample", steps}});
        if (answer.contains("result")) {
          duel.results.at(side) = answer["result"];
          return;
        }
        duel.samples.at(side).push_back(answer.at("seconds"));
      }
    }
  }

 private:
  Json ask(size_t side, const Json& order) {
    sides_.at(side).send(order);
    return sides_.at(side).receive();
  }

  std::array<WorkerProcess, 2> sides_;
};

compare::Comparisons conclude(const Duel& duel, const compare::Judge& judge, const compare::Gate& gate) {
  compare::Comparisons found = judge.results(duel.results[0], duel.results[1]);
  if (!duel.both_run()) return found;
  found.push_back({duel.name, "time", median(duel.samples[0]), median(duel.samples[1]), duel.ratio(),
                   compare::verdict_by(duel.ratio(), gate.paired_time()),
                   "from " + counted(std::ssize(duel.samples[0]), "pair")});
  // Builds that differ in their vector instructions are what pairs are for, but two clocks cannot be
  // compared.
  if (duel.results[0].at("timing") != duel.results[1].at("timing"))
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
  std::vector<Duel> suspects;
  Progress progress(std::ssize(new_names) + 1, pairing.quiet);
  for (const Json& name : greetings[1].at("rows")) {
    progress.next(name);
    if (!old_names.contains(name)) {
      add({compare::appeared(builds->open(1, name))});
      continue;
    }
    Duel duel{.name = name};
    builds->take_pairs(duel, kFirstPairs);
    if (duel.both_run() && (duel.ratio() > suspicious || duel.ratio() < 1 / gate.paired_time())) {
      suspects.push_back({.name = name, .results = duel.results});
    } else {
      add(conclude(duel, judge, gate));
    }
  }

  progress.next("a second look at " + counted(std::ssize(suspects), "row"));
  for (int retest = 0; retest < kRetests && !suspects.empty(); ++retest) {
    builds.emplace(pairing);
    for (Duel& duel : suspects) {
      progress.stage(duel.name);
      if (duel.both_run()) builds->take_pairs(duel, kPairsInRetest);
    }
  }
  for (const Duel& duel : suspects) add(conclude(duel, judge, gate));
}

}  // namespace cplab::bench

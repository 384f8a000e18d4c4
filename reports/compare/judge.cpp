#include "reports/compare/judge.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "reports/pool.hpp"
#include "reports/results.hpp"
#include "support/error.hpp"

namespace cplab::compare {
namespace {

/// Below this share of its tolerance, an error that doubles is still only rounding.
constexpr double kNegligibleError = 0.01;

const char* state_key(const Json& result) {
  return result.at("type") == "bench" ? "status" : "verdict";
}

/// A mismatch that may be rounding is told from one that is not, so that a change between the two shows.
std::string compared_state(const Json& result) {
  return result.value("may_be_rounding", false) ? "rounding?"
                                                : result.at(state_key(result)).get<std::string>();
}

/// Ranks a status or a verdict. A higher number is worse.
int64_t badness(const std::string& state) {
  const Names order{"ok",      "reproduced",  "pass",           "match",     "refused",    "unsupported",
                    "skipped", "over_budget", "not_reproduced", "failed",    "fix_failed", "garbled",
                    "crash",   "hang",        "wrong",          "rounding?", "mismatch"};
  return std::ranges::find(order, state) - order.begin();
}

std::string why_of(const Json& result) {
  if (result.contains("reason")) return text_of(result, "reason");
  const std::string verdict = text_of(result, "verdict");
  if (result.at("type") == "trial" && verdict != "pass") return text_of(result, "message");
  if (verdict == "mismatch") return text_of(result, "message");
  if (verdict != "fix_failed" && verdict != "not_reproduced") return "";
  const char* run = verdict == "fix_failed" ? "fixed" : "broken";
  return fmt::format("{}: {}", run, text_of(result.value(run, Json()), "message"));
}

Comparison states(const Json& before, const Json& after) {
  Comparison comparison{name_of_result(after), state_key(after), compared_state(before),
                        compared_state(after)};
  const int64_t change = badness(comparison.after) - badness(comparison.before);
  if (change != 0) comparison.verdict = change > 0 ? Verdict::worse : Verdict::better;
  comparison.note = why_of(after);
  // A failure that --known accepts does not fail the comparison.
  if (after.value("known", false) && change > 0) doubt(comparison, "known: " + comparison.note);
  return comparison;
}

Comparison amounts(const std::string& name, const char* metric, const Json& before, const Json& after,
                   double limit) {
  Comparison comparison{name, metric, before, after};
  if (before != 0) comparison.ratio = after.get<double>() / before.get<double>();
  if (before == after) comparison.ratio = 1;
  comparison.verdict = comparison.ratio ? verdict_by(*comparison.ratio, limit) : Verdict::worse;
  return comparison;
}

/// Each side gives the tensor that uses most of its tolerance. If those differ, so may their scales, and only
/// the shares can be compared.
Comparison errors(const std::string& name, const Json& before, const Json& after, double limit) {
  const auto share = [](const Json& run) {
    const double tolerance = number_of(run, "tolerance").value_or(0);
    return tolerance > 0 ? run.at("max_error").get<double>() / tolerance : 1;
  };
  Comparison comparison = amounts(name, "error", before.at("max_error"), after.at("max_error"), limit);
  if (text_of(before, "tensor") != text_of(after, "tensor") && share(before) > 0) {
    comparison.ratio = share(after) / share(before);
    comparison.verdict = verdict_by(*comparison.ratio, limit);
    comparison.note =
        fmt::format("the worst tensor is now {} and was {}, so each error is divided by its tolerance",
                    text_of(after, "tensor"), text_of(before, "tensor"));
  }
  if (std::max(share(before), share(after)) < kNegligibleError) comparison.verdict = Verdict::same;
  return comparison;
}

/// Compares a dumped tensor's errors in norm, which varies less from one run to the next than the largest
/// error.
Comparison norms(const Json& before, const Json& after, double limit) {
  constexpr double kSteadyElements = 256;
  Comparison comparison =
      amounts(name_of_result(after), "error", before.at("relative_norm"), after.at("relative_norm"), limit);
  if (std::max(number_of(before, "share_of_tolerance").value_or(1),
               number_of(after, "share_of_tolerance").value_or(1)) < kNegligibleError)
    comparison.verdict = Verdict::same;
  double elements = 1;
  for (const Json& size : after.at("shape")) elements *= size.get<double>();
  if (before.at("shape") != after.at("shape") || before.at("precision") != after.at("precision"))
    doubt(comparison, "the tensor's shape or precision differs");
  if (after.at("verdict") == "match" && (elements < kSteadyElements || !comparison.ratio))
    doubt(comparison, comparison.ratio ? "the rounding error of so few values varies by chance"
                                       : "it was exact, and still matches");
  return comparison;
}

Comparison one_sided(const Json& result, Verdict verdict) {
  Comparison comparison{.name = name_of_result(result), .metric = state_key(result), .verdict = verdict};
  (verdict == Verdict::missing ? comparison.before : comparison.after) = compared_state(result);
  return comparison;
}

}  // namespace

Judge::Judge(const Gate& gate, const Json& old_environment, const Json& new_environment)
    : gate_(gate), differences_(differences(old_environment, new_environment)) {}

bool Judge::differs_in(Difference::Kind kind) const {
  return std::ranges::count(differences_, kind, &Difference::kind) > 0;
}

Comparisons Judge::conditions() const {
  Comparisons found;
  for (const auto& [kind, what, before, after] : differences_) {
    const bool in_machine = kind == Difference::Kind::hardware || kind == Difference::Kind::setup;
    Comparison& one =
        found.emplace_back(Comparison{what, in_machine ? "hardware" : "environment", before, after});
    one.verdict = Verdict::noisy;
    if (in_machine)
      one.note = "the hardware or set-up differs, so stored times and errors cannot fail the comparison";
    if (kind == Difference::Kind::seed) one.note = "the inputs differ, so errors cannot fail the comparison";
    if (kind == Difference::Kind::cache) {
      one.note = fmt::format(
          "times are not compared; measure with bench --cache {}, or take a new baseline, to compare like "
          "with like",
          before);
    }
  }
  return found;
}

bool Judge::machines_differ() const {
  return differs_in(Difference::Kind::hardware) || differs_in(Difference::Kind::setup);
}

void Judge::add_numbers(Comparisons& found, const std::string& name, const Json& before,
                        const Json& after) const {
  const auto both_have = [&](const char* key) { return number_of(before, key) && number_of(after, key); };
  // Some kernels pick their method by a trial, which can go either way in one build.
  const std::string method = text_of(after, "method");
  const bool other_method =
      method != text_of(before, "method") || method.find(kMethodSeparator) != std::string::npos;
  constexpr const char* kOtherMethod = "the kernel's trial chose another method";

  if (both_have("peak_bytes")) {
    found.push_back(amounts(name, "memory", before.at("peak_bytes"), after.at("peak_bytes"), gate_.memory));
    if (other_method) doubt(found.back(), kOtherMethod);
  }
  if (both_have("sent_bytes"))
    found.push_back(amounts(name, "traffic", before.at("sent_bytes"), after.at("sent_bytes"), gate_.traffic));
  if (!both_have("max_error")) return;
  found.push_back(errors(name, before, after, gate_.error));
  if (other_method) doubt(found.back(), kOtherMethod);
  if (machines_differ()) doubt(found.back(), "the hardware or set-up differs");
  if (differs_in(Difference::Kind::seed)) doubt(found.back(), "the seeds differ");
}

Comparisons Judge::results(const Json& before, const Json& after) const {
  Comparisons found{states(before, after)};
  const std::string name = name_of_result(after);
  const auto both = [&](const char* pointer, const char* value) {
    const Json::json_pointer place(pointer);
    return before.value(place, "") == value && after.value(place, "") == value;
  };
  if (both("/status", "ok") || both("/verdict", "pass")) add_numbers(found, name, before, after);
  if (found.front().verdict == Verdict::same && number_of(before, "relative_norm") &&
      number_of(after, "relative_norm")) {
    found.push_back(norms(before, after, gate_.error));
    if (machines_differ()) doubt(found.back(), "the hardware or set-up differs");
  }
  if (both("/fixed/outcome", "pass") && before.at("scenario") == after.at("scenario")) {
    const auto with_traffic = [](Json run) {
      int64_t most = 0;
      for (const Json& rank : run.at("ranks")) most = std::max(most, rank.at("sent_bytes").get<int64_t>());
      run["sent_bytes"] = most;
      return run;
    };
    add_numbers(found, name, with_traffic(before.at("fixed")), with_traffic(after.at("fixed")));
  }
  return found;
}

Comparison vanished(const Json& result) {
  return one_sided(result, Verdict::missing);
}

Comparison appeared(const Json& result) {
  Comparison comparison = one_sided(result, Verdict::added);
  if (result.at("type") == "trial" ? is_new_failure(result)
                                   : badness(comparison.after) >= badness("not_reproduced")) {
    comparison.verdict = Verdict::worse;
    comparison.note = "new, and failing: " + why_of(result);
  }
  return comparison;
}

void require_overlap(bool overlaps) {
  if (overlaps) return;
  throw InputError("the two sides have no row or case in common.",
                   "Compare runs of the same sweep, cases, subject or dumped tensors.");
}

Json describe(const Gate& gate, bool paired, const std::string& old_source, const std::string& new_source) {
  Json limits{{"time", paired ? gate.paired_time() : gate.stored_time()},
              {"memory", gate.memory},
              {"traffic", gate.traffic},
              {"error", gate.error}};
  if (!paired) limits.update({{"all_rows", gate.all_rows}, {"noise", gate.noise}});
  return {{"method", paired ? "paired" : "stored"},
          {"old", old_source},
          {"new", new_source},
          {"thresholds", limits},
          {"fails_on_missing", gate.fails_on_missing}};
}

}  // namespace cplab::compare

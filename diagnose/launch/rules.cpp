#include "diagnose/launch/rules.hpp"

#include <fmt/format.h>

namespace cplab::preflight {
namespace {

bool reading(const Launch& launch, Findings& findings) {
  const Settings& settings = launch.settings();
  for (const std::string& remark : settings.remarks)
    findings.push_back({Severity::warning, remark,
                        "Check that the settings that cplab has read are the ones that you meant."});
  for (const std::string& variable : settings.hiding) {
    findings.push_back(
        {.severity = Severity::warning,
         .message = fmt::format("${} has no value here, and may add or change any flag.", variable),
         .remedy = fmt::format("Give it with --var {}=VALUE.", variable),
         .was_checked = false});
  }
  if (settings.hiding.empty() && !launch.is_complete()) {
    findings.push_back(
        {.severity = Severity::warning,
         .message = "The job's own configuration was not read. Features that the launch does not name, "
                    "such as packing, FP8 and experts, are taken to be off.",
         .remedy = "Give it with --config, or name the framework with --framework.",
         .was_checked = false});
  }
  return false;
}

bool values(const Launch& launch, Findings& findings) {
  for (const Key key : {Key::cp, Key::tp, Key::pp, Key::ep, Key::ulysses, Key::seq_length, Key::micro_batch,
                        Key::global_batch}) {
    const Value* value = launch.settings().find(key);
    if (!launch.has(key) || !value->word.unresolved.empty() || value->number() > 0) continue;
    // Megatron-Bridge turns packing off with a size of -1.
    if (key == Key::seq_length && value->number() == -1) continue;
    findings.push_back(
        {Severity::error,
         fmt::format("{} is {}, which is not a valid size.", value->spelling, quote(value->word.text)),
         "Give it a whole number from 1 up, in plain digits."});
  }
  return false;
}

}  // namespace

void Verdict::apply(const Rule& rule, const Launch& launch) {
  Findings own;
  try {
    if (rule.apply(launch, own) && own.empty()) passed.emplace_back(rule.name);
  } catch (const Unknown& unknown) {
    own.push_back({.severity = Severity::warning,
                   .message = fmt::format("Not checked, since {}.", unknown.reason),
                   .remedy = unknown.remedy,
                   .was_checked = false});
  }
  for (Finding& finding : own) {
    if (finding.rule.empty()) finding.rule = rule.name;
    findings.push_back(std::move(finding));
  }
}

Verdict judge_launch(const Launch& launch) {
  Verdict verdict;
  for (const std::vector<Rule>& rules :
       {{{"reading", reading}, {"values", values}}, size_rules(), model_rules(), known_combinations()}) {
    for (const Rule& rule : rules) verdict.apply(rule, launch);
  }
  return verdict;
}

}  // namespace cplab::preflight

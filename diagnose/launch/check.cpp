#include "diagnose/launch/check.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "diagnose/launch/data.hpp"
#include "diagnose/launch/tiny_step.hpp"
#include "repro/catalogue.hpp"
#include "support/error.hpp"

namespace cplab {
namespace {

using namespace preflight;

Json describe(const Launch& launch) {
  const Settings& settings = launch.settings();
  Json values = Json::array();
  for (const auto& [key, value] : settings.values) {
    values.push_back(
        {{"setting", name_of(key)},
         {"value", value.word.text},
         {"resolved", value.word.unresolved.empty()},
         {"written", value.spelling},
         {"file", value.source.empty() ? Json() : Json(value.source)},
         {"line", value.source.empty() || value.word.line == 0 ? Json() : Json(value.word.line)}});
  }
  const auto if_known = [&](int64_t (Launch::*size)() const) {
    try {
      return Json((launch.*size)());
    } catch (const Unknown&) {
      return Json();
    }
  };
  return {{"framework", name_of(settings.framework)},
          {"settings", values},
          {"world_size", if_known(&Launch::world)},
          {"dp", if_known(&Launch::dp)},
          {"length_multiple", if_known(&Launch::length_multiple)},
          {"unresolved", settings.unresolved},
          {"defaults", settings.defaults}};
}

Json describe(const std::string& path, const DataSummary& data) {
  return {{"file", path},
          {"records", data.records},
          {"tokens", data.tokens},
          {"shortest", data.shortest},
          {"longest", data.longest},
          {"multiple", or_null(data.multiple)},
          {"breaking", data.multiple ? Json(data.breaking) : Json()},
          {"padding", data.multiple ? Json(data.padding) : Json()}};
}

Json result_of(const Finding& finding, const std::vector<Case>& cases) {
  Json result{{"type", "finding"},
              {"rule", finding.rule},
              {"severity", name_of(finding.severity)},
              {"checked", finding.was_checked},
              {"message", finding.message},
              {"remedy", finding.remedy}};
  if (const auto& record = finding.record) {
    result.update({{"record", record->name.empty() ? std::to_string(record->number) : record->name},
                   {"record_number", record->number},
                   {"length", record->length},
                   {"padded_length", record->padded}});
  }
  if (const auto item = std::ranges::find(cases, finding.case_id, &Case::id); item != cases.end()) {
    result.update({{"case", item->id},
                   {"affected", item->notes.at("remedy").at("affected")},
                   {"fixed_in", item->notes.at("remedy").at("fixed_in")},
                   {"source", item->notes.at("source")}});
  }
  return result;
}

}  // namespace

void check_launch(const CheckRequest& request, Report& report) {
  const Launch launch(request.settings);
  Json summary = describe(launch);
  Verdict verdict = judge_launch(launch);
  std::optional<DataSummary> data;
  if (request.data) {
    data = reading(*request.data,
                   [&] { return judge_data(*request.data, launch, request.most_records, verdict); });
    summary["data"] = describe(*request.data, *data);
  }
  if (!request.data && launch.is(Framework::evo2)) {
    const auto needs_data = [](const Launch& job, Findings& /*findings*/) {
      if (job.length_multiple() == 1) return false;
      throw Unknown(fmt::format("every record needs a multiple of {} tokens, but no records were given",
                                job.length_multiple()),
                    "Give the FASTA file with --data.");
    };
    verdict.apply({"record-length", needs_data}, launch);
  }
  if (request.run) {
    const auto run = [&](const Launch& job, Findings& findings) {
      summary["runs"] = run_tiny_step(job, data, request.run, findings);
      return true;
    };
    verdict.apply({"run", run}, launch);
  }
  summary["passed"] = verdict.passed;
  report.annotate("launch", summary);
  if (request.is_strict) report.describe({{"strict", true}});

  std::ranges::stable_sort(verdict.findings, {},
                           [](const Finding& one) { return std::pair(one.severity, !one.was_checked); });
  const std::vector<Case> cases = built_in_cases();
  for (const Finding& finding : verdict.findings)
    report.add(result_of(finding, cases), request.is_strict || finding.severity == Severity::error);
}

}  // namespace cplab

#include "reports/junit_tests.hpp"

#include <fmt/format.h>

#include "reports/sections/sections.hpp"

namespace cplab::junit {
namespace {

std::string lines_of(const std::vector<Fact>& facts) {
  std::string text;
  for (const Fact& fact : facts) text += fmt::format("{}: {}\n", fact.label, fact.text);
  return text;
}

/// In each of these functions, `lenient` is the outcome of a result that neither passed nor failed.
Test case_test(const Json& item, Outcome lenient) {
  const std::string verdict = text_of(item, "verdict");
  Test test{.classname = "cplab.cases", .name = text_of(item, "id"), .message = verdict};
  if (verdict != "reproduced") test.outcome = verdict == "skipped" ? lenient : Outcome::failed;
  if (verdict.empty()) test = {test.classname, test.name, Outcome::skipped, "only listed"};
  if (verdict == "skipped") test.message += ": " + text_of(item, "reason");
  test.details = lines_of(case_facts(item));
  if (!text_of(item, "source").empty()) test.details += fmt::format("Source: {}\n", text_of(item, "source"));
  test.details += "Rerun: " + rerun_of(item);
  for (const char* run : {"broken", "fixed"})
    test.seconds += number_of(item.value(run, Json()), "seconds").value_or(0);
  return test;
}

/// An exploration with --fault is expected to find failures, so they do not fail its test.
Test exploration_test(const Json& exploration, Outcome lenient) {
  const DrawCounts counts = count_draws(exploration);
  Test test{.classname = "cplab.explore", .name = text_of(exploration, "name")};
  test.message =
      fmt::format("{} of {} failed, and {} were skipped", counts.failed, counts.tried, counts.skipped);
  if (counts.tried == 0 || (counts.skipped > 0 && lenient == Outcome::failed)) test.outcome = lenient;
  if (counts.failed > 0 && exploration.at("faults").empty()) test.outcome = Outcome::failed;
  return test;
}

Test finding_test(const Json& finding, Outcome lenient) {
  const std::string record =
      finding.contains("record") ? ", record " + plain(finding.at("record_number")) : "";
  return {.classname = "cplab.check",
          .name = text_of(finding, "rule") + record,
          .outcome = finding.at("severity") == "error" ? Outcome::failed : lenient,
          .message = text_of(finding, "message"),
          .details = text_of(finding, "message") + "\n" + text_of(finding, "remedy")};
}

/// A known failure counts as skipped rather than passed, so that CI still shows it.
Test trial_test(const Json& trial, Outcome lenient) {
  const std::string verdict = text_of(trial, "verdict");
  Test test{.classname = "cplab.verify",
            .name = text_of(trial, "name"),
            .message = verdict + ": " + text_of(trial, "message")};
  for (const Json& cause : trial.value("explanation", Json::array()))
    test.message += " [" + plain(cause) + "]";
  test.seconds = number_of(trial, "seconds").value_or(0);
  if (verdict == "unsupported" || verdict == "skipped") test.outcome = lenient;
  if (trial.at("failed") == true) test.outcome = is_new_failure(trial) ? Outcome::failed : Outcome::skipped;
  if (trial.at("known") == true) test.message = "known " + test.message;
  test.details = lines_of(trial_facts(trial));
  return test;
}

Test difference_test(const Json& difference, Outcome mismatch) {
  return {.classname = "cplab.diff",
          .name = text_of(difference, "tensor"),
          .outcome = difference.at("verdict") == "match" ? Outcome::passed : mismatch,
          .message = text_of(difference, "diagnosis") + ": " + text_of(difference, "message")};
}

Test row_test(const Json& row, Outcome lenient) {
  const std::string status = text_of(row, "status");
  Test test{.classname = "cplab.bench." + text_of(row, "op"), .name = text_of(row, "name")};
  test.seconds = number_of(row, "seconds").value_or(0);
  if (status == "ok") {
    test.output = bench_figures(row) + (is_disturbed(row) ? fmt::format("\n{}", kDisturbedNote) : "");
    return test;
  }
  test.outcome = status == "over_budget" ? Outcome::skipped : Outcome::failed;
  if (status == "skipped") test.outcome = lenient;
  test.message = status + ": " + text_of(row, "reason");
  return test;
}

Test comparison_test(const Json& one, Outcome missing) {
  const std::string verdict = text_of(one, "verdict");
  Test test{.classname = "cplab.compare." + text_of(one, "metric"), .name = text_of(one, "name")};
  if (verdict == "worse") test.outcome = Outcome::failed;
  if (verdict == "missing") test.outcome = missing;
  if (verdict == "noisy") test.outcome = Outcome::skipped;
  test.message = describe_change(one);
  if (one.contains("disturbed")) test.output = "Disturbed side: " + text_of(one, "disturbed");
  return test;
}

/// Returns `failed` if the flag at `pointer` in the report's environment is set, and otherwise `skipped`.
Outcome failed_under(const Json& report, const char* pointer) {
  return report.at("environment").value(Json::json_pointer(pointer), false) ? Outcome::failed
                                                                            : Outcome::skipped;
}

Suite make_suite(const char* name, const Results& results, Test (*make)(const Json&, Outcome),
                 Outcome lenient) {
  Suite suite{name};
  for (const Json* result : results) suite.tests.push_back(make(*result, lenient));
  return suite;
}

}  // namespace

Suite case_suite(const Results& cases, const Json& report) {
  return make_suite("cases", cases, case_test, failed_under(report, "/fail_on_skip"));
}

Suite exploration_suite(const Results& explorations, const Json& report) {
  return make_suite("explore", explorations, exploration_test, failed_under(report, "/fail_on_skip"));
}

Suite finding_suite(const Results& findings, const Json& report) {
  Suite suite = make_suite("check", findings, finding_test, failed_under(report, "/strict"));
  for (const Json& rule : report.value("/launch/passed"_json_pointer, Json::array()))
    suite.tests.push_back({"cplab.check", plain(rule)});
  return suite;
}

Suite trial_suite(const Results& trials, const Json& report) {
  return make_suite("verify", trials, trial_test, failed_under(report, "/fail_on_skip"));
}

Suite difference_suite(const Results& tensors, const Json& /*report*/) {
  return make_suite("diff", tensors, difference_test, Outcome::failed);
}

Suite bench_suite(const Results& rows, const Json& report) {
  return make_suite("bench", rows, row_test, failed_under(report, "/fail_on_skip"));
}

Suite comparison_suite(const Results& comparisons, const Json& report) {
  return make_suite("compare", comparisons, comparison_test,
                    failed_under(report, "/comparison/fails_on_missing"));
}

}  // namespace cplab::junit

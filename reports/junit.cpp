#include <fmt/format.h>

#include <algorithm>

#include "reports/formats.hpp"
#include "reports/markup.hpp"
#include "reports/sections/sections.hpp"

namespace cplab {
namespace {

enum class Outcome { passed, skipped, failed, error };

struct Test {
  std::string classname;
  std::string name;
  Outcome outcome = Outcome::passed;
  std::string message;
  std::string details;
  double seconds = 0;
};

/// `lenient` is what a skip counts as.
Test case_test(const Json& item, Outcome lenient) {
  const std::string verdict = text_of(item, "verdict");
  Test test{.classname = "cplab.cases", .name = text_of(item, "id"), .message = verdict};
  if (verdict != "reproduced") test.outcome = verdict == "skipped" ? lenient : Outcome::failed;
  if (verdict.empty()) test = {test.classname, test.name, Outcome::skipped, "only listed"};
  if (verdict == "skipped") test.message += ": " + text_of(item, "reason");
  for (const auto& [label, text, is_command] : case_facts(item))
    test.details += fmt::format("{}: {}\n", label, text);
  if (!text_of(item, "source").empty()) test.details += fmt::format("Source: {}\n", text_of(item, "source"));
  test.details += "Rerun: " + rerun_of(item);
  for (const char* run : {"broken", "fixed"})
    test.seconds += number_of(item.value(run, Json()), "seconds").value_or(0);
  return test;
}

/// Failures under a fault are what was asked for.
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

/// A known failure is skipped, so that it stays in sight.
Test trial_test(const Json& trial, Outcome lenient) {
  const std::string verdict = text_of(trial, "verdict");
  Test test{.classname = "cplab.verify",
            .name = text_of(trial, "name"),
            .message = verdict + ": " + text_of(trial, "message")};
  test.seconds = number_of(trial, "seconds").value_or(0);
  if (verdict == "unsupported" || verdict == "skipped") test.outcome = lenient;
  if (trial.at("failed") == true) test.outcome = is_new_failure(trial) ? Outcome::failed : Outcome::skipped;
  if (trial.at("known") == true) test.message = "known " + test.message;
  for (const auto& [label, text, is_command] : trial_facts(trial))
    test.details += fmt::format("{}: {}\n", label, text);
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
  if (status == "ok") return test;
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
  return test;
}

Markup element_of(const Test& test) {
  Markup inside;
  if (test.outcome == Outcome::skipped) inside = markup(R"(<skipped message="{}"/>)", test.message);
  if (test.outcome == Outcome::failed || test.outcome == Outcome::error) {
    inside = markup(R"(<{0} message="{1}">{2}</{0}>)", test.outcome == Outcome::failed ? "failure" : "error",
                    test.message, test.details.empty() ? test.message : test.details);
  }
  return markup("    <testcase classname=\"{}\" name=\"{}\" time=\"{:.6f}\">{}</testcase>\n", test.classname,
                test.name, test.seconds, inside);
}

Markup totals_of(const std::vector<Test>& tests) {
  const auto count = [&](Outcome outcome) { return std::ranges::count(tests, outcome, &Test::outcome); };
  double seconds = 0;
  for (const Test& test : tests) seconds += test.seconds;
  return markup(R"(tests="{}" failures="{}" errors="{}" skipped="{}" time="{:.3f}")", tests.size(),
                count(Outcome::failed), count(Outcome::error), count(Outcome::skipped), seconds);
}

}  // namespace

std::string to_junit(const Json& report) {
  const Json& environment = report.at("environment");
  const auto counted_as = [&](const char* pointer) {
    return environment.value(Json::json_pointer(pointer), false) ? Outcome::failed : Outcome::skipped;
  };
  std::vector<Test> all;
  Markup suites;
  const auto add_suite = [&](const char* name, const std::vector<Test>& tests) {
    if (tests.empty()) return;
    Markup inside;
    for (const Test& test : tests) inside += element_of(test);
    suites += markup("  <testsuite name=\"{}\" {} timestamp=\"{}\">\n{}  </testsuite>\n", name,
                     totals_of(tests), text_of(environment, "started").substr(0, 19), inside);
    all.insert(all.end(), tests.begin(), tests.end());
  };
  const auto tests_of = [&](const char* type, Test (*make)(const Json&, Outcome), Outcome lenient) {
    std::vector<Test> tests;
    for (const Json* result : results_of(report, type)) tests.push_back(make(*result, lenient));
    return tests;
  };
  if (report.at("status") == "error")
    add_suite("run", {{"cplab", "the run finishes", Outcome::error, text_of(report, "error")}});
  add_suite("cases", tests_of("case", case_test, counted_as("/fail_on_skip")));
  add_suite("explore", tests_of("exploration", exploration_test, counted_as("/fail_on_skip")));
  std::vector<Test> rules = tests_of("finding", finding_test, counted_as("/strict"));
  for (const Json& rule : report.value("/launch/passed"_json_pointer, Json::array()))
    rules.push_back({"cplab.check", plain(rule)});
  add_suite("check", rules);
  add_suite("verify", tests_of("trial", trial_test, counted_as("/fail_on_skip")));
  add_suite("diff", tests_of("difference", difference_test, Outcome::failed));
  add_suite("bench", tests_of("bench", row_test, counted_as("/fail_on_skip")));
  add_suite("compare", tests_of("comparison", comparison_test, counted_as("/comparison/fails_on_missing")));
  return markup(
             "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"cplab\" {}>\n{}</testsuites>\n",
             totals_of(all), suites)
      .str();
}

}  // namespace cplab

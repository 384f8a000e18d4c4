#include <fmt/format.h>

#include <algorithm>

#include "reports/formats.hpp"
#include "reports/markup.hpp"
#include "reports/result_types.hpp"

namespace cplab {
namespace {

using junit::Outcome;
using junit::Test;

Markup element_of(const Test& test) {
  Markup inside;
  if (test.outcome == Outcome::skipped) inside = markup(R"(<skipped message="{}"/>)", test.message);
  if (test.outcome == Outcome::failed || test.outcome == Outcome::error) {
    inside = markup(R"(<{0} message="{1}">{2}</{0}>)", test.outcome == Outcome::failed ? "failure" : "error",
                    test.message, test.details.empty() ? test.message : test.details);
  }
  if (!test.output.empty()) inside += markup("<system-out>{}</system-out>", test.output);
  return markup("    <testcase classname=\"{}\" name=\"{}\" time=\"{:.6f}\">{}</testcase>\n", test.classname,
                test.name, test.seconds, inside);
}

/// Returns the attributes that <testsuites> and <testsuite> share. The schema that Jenkins validates with,
/// junit-10.xsd, allows `skipped` only on the second.
Markup totals_of(const std::vector<Test>& tests) {
  const auto count = [&](Outcome outcome) { return std::ranges::count(tests, outcome, &Test::outcome); };
  double seconds = 0;
  for (const Test& test : tests) seconds += test.seconds;
  return markup(R"(tests="{}" failures="{}" errors="{}" time="{:.3f}")", tests.size(), count(Outcome::failed),
                count(Outcome::error), seconds);
}

}  // namespace

std::string to_junit(const Json& report) {
  const std::string started = text_of(report.at("environment"), "started").substr(0, 19);
  std::vector<Test> all;
  Markup suites;
  const auto add = [&](const junit::Suite& suite) {
    const std::vector<Test>& tests = suite.tests;
    if (tests.empty()) return;
    Markup inside;
    for (const Test& test : tests) inside += element_of(test);
    suites += markup("  <testsuite name=\"{}\" {} skipped=\"{}\" timestamp=\"{}\">\n{}  </testsuite>\n",
                     suite.name, totals_of(tests),
                     std::ranges::count(tests, Outcome::skipped, &Test::outcome), started, inside);
    all.insert(all.end(), tests.begin(), tests.end());
  };
  if (report.at("status") == "error")
    add({"run", {{"cplab", "the run finishes", Outcome::error, text_of(report, "error")}}});
  for (const ResultType& type : result_types()) {
    if (type.junit != nullptr) add(type.junit(results_of(report, type.name), report));
  }
  return markup(
             "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"cplab\" {}>\n{}</testsuites>\n",
             totals_of(all), suites)
      .str();
}

}  // namespace cplab

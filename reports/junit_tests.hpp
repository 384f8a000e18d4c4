#pragma once

#include <string>
#include <vector>

#include "reports/results.hpp"

/// What each type of result counts as in JUnit. junit.cpp writes the XML.
namespace cplab::junit {

enum class Outcome { passed, skipped, failed, error };

struct Test {
  std::string classname;
  std::string name;
  Outcome outcome = Outcome::passed;
  std::string message;
  std::string details;
  double seconds = 0;
  std::string output;  ///< What a test that passed has to say.
};

struct Suite {
  std::string name;
  std::vector<Test> tests;
};

/// Each of these makes a test of every result of one type. The report says whether the run was given a flag,
/// such as --fail-on-skip or --strict, that turns a skipped test into a failed one.
Suite case_suite(const Results& cases, const Json& report);
Suite exploration_suite(const Results& explorations, const Json& report);
Suite finding_suite(const Results& findings, const Json& report);
Suite trial_suite(const Results& trials, const Json& report);
Suite difference_suite(const Results& tensors, const Json& report);
Suite bench_suite(const Results& rows, const Json& report);
Suite comparison_suite(const Results& comparisons, const Json& report);

}  // namespace cplab::junit

#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "reports/junit_tests.hpp"
#include "reports/markup.hpp"
#include "reports/sections/headlines.hpp"
#include "reports/sections/sections.hpp"

namespace cplab {

/// Where a result type comes in each part of a report, from the lowest number up. 0 leaves it out.
struct Places {
  int headlines = 0;
  int markdown = 0;
  int html = 0;
};

/// How one type of result appears in every format. A new type needs a row in result_types.cpp and an entry in
/// report.schema.json. Any function may be null, and each returns nothing if the report has no such results.
struct ResultType {
  std::string_view name;  ///< The results' "type" in JSON. It is empty for the advice, which has no results.
  const char* heading = "";  ///< The heading in Markdown and HTML.
  const char* anchor = "";   ///< The id of the section in HTML.
  Places places;

  /// Makes the tables and sentences that the terminal, Markdown and HTML each lay out.
  Sections (*sections)(const Json& report) = nullptr;

  /// Each of these replaces `sections` in one format, for a type that needs plots or a layout of its own.
  std::string (*terminal)(const Results& results) = nullptr;
  std::string (*markdown)(const Results& results) = nullptr;
  Markup (*html)(const Json& report) = nullptr;

  /// Makes the figures at the top of a page. It is called only if there are results.
  Headlines (*headlines)(const Results& results) = nullptr;

  /// Makes the type's JUnit suite.
  junit::Suite (*junit)(const Results& results, const Json& report) = nullptr;

  /// Names a list in the result whose items each get a line of CSV. Without one, the result gets one line.
  const char* csv_lines = nullptr;
};

/// Returns every type, in the order of the terminal and of JUnit.
std::span<const ResultType> result_types();

/// Returns the types that have a place in one part of a report, such as `&Places::html`, in that part's
/// order.
std::vector<const ResultType*> result_types_in(int Places::* part);

/// Returns the figures of all the types that the report has, with the failures first.
Headlines headlines(const Json& report);

}  // namespace cplab

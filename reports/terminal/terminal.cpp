#include "reports/terminal/terminal.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>

namespace cplab::terminal {

std::string render(const Json& results, const Json& environment) {
  std::map<std::string, Results> by_type;
  for (const Json& result : results) by_type[text_of(result, "type")].push_back(&result);

  std::vector<std::string> sections;
  if (by_type.contains("case")) sections.push_back(render_cases(by_type["case"]));
  for (const Json* layout : by_type["layout"]) sections.push_back(render_layout(*layout));
  if (by_type.contains("bench")) sections.push_back(render_bench(by_type["bench"], environment));
  return fmt::format("{}", fmt::join(sections, "\n"));
}

std::string text_of(const Json& object, const char* key) {
  const auto found = object.find(key);
  return found != object.end() && found->is_string() ? found->get<std::string>() : "";
}

}  // namespace cplab::terminal

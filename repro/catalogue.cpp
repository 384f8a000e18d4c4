#include "repro/catalogue.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>

#include "support/error.hpp"

namespace cplab {

std::vector<Case> built_in_cases() {
  std::vector<Case> cases;
  for (const CaseFile& file : embedded_case_files()) {
    cases.push_back(
        reading(fmt::format("repro/cases/{}", file.name), [&] { return parse_case(parse_json(file.text)); }));
  }
  return cases;
}

std::vector<Case> select_cases(const std::vector<std::string>& names) {
  std::vector<Case> catalogue = built_in_cases();
  if (names.empty()) return catalogue;

  std::vector<Case> cases;
  for (const std::string& name : names) {
    std::error_code ignored;
    if (const auto found = std::ranges::find(catalogue, name, &Case::id); found != catalogue.end()) {
      cases.push_back(*found);
    } else if (name.find_first_of("./") != std::string::npos || std::filesystem::exists(name, ignored)) {
      cases.push_back(reading(name, [&] { return parse_case(read_json(name)); }));
    } else {
      Names ids;
      for (const Case& item : catalogue) ids.emplace_back(item.id);
      throw InputError(fmt::format("no case or file is called {}.", quote(name)), suggest(name, ids));
    }
  }
  return cases;
}

}  // namespace cplab

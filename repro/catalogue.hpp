#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "repro/case.hpp"

namespace cplab {

/// The cases of repro/cases, which are compiled in, by id.
std::vector<Case> built_in_cases();

/// Each of `names` is a built-in id or the path of a case file. No names means all the built-in cases.
std::vector<Case> select_cases(const std::vector<std::string>& names);

/// A case must have one of the values of each list that is not empty.
struct CaseFilter {
  std::vector<std::string> kinds;
  std::vector<std::string>
      symptoms;  ///< Outcomes, or the words that reports use for them: crash, silent, oom.
  std::vector<std::string> projects;
};

/// Throws an InputError for a value that is unknown, or if no case is left.
std::vector<Case> filtered(std::vector<Case> cases, const CaseFilter& filter);

struct CaseFile {
  std::string_view name;
  std::string_view text;
};

/// Returns the files of repro/cases. The build writes the source file that defines this.
std::vector<CaseFile> embedded_case_files();

}  // namespace cplab

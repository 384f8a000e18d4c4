#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "repro/case.hpp"

namespace cplab {

/// Returns the cases of repro/cases, which are compiled into the program, ordered by id.
std::vector<Case> built_in_cases();

/// Returns the named cases, or all the built-in ones if `names` is empty. Each name is a built-in id or the
/// path of a case file.
std::vector<Case> select_cases(const std::vector<std::string>& names);

/// A case passes the filter if it has one of the values in each list that is not empty.
struct CaseFilter {
  std::vector<std::string> kinds;
  std::vector<std::string> symptoms;  ///< Each is an outcome, or one of "crash", "silent" and "oom".
  std::vector<std::string> projects;
};

/// Returns the cases that pass the filter. Throws an InputError if a value is unknown, or if no case is left.
std::vector<Case> filtered(std::vector<Case> cases, const CaseFilter& filter);

struct CaseFile {
  std::string_view name;
  std::string_view text;
};

/// Returns the files of repro/cases. The build writes the source file that defines this.
std::vector<CaseFile> embedded_case_files();

}  // namespace cplab

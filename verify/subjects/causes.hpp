#pragma once

#include <string>
#include <vector>

#include "support/json_text.hpp"
#include "support/names.hpp"

namespace cplab::subjects {

/// A known bug that can explain a wrong training step. The subject's reference process predicts what each
/// would give; see scripts/python/cplab_subject/steps/search.py.
struct Cause {
  std::string_view name;
  std::string_view summary;
  std::string_view remedy;
  Names cases;  ///< The ids of the built-in cases that have this bug.
};

Names cause_names();

/// Returns the cause that has this name, which must be one of `cause_names`.
const Cause& cause_named(std::string_view name);

/// Returns the entries of a trial's `causes`.
Json describe_causes(const std::vector<std::string>& names);

}  // namespace cplab::subjects

#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/json_text.hpp"

/// Reading a report's JSON. It may have come from a file, so nothing here trusts a member to be there.
namespace cplab {

using Results = std::vector<const Json*>;

Results results_of(const Json& report, std::string_view type);

/// A text member, or "" if it is absent or null.
std::string text_of(const Json& object, const char* key);

std::optional<double> number_of(const Json& object, const char* key);

/// A member as `format` writes it, or "" if it is no number.
std::string formatted(const Json& object, const char* key, std::string (*format)(double));

/// Text without its quotes, and any other value as JSON.
std::string plain(const Json& value);

/// What tells a result from the others of its type, in this report and the next: a name, a case's id or a
/// dumped tensor.
std::string name_of_result(const Json& result);

/// "attention: fwd, float32, heads 2, ...": what a row computes, at whatever length and CP size.
std::string workload_of(const Json& row);

/// "hierarchical (2)", or "" for a row with no strategy.
std::string strategy_of(const Json& row);

/// Whether a row times a subject's function, and not one of cplab's kernels.
bool is_foreign(const Json& row);

/// Whether one of verify's trials failed, and was not known to.
bool is_new_failure(const Json& trial);

/// The command that runs a case or a trial again, ready for a shell.
std::string rerun_of(const Json& item);

/// A case's source, if that is an address that is safe to link to.
std::optional<std::string> link_of(const Json& item);

struct ResultGroup {
  std::string key;
  Results results;
};

/// In the order in which each key first comes up.
std::vector<ResultGroup> group_by(const Results& results, const std::function<std::string(const Json&)>& key);

/// "57 ok, 3 skipped", from a text member of each.
std::string tally(const Results& results, const char* key);

}  // namespace cplab

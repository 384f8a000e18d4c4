#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/json_text.hpp"

/// These functions read a report's JSON, which may have come from a file. A member that is required but
/// missing throws a Json::exception, which `using_saved` turns into an InputError.
namespace cplab {

using Results = std::vector<const Json*>;

/// Returns the report's results of one type, in their order.
Results results_of(const Json& report, std::string_view type);

/// Returns a text member, or "" if it is absent or is not text.
std::string text_of(const Json& object, const char* key);

std::optional<double> number_of(const Json& object, const char* key);

/// Returns a member as `format` writes it, or "" if it is not a number.
std::string formatted(const Json& object, const char* key, std::string (*format)(double));

/// Returns text without its quotes, and any other value as JSON.
std::string plain(const Json& value);

/// Returns what identifies a result among those of its type, in this report and in later ones: its name, a
/// case's id, or a dumped tensor's name.
std::string name_of_result(const Json& result);

/// Returns the verdict or the status of a report, a result or a trend's point.
std::string state_of(const Json& result);

/// Describes what a row computes, apart from its length and CP size, as in "attention: fwd, float32, heads
/// 2".
std::string workload_of(const Json& row);

/// Returns a row's strategy with any inner CP size, as in "hierarchical (2)", or "" if it has none.
std::string strategy_of(const Json& row);

/// Returns true if a row times a subject's function rather than one of cplab's kernels.
bool is_foreign(const Json& row);

/// Returns true if a row, or a point of its trend, was timed while its ranks did not have their cores.
bool is_disturbed(const Json& row);

struct Interval {
  double low;
  double high;
};

/// Returns the interval of one of a row's ratios, such as "efficiency". One round gives none.
std::optional<Interval> interval_of(const Json& row, const std::string& ratio);

/// Returns "share_of_copy" or "share_of_matmul", whichever is larger. That limit of the machine is the one
/// that bounds the row.
const char* nearest_limit(const Json& row);

/// Returns the `cache` of an environment or of a trend's point. Reports that lack it were timed "warm".
std::string cache_of(const Json& object);

/// Returns a key that is equal for two points of a trend if they have the same clock and state of the caches.
std::string timing_conditions_of(const Json& point);

/// Returns the timed points of a trend that can be compared with its latest timed one, which is the last of
/// them. Earlier points that were disturbed are left out.
Results comparable_points(const Json& trend);

/// Returns true if one of verify's trials failed and --known does not list it.
bool is_new_failure(const Json& trial);

/// Returns the command that runs a case or a trial again, quoted for a shell.
std::string rerun_of(const Json& item);

/// Returns a case's source, percent-encoded for a link, if it is an http or https address.
std::optional<std::string> link_of(const Json& item);

struct ResultGroup {
  std::string key;
  Results results;
};

/// Groups results by `key`. The groups are in the order in which their keys first appear.
std::vector<ResultGroup> group_by(const Results& results, const std::function<std::string(const Json&)>& key);

/// Counts the results by the value of a text member, as in "57 ok, 3 skipped".
std::string tally(const Results& results, const char* key);

}  // namespace cplab

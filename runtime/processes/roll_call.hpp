#pragma once

#include <optional>
#include <string>
#include <vector>

namespace cplab::processes {

/// Why a process raised the alarm. A later enumerator explains more.
enum class Alarm { none, signal, timeout, failure, bad_input };

/// What each process tells the others when the job has to end.
struct ExitNotice {
  Alarm alarm = Alarm::none;
  std::string cause;
  std::string activity;  ///< "waiting in all_reduce [4] on cp"
};

/// Returns the message that says why the job ends and what each rank was doing. `answers` has an entry for
/// each rank, which is empty if that rank did not answer. Such ranks are named first, whatever raised the
/// alarm.
std::string explain(const std::vector<std::optional<ExitNotice>>& answers);

/// Names sorted ranks, as in "rank 2" or "ranks 0, 1, 4-7".
std::string name_ranks(const std::vector<int>& ranks);

}  // namespace cplab::processes

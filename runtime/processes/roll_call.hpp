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

/// Why the job ends, and what each rank was doing. `answers` has no value for a process that gave none.
std::string explain(const std::vector<std::optional<ExitNotice>>& answers);

/// "rank 2", "ranks 0, 1, 4-7"
std::string name_ranks(const std::vector<int>& ranks);

}  // namespace cplab::processes

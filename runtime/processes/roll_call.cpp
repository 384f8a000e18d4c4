#include "runtime/processes/roll_call.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

namespace cplab::processes {

std::string name_ranks(const std::vector<int>& ranks) {
  std::vector<std::string> runs;
  for (size_t first = 0, last = 0; first < ranks.size(); first = ++last) {
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) ++last;
    if (last == first + 1) last = first;
    runs.push_back(first == last ? std::to_string(ranks[first])
                                 : fmt::format("{}-{}", ranks[first], ranks[last]));
  }
  return fmt::format("rank{} {}", ranks.size() == 1 ? "" : "s", fmt::join(runs, ", "));
}

std::string explain(const std::vector<std::optional<ExitNotice>>& answers) {
  std::vector<int> lost;
  std::map<std::string, std::vector<int>> by_activity;
  const ExitNotice* gravest = nullptr;
  for (int rank = 0; rank < std::ssize(answers); ++rank) {
    (answers[rank] ? by_activity[answers[rank]->activity] : lost).push_back(rank);
    if (answers[rank] && (gravest == nullptr || answers[rank]->alarm > gravest->alarm))
      gravest = &*answers[rank];
  }
  std::vector<int> alarmed;
  for (int rank = 0; rank < std::ssize(answers); ++rank) {
    if (answers[rank] && answers[rank]->cause == gravest->cause) alarmed.push_back(rank);
  }
  const bool failed = gravest->alarm >= Alarm::failure;
  if (failed && alarmed.size() == answers.size()) return gravest->cause;

  std::vector<std::string> lines;
  if (!lost.empty()) {
    lines.push_back(
        fmt::format("no answer from {}: killed, stopped, or cut off by the network.", name_ranks(lost)));
  }
  if (failed) {
    lines.push_back(fmt::format("{} failed: {}", name_ranks(alarmed), gravest->cause));
  } else if (lost.empty()) {
    lines.push_back(fmt::format("{} {}", name_ranks(alarmed), gravest->cause));
  }
  for (const auto& [activity, ranks] : by_activity) {
    // When a rank is lost, the others' errors are only its echo, and the call that they were in still
    // matters.
    if (!failed || !lost.empty() || ranks != alarmed)
      lines.push_back(
          fmt::format("{} {} {}.", name_ranks(ranks), ranks.size() == 1 ? "was" : "were", activity));
  }
  if (lost.empty() && gravest->alarm == Alarm::timeout) {
    lines.emplace_back(
        "A rank that was elsewhere has either taken another branch or is slow. If it is slow, raise "
        "--timeout.");
  }
  return fmt::format("{}", fmt::join(lines, "\n"));
}

}  // namespace cplab::processes

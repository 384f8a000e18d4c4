#include "repro/triage/errors.hpp"

#include <algorithm>

#include "repro/triage/pattern.hpp"

namespace cplab::triage {

const char* const kErrorExpression =
    R"(\w(?:Error|Exception|Interrupt)(?::|$|\\n)|Watchdog caught collective|Segmentation fault|oom[-_]kill|DUE TO TIME LIMIT)";

std::optional<FoundError> find_error(std::string_view text) {
  static const Pattern kError(
      R"([\w.]*\w(?:Error|Exception|Interrupt)(?:: |:?$)|Watchdog caught collective|Segmentation fault|)"
      R"(Detected \d+ oom[-_]kill|CANCELLED AT \S+ DUE TO TIME LIMIT)");
  static const Pattern kSource(R"(\b(?:except|raise|class|import|assert)\b)");
  static const Pattern kOfLauncher(
      "ChildFailedError|SignalException|CalledProcessError|KeyboardInterrupt|"
      "Process(?:Exited|Raised)Exception|RayTaskError|DUE TO TIME LIMIT");
  static const Pattern kSecondary(
      "(?i)watchdog|timed? ?out|connection (?:reset|closed)|broken ?pipe|Dist(?:Backend|Network|Store)Error|"
      "remote process exited|communicator was aborted|ActorDiedError");
  const auto match = kError.find(text);
  if (!match) return std::nullopt;
  const size_t place = match->text.data() - text.data();
  const std::string_view before = text.substr(0, place);
  const std::string_view error = text.substr(place, 400);
  constexpr size_t kPrefix = 200;  // A traceback that was flattened has source lines before its error.
  if (place < kPrefix && kSource.is_in(before)) return std::nullopt;
  if (place < kPrefix && says_handled(before)) return {{place, Weight::handled}};
  if (kOfLauncher.is_in(error)) return {{place, Weight::launcher}};
  return {{place, kSecondary.is_in(error) ? Weight::secondary : Weight::primary}};
}

bool says_handled(std::string_view before) {
  static const Pattern kHandled(R"((?i)import .* failed|warning|ignor|retry|fall(?:ing)? ?back|skipping)");
  return kHandled.is_in(before);
}

std::string_view stream_of(std::string_view text) {
  constexpr std::string_view kDigits = "0123456789";
  text = text.substr(0, 160);
  const auto number_at = [&](size_t first) {
    return text.substr(first, text.find_first_not_of(kDigits, first) - first);
  };
  for (const std::string_view mark : {"[rank", " pid=", "[default", "[1,"}) {
    const size_t found = text.find(mark);
    // mpirun's mark could as well begin a shape.
    if (found != std::string_view::npos && (found == 0 || mark != "[1,"))
      return number_at(found + mark.size());
  }
  const size_t first = std::min(text.find_first_not_of(' '), text.size());
  const std::string_view task = number_at(first);
  return text.substr(first + task.size()).starts_with(": ") ? task : "";
}

}  // namespace cplab::triage

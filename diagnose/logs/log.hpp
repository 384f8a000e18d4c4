#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace cplab::triage {

/// Some of a line's text, for evidence. A value from a flag has no file and no number.
struct Line {
  std::string file;
  int64_t number = 0;
  std::string text;

  bool operator==(const Line&) const = default;
};

/// What an error says of why a job failed. A later enumerator says more.
enum class Weight {
  handled,    ///< It was caught and logged, as optional imports are.
  launcher,   ///< The launcher's word that a process has died.
  secondary,  ///< What ranks see when another has gone: a time-out, a closed connection.
  primary
};

struct LoggedError {
  Line line;
  Weight weight;
};

struct LoggedValue {
  int64_t number;
  Line line;
  int precedence = 0;
};

/// By the names of preflight::Key, and "dp" and "rank".
using LoggedValues = std::map<std::string, LoggedValue, std::less<>>;

/// A line that has a signature's form.
struct Hit {
  size_t signature;
  Line line;
  std::map<std::string, int64_t> numbers;
  std::optional<Weight> weight;  ///< If the line is an error, or part of one.
  bool has_traceback = false;

  /// The lines above it, of the same traceback and rank, that speak of CP, of packing, and of the signature's
  /// context.
  std::optional<Line> cp;
  std::optional<Line> packing;
  std::optional<Line> context;
};

/// All that is kept of some logs, however long they are.
struct Log {
  int64_t lines = 0;
  std::optional<LoggedError> root;  ///< The first of the errors that say most.
  LoggedValues asked;               ///< By flags, overrides and echoed configurations.
  LoggedValues used;                ///< As the framework says once it has set itself up.
  std::vector<Hit> hits;            ///< In their order, and only the first few of each signature.
};

}  // namespace cplab::triage

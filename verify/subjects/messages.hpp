#pragma once

#include <string>
#include <vector>

#include "verify/subjects/outcome.hpp"
#include "verify/subjects/trial_spec.hpp"

/// The messages that a subject sends, whose format is in docs/protocol.md. Each parser throws an InputError
/// for a malformed message, and ignores keys that it does not know.
namespace cplab::subjects {

inline constexpr int kProtocol = 1;

struct Greeting {
  std::string name;
  Json versions = Json::object();
  std::vector<Offer> offers;
  Json model;  ///< A description of the model that the subject made of --model, or null if it takes none.
  /// Whether the subject can reset its own state, which is quicker than starting it again.
  bool restarts = false;
  /// Whether the subject can widen an operator's inputs by repeating them (see Trial::copies).
  bool makes_copies = false;
};

Greeting parse_greeting(const Json& message);

enum class Status { ok, unsupported, refused, crashed, waiting };
inline Names names_of(Status /*tag*/) {
  return {"ok", "unsupported", "refused", "crashed", "waiting"};
}

struct Answer {
  Status status = Status::ok;
  std::string message;
  std::string source;
  std::vector<double> seconds;
  std::vector<double> queued_seconds;     ///< For each timed step, how long the rank waited for a core.
  std::optional<TrialOutcome> judgement;  ///< The answer to a request to judge a training step.
  std::string script;                     ///< The answer to a request for a script.
};

/// Parses an answer, and throws an InputError unless it is the answer to request `id`.
Answer parse_answer(std::string_view line, int64_t id);

}  // namespace cplab::subjects

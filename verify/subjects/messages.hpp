#pragma once

#include <string>
#include <vector>

#include "verify/subjects/outcome.hpp"
#include "verify/subjects/trial_spec.hpp"

/// What a subject says; docs/protocol.md has the format. Each parser throws an InputError, and ignores keys
/// that it does not know.
namespace cplab::subjects {

inline constexpr int kProtocol = 1;

struct Greeting {
  std::string name;
  Json versions = Json::object();
  std::vector<Offer> offers;
  bool restarts = false;  ///< It can give itself a fresh state, which is quicker than being started again.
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
};

/// It must be the one to request `id`.
Answer parse_answer(std::string_view line, int64_t id);

}  // namespace cplab::subjects

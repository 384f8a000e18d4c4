#pragma once

#include <functional>
#include <string>
#include <thread>

namespace cplab::cli {

/// While this lives, Ctrl-C or SIGTERM calls `listener`, on a thread of its own, before the signal ends the
/// process. A second one ends it at once.
class Interruption {
 public:
  explicit Interruption(std::function<void(const std::string& message)> listener);
  ~Interruption();
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;

 private:
  std::jthread thread_;
};

}  // namespace cplab::cli

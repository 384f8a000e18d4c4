#pragma once

#include <functional>
#include <string>
#include <thread>

namespace cplab::cli {

/// While this object exists, Ctrl-C or SIGTERM calls `listener` on a separate thread, and then ends the
/// process. A second signal ends the process at once.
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

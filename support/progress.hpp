#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>

namespace cplab {

class ProgressBar;

/// Shows long work on stderr: a bar on a terminal, and plain lines in a log.
class Progress {
 public:
  Progress(int64_t total, bool quiet);
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  /// Begins the next of the `total` items.
  void next(const std::string& item);

  /// Begins the next of many quick items. A log gets a line only every few seconds, rather than one for each
  /// item.
  void next_of_many(const std::string& item);

  /// Says what is being done to the current item. A log gets these lines only once an item is slow.
  void stage(const std::string& stage);

 private:
  bool is_due() const;
  void show(const std::string& text);

  int64_t total_;
  int64_t started_ = 0;
  bool quiet_;
  std::string item_;
  std::chrono::steady_clock::time_point last_line_;
  std::unique_ptr<ProgressBar> bar_;
};

}  // namespace cplab

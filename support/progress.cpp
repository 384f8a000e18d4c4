#include "support/progress.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <iostream>

#include "support/progress_bar.hpp"
#include "support/text.hpp"

namespace cplab {

Progress::Progress(int64_t total, bool quiet) : total_(total), quiet_(quiet) {
  if (!quiet && isatty(STDERR_FILENO) != 0) bar_ = make_progress_bar();
}

Progress::~Progress() = default;

void Progress::next(const std::string& item) {
  ++started_;
  item_ = item;
  show(item);
}

void Progress::next_of_many(const std::string& item) {
  ++started_;
  item_ = item;
  if (is_due()) show(item);
}

void Progress::stage(const std::string& stage) {
  if (is_due()) show(item_ + ": " + stage);
}

bool Progress::is_due() const {
  return bar_ || std::chrono::steady_clock::now() - last_line_ > std::chrono::seconds(2);
}

void Progress::show(const std::string& text) {
  if (quiet_) return;
  const std::string line = fmt::format("[{}/{}] {}", started_, total_, printable(text));
  if (bar_) {
    bar_->draw(static_cast<double>(started_ - 1) / static_cast<double>(total_), line);
  } else {
    std::cerr << line << '\n';
    last_line_ = std::chrono::steady_clock::now();
  }
}

}  // namespace cplab

#pragma once

#include <memory>
#include <string>

namespace cplab {

/// A line on the terminal that is redrawn in place and wiped when the bar is destroyed.
class ProgressBar {
 public:
  virtual ~ProgressBar() = default;
  virtual void draw(double fraction, const std::string& text) = 0;
};

/// Returns a new bar, or null in a build without the indicators library.
std::unique_ptr<ProgressBar> make_progress_bar();

}  // namespace cplab

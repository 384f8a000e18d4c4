#include "support/progress_bar.hpp"

#include <indicators/progress_bar.hpp>

#include <iostream>

namespace cplab {
namespace {

namespace option = indicators::option;

class TerminalBar final : public ProgressBar {
 public:
  ~TerminalBar() override { std::cerr << kWipeLine << std::flush; }

  void draw(double fraction, const std::string& text) override {
    // With wrapping off, a narrow terminal cuts the line short instead of scrolling.
    std::cerr << kWipeLine << "\033[?7l";
    bar_.set_option(option::PostfixText{text});
    bar_.set_progress(static_cast<size_t>(fraction * 100));
    std::cerr << "\033[?7h" << std::flush;
  }

 private:
  static constexpr const char* kWipeLine = "\r\033[K";
  indicators::ProgressBar bar_{option::BarWidth{16}, option::ShowElapsedTime{true},
                               option::Stream{std::cerr}};
};

}  // namespace

std::unique_ptr<ProgressBar> make_progress_bar() {
  return std::make_unique<TerminalBar>();
}

}  // namespace cplab

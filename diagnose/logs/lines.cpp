#include "diagnose/logs/lines.hpp"

#include <algorithm>
#include <string>

#include "support/error.hpp"
#include "support/spaces.hpp"

namespace cplab::triage {
namespace {

constexpr size_t kOverlap = 2048;  // More than any message that a signature looks for.

using Listener = std::function<void(int64_t, std::string_view)>;

bool is_control(char c) {
  return static_cast<unsigned char>(c) < ' ' && c != '\t';
}

class Splitter {
 public:
  explicit Splitter(const Listener& listener) : listener_(&listener) {}

  void take(std::string_view bytes) {
    while (!bytes.empty()) {
      const bool is_text = escape_ == Escape::none && !is_control(bytes.front());
      if (!is_text) take_special(bytes.front());
      const size_t count = is_text ? std::ranges::find_if(bytes, is_control) - bytes.begin() : 1;
      if (is_text) append(bytes.substr(0, count));
      bytes.remove_prefix(count);
    }
  }

  int64_t finish() {
    flush();
    return line_ - (has_text_ ? 0 : 1);
  }

 private:
  enum class Escape { none, started, in_sequence };

  void take_special(char c) {
    if (c == '\0') return;  // Dropping these also reads UTF-16 that has no byte-order mark.
    const bool ends_sequence = is_control(c) || (c >= '@' && c <= '~');
    if (escape_ == Escape::started) {
      escape_ = c == '[' || c == '(' ? Escape::in_sequence : Escape::none;
    } else if (ends_sequence) {
      escape_ = Escape::none;
    }
    if (c == '\x1b') escape_ = Escape::started;
    if (c == '\n' || c == '\r') flush();
    if (c != '\n') return;
    ++line_;
    has_text_ = false;
  }

  void append(std::string_view text) {
    has_text_ = true;
    piece_ += text;
    while (piece_.size() > kLongestPiece) {
      // At spaces where there are any, so that no number is cut in two.
      const auto space_before = [&](size_t place) {
        const size_t found = std::string_view(piece_).substr(place - kOverlap, kOverlap).rfind(' ');
        return found == std::string_view::npos ? place : place - kOverlap + found;
      };
      const size_t end = space_before(kLongestPiece);
      (*listener_)(line_, std::string_view(piece_).substr(0, end));
      piece_.erase(0, space_before(end - kOverlap));
    }
  }

  void flush() {
    restore_spaces(piece_);
    if (!piece_.empty()) (*listener_)(line_, piece_);
    piece_.clear();
  }

  const Listener* listener_;
  std::string piece_;
  int64_t line_ = 1;
  bool has_text_ = false;
  Escape escape_ = Escape::none;
};

}  // namespace

int64_t scan_lines(InputFile& file, const Listener& listener) {
  Splitter splitter(listener);
  try {
    for (auto bytes = file.read(); !bytes.empty(); bytes = file.read()) splitter.take(bytes);
  } catch (const InputError&) {
    splitter.finish();
    throw;
  }
  return splitter.finish();
}

}  // namespace cplab::triage

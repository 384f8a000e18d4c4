#include "diagnose/launch/lexer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <utility>

#include "support/error.hpp"
#include "support/json_text.hpp"

namespace cplab::preflight {
namespace {

constexpr std::string_view kEndsWord = " \t\n;&|()<>";

/// Builds the fields of one word.
class Fields {
 public:
  explicit Fields(bool splits) : splits_(splits) {}

  void add(std::string_view text, bool is_quoted) {
    is_open_ |= is_quoted;
    for (const char c : text) {
      const bool is_gap = c == Variables::kItemGap || (!is_quoted && (c == ' ' || c == '\t' || c == '\n'));
      if (is_gap && splits_) {
        close();
      } else {
        current_ += c;
        is_open_ = true;
      }
    }
  }

  std::vector<std::string> finish() && {
    is_open_ |= !splits_;
    close();
    return std::move(fields_);
  }

 private:
  void close() {
    if (std::exchange(is_open_, false)) fields_.push_back(std::exchange(current_, {}));
  }

  bool splits_;
  bool is_open_ = false;
  std::string current_;
  std::vector<std::string> fields_;
};

}  // namespace

Lexer::Lexer(std::string_view text, int64_t line, Variables& variables, int64_t& budget, int depth)
    : rest_(text), line_(line), variables_(&variables), budget_(&budget), depth_(depth) {
  require_shallow(depth);
}

void Lexer::never_closed(char opener, int64_t line) {
  throw InputError(fmt::format("the {} on line {} is never closed.", opener, line),
                   "Close it; bash -n checks a script too.");
}

char Lexer::take_one() {
  const char c = rest_.front();
  rest_.remove_prefix(1);
  if (c == '\n') ++line_;
  return c;
}

bool Lexer::take(std::string_view text) {
  if (!rest_.starts_with(text)) return false;
  line_ += std::ranges::count(text, '\n');
  rest_.remove_prefix(text.size());
  return true;
}

std::string_view Lexer::take_line() {
  const std::string_view line = rest_.substr(0, rest_.find('\n'));
  take(line);
  take("\n");
  return line;
}

void Lexer::skip_blanks() {
  while (take(" ") || take("\t") || take("\\\n")) {
  }
  if (rest_.starts_with('#')) take(rest_.substr(0, rest_.find('\n')));
}

bool Lexer::at_word() const {
  return !rest_.empty() && kEndsWord.find(rest_.front()) == std::string_view::npos;
}

std::vector<std::string> Lexer::word(bool splits) {
  Fields fields(splits);
  while (at_word()) {
    if (take("\\\n")) continue;
    if (take("\\")) {
      if (!rest_.empty()) fields.add(std::string(1, take_one()), true);
    } else if (take("'")) {
      const size_t end = rest_.find('\'');
      if (end == std::string_view::npos) never_closed('\'', line_);
      fields.add(rest_.substr(0, end), true);
      take(rest_.substr(0, end + 1));
    } else if (take("\"")) {
      fields.add(quoted('"'), true);
    } else if (rest_.starts_with('$') || rest_.starts_with('`')) {
      fields.add(expansion(), false);
    } else {
      fields.add(std::string(1, take_one()), false);
    }
  }
  return std::move(fields).finish();
}

std::string Lexer::expanded_rest() {
  return quoted('\0');
}

std::string Lexer::quoted(char closer) {
  const int64_t first_line = line_;
  std::string text;
  while (!rest_.empty() && rest_.front() != closer) {
    if (take("\\\n")) continue;
    const bool escapes = rest_.size() > 1 && rest_[0] == '\\' &&
                         std::string_view("$`\"\\").find(rest_[1]) != std::string_view::npos;
    if (escapes) take_one();
    if (!escapes && (rest_.starts_with('$') || rest_.starts_with('`'))) {
      text += expansion();
    } else {
      text += take_one();
    }
  }
  if (closer != '\0' && !take({&closer, 1})) never_closed(closer, first_line);
  return text;
}

/// From after an opener to before its closer, which is passed over too.
std::string_view Lexer::balanced(char opener, char closer) {
  int64_t open = 1;
  for (size_t i = 0; i < rest_.size(); ++i) {
    if (rest_[i] == closer && --open == 0) {
      const std::string_view inside = rest_.substr(0, i);
      take(rest_.substr(0, i + 1));
      return inside;
    }
    if (rest_[i] == opener) ++open;
    if (rest_[i] == '\\') ++i;
  }
  never_closed(opener, line_);
}

std::string Lexer::expansion() {
  std::string value;
  if (take("`")) {
    // A comment between a command's lines is often written `# like this`, and gives nothing.
    value = trim(balanced('`', '`')).starts_with('#') ? "" : Variables::unknown();
  } else if (take("$(")) {
    const std::string_view inside = balanced('(', ')');
    const bool is_arithmetic = inside.starts_with('(') && inside.ends_with(')');
    value = is_arithmetic ? variables_->arithmetic(nested(inside).expanded_rest()) : Variables::unknown();
  } else if (take("${")) {
    std::string inside = nested(balanced('{', '}')).expanded_rest();
    std::erase_if(inside, [](char c) { return c == '"' || c == '\''; });
    value = variables_->parameter(inside);
  } else {
    take("$");
    const bool is_special =
        !rest_.empty() && std::string_view("@*#?$!0123456789").find(rest_.front()) != std::string_view::npos;
    const std::string name(rest_.substr(0, is_special ? 1 : name_length(rest_)));
    take(name);
    value = name.empty() ? "$" : variables_->value_of(name);
  }
  *budget_ -= std::ssize(value);
  if (*budget_ < 0)
    throw InputError("with its variables written out, it is too large.",
                     "Check that this is the file that you meant.");
  return value;
}

}  // namespace cplab::preflight

#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "diagnose/launch/variables.hpp"

namespace cplab::preflight {

/// Cuts a shell script into words, and expands what is in them. What it gives has the control characters of
/// `Variables`. It throws an InputError at a quote that is never closed, or past the limits on nesting and
/// size.
class Lexer {
 public:
  /// `budget` is the bytes that expansions may still make, and is shared with the lexers of nested scripts.
  Lexer(std::string_view text, int64_t line, Variables& variables, int64_t& budget, int depth = 0);

  std::string_view rest() const { return rest_; }
  int64_t line() const { return line_; }

  /// Passes over `text` if it comes next.
  bool take(std::string_view text);
  std::string_view take_line();

  /// Passes over blanks, continuations and a comment, but not the end of a line.
  void skip_blanks();
  bool at_word() const;

  /// One word as the fields that it becomes. In an assignment, `splits` is false, and there is one.
  std::vector<std::string> word(bool splits);

  /// All the rest, as within double quotes: the body of a here-document.
  std::string expanded_rest();

 private:
  char take_one();
  std::string quoted(char closer);
  std::string expansion();
  std::string_view balanced(char opener, char closer);
  Lexer nested(std::string_view text) const { return {text, line_, *variables_, *budget_, depth_ + 1}; }
  [[noreturn]] static void never_closed(char opener, int64_t line);

  std::string_view rest_;
  int64_t line_;
  Variables* variables_;
  int64_t* budget_;
  int depth_;
};

}  // namespace cplab::preflight

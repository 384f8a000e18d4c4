#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "diagnose/launch/variables.hpp"

namespace cplab::preflight {

/// Splits a shell script into words, and expands the variables in them. The words that it returns may hold
/// the marker characters of `Variables`. It throws an InputError for a quote that is never closed, and when
/// the limit on nesting or size is exceeded.
class Lexer {
 public:
  /// `budget` is how many more bytes expansions may produce. The lexers of nested scripts share it.
  Lexer(std::string_view text, int64_t line, Variables& variables, int64_t& budget, int depth = 0);

  std::string_view rest() const { return rest_; }
  int64_t line() const { return line_; }

  /// Skips `text` if it comes next, and returns whether it did.
  bool take(std::string_view text);
  std::string_view take_line();

  /// Skips blanks, line continuations and a comment, but not the end of a line.
  void skip_blanks();
  bool at_word() const;

  /// Reads one word, and returns the fields that it expands to. If `splits` is false, as it is in an
  /// assignment, there is exactly one field.
  std::vector<std::string> word(bool splits);

  /// Expands all of the remaining text as if it were in double quotes, which is how a here-document is read.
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

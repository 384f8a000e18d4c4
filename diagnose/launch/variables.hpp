#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "diagnose/launch/settings.hpp"

namespace cplab::preflight {

using Given = std::map<std::string, std::string>;  ///< The values that the user gives with --var.

/// A script's variables, as far as they can be known without running it. A value is text that may hold marker
/// characters: one separates the items of an array, and two others enclose the name of anything unknown.
class Variables {
 public:
  static constexpr char kItemGap = '\x01';

  explicit Variables(const Given& given) : given_(&given), values_(given) {}

  /// Whether `c` is one of the markers, which must be removed from a user's text.
  static bool is_reserved(char c) { return c >= kItemGap && c <= kUnknownEnd; }

  /// Returns the marker for a value that cannot be known. Without a name it stands for a command's output,
  /// and takes the name of the variable that it is assigned to.
  static std::string unknown(std::string_view name = "");

  static Word word_of(std::string_view text, int64_t line);

  /// Assigns a value. If the assignment is conditional, only the common prefix of the old and the new value
  /// stays known.
  void assign(const std::string& name, std::string value, bool is_certain);

  std::string value_of(const std::string& name) const;
  bool is_set(const std::string& name) const { return values_.contains(name); }

  /// Evaluates the text between the braces of ${...}. Any variables in it must already have been expanded.
  std::string parameter(std::string_view inside);

  /// Evaluates the text between the parentheses of $((...)).
  std::string arithmetic(std::string_view inside) const;

  const std::map<std::string, std::string>& defaults() const { return defaults_; }

 private:
  static constexpr char kUnknownStart = '\x02';
  static constexpr char kUnknownEnd = '\x03';

  const Given* given_;
  std::map<std::string, std::string> values_;
  std::map<std::string, std::string> defaults_;
};

/// Returns the length of the variable name at the start of `text`.
size_t name_length(std::string_view text);

}  // namespace cplab::preflight

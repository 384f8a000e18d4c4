#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "diagnose/launch/settings.hpp"

namespace cplab::preflight {

using Given = std::map<std::string, std::string>;  ///< What the user says that variables hold.

/// A script's variables, as far as reading it can tell. Values are text with control characters of their own,
/// for the gaps between an array's items and round the name of whatever is unknown.
class Variables {
 public:
  static constexpr char kItemGap = '\x01';

  explicit Variables(const Given& given) : given_(&given), values_(given) {}

  /// Whether a script's text may not hold it.
  static bool is_reserved(char c) { return c >= kItemGap && c <= kUnknownEnd; }

  /// Stands for a value that cannot be told. Without a name it is a command's output, and takes the name of
  /// the variable that it is assigned to.
  static std::string unknown(std::string_view name = "");

  static Word word_of(std::string_view text, int64_t line);

  /// After one that may or may not happen, only what both outcomes begin with is known.
  void assign(const std::string& name, std::string value, bool is_certain);

  std::string value_of(const std::string& name) const;
  bool is_set(const std::string& name) const { return values_.contains(name); }

  /// What is between the braces of ${...}, once any variables within it have been expanded.
  std::string parameter(std::string_view inside);

  /// The same for $((...)).
  std::string arithmetic(std::string_view inside) const;

  const std::map<std::string, std::string>& defaults() const { return defaults_; }

 private:
  static constexpr char kUnknownStart = '\x02';
  static constexpr char kUnknownEnd = '\x03';

  const Given* given_;
  std::map<std::string, std::string> values_;
  std::map<std::string, std::string> defaults_;
};

/// How many characters at the start of `text` are a variable's name.
size_t name_length(std::string_view text);

}  // namespace cplab::preflight

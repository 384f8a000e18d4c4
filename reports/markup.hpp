#pragma once

#include <fmt/format.h>

#include <concepts>
#include <string>
#include <string_view>

namespace cplab {

/// A piece of HTML or XML. Only the function `markup` makes one, and it escapes every value that is not
/// already Markup. So a user's text can never become a tag or an attribute.
class Markup {
 public:
  Markup() = default;

  const std::string& str() const { return text_; }
  bool empty() const { return text_.empty(); }

  Markup& operator+=(const Markup& more) {
    text_ += more.text_;
    return *this;
  }

  template <size_t kSize, class... Values>
  friend Markup markup(const char (&pattern)[kSize], const Values&... values);  // NOLINT(*-c-arrays)

 private:
  static const std::string& embed(const Markup& value) { return value.text_; }
  static std::string embed(std::string_view text);

  template <class Number>
    requires std::is_arithmetic_v<Number>
  static Number embed(Number value) {
    return value;
  }

  std::string text_;
};

/// Fills in `pattern`, a string literal with fmt's {} for each value. Values that are text are escaped.
template <size_t kSize, class... Values>
Markup markup(const char (&pattern)[kSize], const Values&... values) {  // NOLINT(*-c-arrays)
  Markup result;
  result.text_ = fmt::format(fmt::runtime(pattern), Markup::embed(values)...);
  return result;
}

}  // namespace cplab

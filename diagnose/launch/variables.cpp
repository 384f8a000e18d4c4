#include "diagnose/launch/variables.hpp"

#include <algorithm>
#include <cctype>

#include "support/digits.hpp"
#include "support/error.hpp"
#include "support/expression.hpp"

namespace cplab::preflight {
namespace {

constexpr const char* kNameless = "(...)";

}  // namespace

size_t name_length(std::string_view text) {
  const auto is_part = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  return std::ranges::find_if_not(text, is_part) - text.begin();
}

std::string Variables::unknown(std::string_view name) {
  return kUnknownStart + std::string(name.empty() ? kNameless : name) + kUnknownEnd;
}

Word Variables::word_of(std::string_view text, int64_t line) {
  Word word{.line = line};
  bool in_name = false;
  for (const char c : text) {
    if (c == kUnknownStart || c == kUnknownEnd) {
      in_name = c == kUnknownStart;
      if (in_name) word.unresolved.emplace_back();
      if (in_name) word.text += '$';
      continue;
    }
    word.text += c == kItemGap ? ' ' : c;
    if (in_name) word.unresolved.back() += c;
  }
  return word;
}

void Variables::assign(const std::string& name, std::string value, bool is_certain) {
  const std::string before = value_of(name);
  if (!is_certain && value != before) {
    const bool adds_words = value.size() > before.size() && value.starts_with(before) &&
                            (value[before.size()] == ' ' || value[before.size()] == kItemGap);
    value = (adds_words ? value.substr(0, before.size() + 1) : "") + unknown(name);
  }
  if (value == unknown()) value = unknown(name);
  const auto given = given_->find(name);
  const bool is_known = value.find(kUnknownStart) == std::string::npos;
  if (!is_known && given != given_->end()) value = given->second;
  values_[name] = std::move(value);
}

std::string Variables::value_of(const std::string& name) const {
  const auto found = values_.find(name);
  return found != values_.end() ? found->second : unknown(name);
}

std::string Variables::parameter(std::string_view inside) {
  const std::string name(
      inside.substr(0, inside.starts_with('@') || inside.starts_with('*') ? 1 : name_length(inside)));
  std::string_view rest = inside.substr(name.size());
  if (name.empty()) return unknown();
  if (rest.starts_with("[@]") || rest.starts_with("[*]")) rest.remove_prefix(3);
  std::string value = value_of(name);
  if (rest.empty()) return value;
  if (rest.starts_with('[') && rest.ends_with(']') && is_set(name)) {
    const std::vector<std::string_view> items = split(value, kItemGap);
    const int64_t index = whole_number(rest.substr(1, rest.size() - 2)).value_or(-1);
    return index >= 0 && index < std::ssize(items) ? std::string(items[index]) : unknown();
  }
  const bool is_missing = !is_set(name) || (rest.starts_with(':') && value.empty());
  if (rest.starts_with(':')) rest.remove_prefix(1);
  if (rest.starts_with('?')) return value;
  if (rest.starts_with('+') && is_set(name) && value.find(kUnknownStart) == std::string::npos)
    return is_missing ? "" : std::string(rest.substr(1));
  if (!rest.starts_with('-') && !rest.starts_with('=')) return unknown(is_set(name) ? "" : name);
  if (!is_missing) return value;
  std::string fallback(rest.substr(1));
  if (!is_set(name)) defaults_[name] = word_of(fallback, 0).text;
  if (rest.starts_with('=')) values_[name] = fallback;
  return fallback;
}

std::string Variables::arithmetic(std::string_view inside) const {
  // What cannot be worked out is blamed on the first variable that is missing, which the user can then give.
  std::vector<std::string> missing = word_of(inside, 0).unresolved;
  const auto lookup = [&](std::string_view name) {
    const std::string value = value_of(std::string(name));
    std::ranges::copy(word_of(value, 0).unresolved, std::back_inserter(missing));
    return Quantity{whole_number(value)};
  };
  try {
    if (const auto value = missing.empty() ? evaluate(inside, lookup).value : std::nullopt)
      return std::to_string(*value);
  } catch (const InputError&) {
    return unknown();
  }
  return unknown(missing.empty() ? "" : missing.front());
}

}  // namespace cplab::preflight

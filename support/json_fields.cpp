#include "support/json_fields.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "support/error.hpp"

namespace cplab {

bool Field::boolean() const {
  if (!value_->is_boolean()) wrong_type("true or false", "true, without quotes");
  return value_->get<bool>();
}

std::string Field::text() const {
  if (!value_->is_string()) wrong_type("text", "\"this\", in double quotes");
  return value_->get<std::string>();
}

int64_t Field::integer(int64_t low, int64_t high) const {
  if (!value_->is_number_integer()) wrong_type("a whole number", "2, without quotes or a decimal point");
  constexpr uint64_t kLargest = std::numeric_limits<int64_t>::max();
  const int64_t value = value_->is_number_unsigned()
                            ? static_cast<int64_t>(std::min(value_->get<uint64_t>(), kLargest))
                            : value_->get<int64_t>();
  return check_range(path_, value, low, high);
}

double Field::number() const {
  if (!value_->is_number()) wrong_type("a number", "0.5, without quotes");
  return value_->get<double>();
}

std::vector<int64_t> Field::integers(int64_t low, int64_t high) const {
  if (!value_->is_array()) wrong_type("a list of whole numbers", "[8, 16]");
  std::vector<int64_t> values;
  for (const Field& item : list()) values.push_back(item.integer(low, high));
  return values;
}

std::vector<Field> Field::list() const {
  if (!value_->is_array()) wrong_type("a list", "[first, second]");
  std::vector<Field> items;
  for (const Json& item : *value_) items.emplace_back(item, fmt::format("{}[{}]", path_, items.size()));
  return items;
}

const Field& Field::object(const Names& keys) const {
  if (!value_->is_object()) wrong_type("an object", "{\"key\": value}");
  for (const auto& item : value_->items()) {
    if (std::ranges::find(keys, item.key()) == keys.end()) {
      throw InputError(fmt::format("unknown key {}.", quote(path_of(item.key()))), suggest(item.key(), keys));
    }
  }
  return *this;
}

std::optional<Field> Field::find(std::string_view key) const {
  if (!value_->is_object()) wrong_type("an object", "{\"key\": value}");
  const auto found = value_->find(std::string(key));
  if (found == value_->end() || found->is_null()) return std::nullopt;
  return Field(*found, path_of(key));
}

Field Field::at(std::string_view key) const {
  if (const auto field = find(key)) return *field;
  throw InputError(fmt::format("{} is missing.", path_of(key)), "Add it; the manual describes every key.");
}

std::string Field::path_of(std::string_view key) const {
  return path_.empty() ? std::string(key) : fmt::format("{}.{}", path_, key);
}

void Field::wrong_type(std::string_view wanted, std::string_view example) const {
  std::string found = value_->is_array() ? "a list" : "an object";
  if (value_->is_primitive())
    found = value_->is_string() ? quote(value_->get<std::string>()) : value_->dump();
  throw InputError(
      fmt::format("{} must be {}, but is {}.", path_.empty() ? "the file" : path_, wanted, found),
      fmt::format("Write it like {}.", example));
}

void require_version(const Field& version, int64_t newest) {
  const int64_t number = version.integer(1, INT64_MAX);
  if (number <= newest) return;
  throw InputError(fmt::format("{} is {}, but this cplab reads up to {}.", version.path(), number, newest),
                   "Upgrade cplab.");
}

}  // namespace cplab

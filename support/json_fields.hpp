#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "support/json_text.hpp"
#include "support/names.hpp"

namespace cplab {

/// A value in a user's JSON, with the path by which errors name it. Every accessor throws an
/// InputError on the wrong type.
class Field {
 public:
  Field(const Json& value, std::string path) : value_(&value), path_(std::move(path)) {}

  const Json& json() const { return *value_; }
  const std::string& path() const { return path_; }

  bool boolean() const;
  std::string text() const;
  int64_t integer(int64_t low, int64_t high) const;
  double number() const;
  std::vector<int64_t> integers(int64_t low, int64_t high) const;
  std::vector<Field> list() const;

  template <class Enum>
  Enum choice() const {
    return parse_name<Enum>(path_, text());
  }

  /// Checks that this is an object with no key beyond `keys`.
  const Field& object(const Names& keys) const;

  /// These return a member of an object, where null counts as absent. `at` throws an InputError if it is
  /// absent.
  std::optional<Field> find(std::string_view key) const;
  Field at(std::string_view key) const;

 private:
  std::string path_of(std::string_view key) const;
  [[noreturn]] void wrong_type(std::string_view wanted, std::string_view example) const;

  const Json* value_;
  std::string path_;
};

/// Throws an InputError unless a file's `version` is at most the `newest` that this cplab knows.
void require_version(const Field& version, int64_t newest);

}  // namespace cplab

#pragma once

#include <nlohmann/json.hpp>

#include <optional>
#include <string_view>

namespace cplab {

/// A JSON value whose objects keep their keys in the order in which they were written.
using Json = nlohmann::ordered_json;

template <class Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

/// Parses a user's JSON. Comments are allowed; a repeated key or nesting past the limit is an InputError.
Json parse_json(std::string_view text);

/// These throw an InputError past the limits that hold for JSON and YAML alike, or for a key that has been
/// `seen` before. `keys` is the number of keys in the object, including this one.
void require_shallow(int64_t levels);
void require_new_key(const std::string& key, bool seen, size_t keys);

/// Returns a value as one line of JSON. Bytes that are not valid UTF-8, as in some file names, become U+FFFD.
std::string one_line(const Json& value);

}  // namespace cplab

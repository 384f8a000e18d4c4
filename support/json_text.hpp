#pragma once

#include <nlohmann/json.hpp>

#include <optional>
#include <string_view>

namespace cplab {

/// Keeps keys in the order in which they were written.
using Json = nlohmann::ordered_json;

template <class Value>
Json or_null(const std::optional<Value>& value) {
  return value ? Json(*value) : Json();
}

/// Parses a user's JSON. Comments are allowed; a repeated key or nesting past the limit is an InputError.
Json parse_json(std::string_view text);

/// The limits on any format that is read into a Json. `keys` counts those of an object, this one included.
void require_shallow(int64_t levels);
void require_new_key(const std::string& key, bool seen, size_t keys);

/// Bytes that are not UTF-8, from a file name or a record's, become U+FFFD.
std::string one_line(const Json& value);

}  // namespace cplab

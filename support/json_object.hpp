#pragma once

#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "support/json_text.hpp"

namespace cplab {

/// Builds a JSON object from a user's file in linear time. Json keeps an object's keys in order and searches
/// them all on each insertion, so filling one directly takes minutes for a tokenizer's vocabulary.
class JsonObjectBuilder {
 public:
  bool contains(const std::string& key) const { return places_.contains(key); }

  /// Returns the value of `key`, which is added as null if it is new. The reference is valid until the next
  /// key is added. Throws an InputError past the limit on keys.
  Json& operator[](const std::string& key) {
    const auto [place, is_new] = places_.try_emplace(key, members_.size());
    require_new_key(key, /*seen=*/false, places_.size());
    if (is_new) members_.emplace_back(key, nullptr);
    return members_[place->second].second;
  }

  /// Does as `operator[]`, but throws an InputError if the key is already there.
  Json& add(const std::string& key) {
    require_new_key(key, contains(key), places_.size());
    return (*this)[key];
  }

  Json finish() && {
    return Json::object_t(std::make_move_iterator(members_.begin()), std::make_move_iterator(members_.end()));
  }

 private:
  std::vector<std::pair<std::string, Json>> members_;
  std::unordered_map<std::string, size_t> places_;
};

}  // namespace cplab

// From a YAML or JSON configuration to its settings.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "diagnose/launch/sources.hpp"
#include "diagnose/launch/spellings.hpp"
#include "support/error.hpp"

namespace cplab::preflight {
namespace {

constexpr int kLongestChain = 16;  // Of interpolations, which may go round in a circle.

std::string text_of(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (value.is_number_float() && std::abs(value.get<double>()) < 1e15 && value == value.get<int64_t>())
    return std::to_string(value.get<int64_t>());
  if (!value.is_array() || !std::ranges::all_of(value, &Json::is_primitive)) return one_line(value);
  std::string items;
  for (const Json& item : value) (items += items.empty() ? "" : ",") += text_of(item);
  return items;
}

class Config {
 public:
  Config(const Json& root, const Given& given) : given_(&given) { flatten("", root); }

  const std::vector<std::pair<std::string, std::string>>& entries() const { return entries_; }

  /// Follows a value that is one ${key}, ${.sibling} or ${oc.env:NAME,default}.
  Word resolve(std::string key, std::string text) const {
    for (int link = 0; link < kLongestChain && text.starts_with("${") && text.ends_with('}'); ++link) {
      std::string name = text.substr(2, text.size() - 3);
      const std::string_view environment = "oc.env:";
      if (name.starts_with(environment))
        name = name.substr(environment.size(), name.find(',') - environment.size());
      for (; name.starts_with('.'); name.erase(0, 1)) {
        key.erase(key.rfind('.') == std::string::npos ? 0 : key.rfind('.'));
        if (!name.starts_with("..")) name.insert(1, key.empty() ? "" : key + ".");
      }
      if (const auto given = given_->find(name); given != given_->end()) return {given->second};
      const auto found = std::ranges::find(entries_, name, &std::pair<std::string, std::string>::first);
      if (found == entries_.end()) return {"$" + name, 0, {name}};
      std::tie(key, text) = *found;
    }
    const bool is_open = text.find("${") != std::string::npos || text == "???";
    return {text, 0, is_open ? std::vector{key} : std::vector<std::string>{}};
  }

 private:
  void flatten(const std::string& path, const Json& value) {
    if (!value.is_object()) {
      entries_.emplace_back(path, text_of(value));
      return;
    }
    for (const auto& item : value.items())
      flatten(path.empty() ? item.key() : path + "." + item.key(), item.value());
  }

  const Given* given_;
  std::vector<std::pair<std::string, std::string>> entries_;
};

}  // namespace

Settings read_config(const Json& config, const std::string& source, const Given& given) {
  if (!config.is_object())
    throw InputError("it holds no keys and values.",
                     "Give a YAML or JSON configuration, or a shell script with --script.");
  const Config flat(config, given);
  std::vector<Word> words;
  for (const auto& [key, text] : flat.entries()) {
    if (text == "null") continue;
    Word word = find_spelling(key) != nullptr ? flat.resolve(key, text) : Word{};
    word.text = fmt::format("{}={}", key, word.text);
    words.push_back(std::move(word));
  }
  Settings settings = read_command(words, source);
  const bool is_of_job = std::ranges::any_of(settings.values, [](const auto& entry) {
    return entry.first <= Key::devices || entry.first == Key::global_batch || entry.first == Key::micro_batch;
  });
  settings.has_config = is_of_job && !config.contains("defaults");
  if (config.contains("defaults"))
    settings.remarks.emplace_back("The files named in its Hydra defaults list were not read.");
  // A model's config.json has a max_length too, which is for generation.
  if (const Value* length = settings.find(Key::seq_length);
      !is_of_job && length != nullptr && length->spelling == "max_length")
    settings.values.erase(Key::seq_length);
  return settings;
}

}  // namespace cplab::preflight

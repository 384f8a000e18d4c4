#include "bench/sweep_file.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "support/error.hpp"
#include "support/json_fields.hpp"
#include "support/json_object.hpp"
#include "support/yaml.hpp"

namespace cplab::bench {
namespace {

constexpr int64_t kSweepVersion = 1;

std::string text_of(const Field& value) {
  return value.json().is_number() ? value.json().dump() : value.text();
}

std::string text_of(const Field& value, const Setting& setting) {
  if (!setting.is_list() || !value.json().is_array()) return text_of(value);
  std::vector<std::string> items;
  for (const Field& item : value.list()) items.push_back(text_of(item));
  if (items.empty())
    throw InputError(value.path() + " is an empty list.", "Give it a value, or leave it out.");
  return fmt::format("{}", fmt::join(items, ", "));
}

/// Returns the object with its keys in lower case and with _ for -, so that a key may be spelled as its flag
/// is.
Json with_usual_keys(const Field& block) {
  block.find("");  // Throws unless it is an object.
  JsonObjectBuilder object;
  for (const auto& item : block.json().items()) {
    std::string key = folded(item.key());
    std::ranges::replace(key, '-', '_');
    if (item.value().is_null())
      throw InputError(quote(item.key()) + " has no value.", "Give it one, or leave the key out.");
    object.add(key) = item.value();
  }
  return std::move(object).finish();
}

Settings settings_in(const Field& block, bool at_top, const std::filesystem::path& folder) {
  for (const char* key : {"transport", "device", "link", "seed", "threads_per_rank", "timeout", "json"}) {
    if (!block.find(key)) continue;
    throw InputError(fmt::format("{} belongs to a run, and not to a sweep.", key),
                     fmt::format("Give --{} on the command line.", folded(key)));
  }
  Names keys = at_top ? Names{"schema_version", "sweeps"} : Names{};
  Settings settings;
  for (const Setting& setting : all_settings()) {
    keys.push_back(setting.key);
    const auto value = block.find(setting.key);
    if (!value) continue;
    if (!at_top && setting.kind == Setting::Kind::run)
      throw InputError(value->path() + " holds for the whole file.", "Move it to the top, beside sweeps.");
    settings.emplace(setting.key, SettingText{value->path(), text_of(*value, setting), folder});
  }
  block.object(keys);
  return settings;
}

}  // namespace

void read_sweep_file(const std::filesystem::path& path, const std::function<void(const Settings&)>& take) {
  const Json json = read_json_or_yaml(path);
  const Json top = with_usual_keys(Field(json, ""));
  const Field file(top, "");
  if (const auto version = file.find("schema_version")) require_version(*version, kSweepVersion);
  const Settings common = settings_in(file, /*at_top=*/true, path.parent_path());
  const auto list = file.find("sweeps");
  if (!list) return take(common);

  const auto entries = list->list();
  if (entries.empty()) throw InputError("sweeps is an empty list.", "Give it a sweep, or leave it out.");
  for (const Field& entry : entries) {
    const Json block = with_usual_keys(entry);
    take(overlay(common, settings_in(Field(block, entry.path()), false, path.parent_path())));
  }
}

}  // namespace cplab::bench

#include "support/json_text.hpp"

#include <fmt/format.h>

#include <set>
#include <string>
#include <vector>

#include "support/error.hpp"
#include "support/input_file.hpp"
#include "support/limits.hpp"
#include "support/text.hpp"

namespace cplab {
namespace {

/// Ordered objects find a key by scanning, so an object with millions of them would take hours.
constexpr size_t kKeysPerObject = 10'000;

}  // namespace

Json parse_json(std::string_view text) {
  std::vector<std::set<std::string>> open_objects;
  const auto inspect = [&](int depth, Json::parse_event_t event, const Json& value) {
    using Event = Json::parse_event_t;
    if ((event == Event::object_start || event == Event::array_start) && depth >= limits::kFileLevels) {
      throw InputError(fmt::format("it is nested past the limit of {} levels.", limits::kFileLevels),
                       "Flatten it.");
    }
    if (event == Event::object_start) open_objects.emplace_back();
    if (event == Event::object_end) open_objects.pop_back();
    if (event != Event::key) return true;
    const auto& key = value.get_ref<const std::string&>();
    if (!open_objects.back().insert(key).second) {
      throw InputError(fmt::format("the key {} is given twice.", quote(key)), "Keep one of them.");
    }
    if (open_objects.back().size() > kKeysPerObject) {
      throw InputError(fmt::format("an object is past the limit of {}.", counted(kKeysPerObject, "key")),
                       "Check that this is the file that you meant.");
    }
    return true;
  };
  try {
    return Json::parse(text, inspect, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    throw InputError(fmt::format("not valid JSON: {}.", what.substr(what.find("] ") + 2, 300)),
                     "Look there for a stray comma, a missing bracket or a quote that is not \".");
  }
}

Json read_json(const std::filesystem::path& path) {
  InputFile file(path);
  std::string text;
  for (auto piece = file.read(); !piece.empty(); piece = file.read()) {
    text += piece;
    if (std::ssize(text) > limits::kFileBytes) {
      throw InputError(
          fmt::format("it is past the limit of {} MiB for a JSON file.", limits::kFileBytes >> 20),
          "Check that this is the file that you meant.");
    }
  }
  return parse_json(text);
}

}  // namespace cplab

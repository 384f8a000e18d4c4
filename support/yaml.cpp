#include "support/yaml.hpp"

#include <fmt/format.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <map>
#include <set>
#include <sstream>

#include "support/error.hpp"
#include "support/input_file.hpp"
#include "support/json_object.hpp"
#include "support/spaces.hpp"
#include "support/text.hpp"

namespace cplab {
namespace {

/// An unquoted scalar is a number or a boolean only if JSON would read it as one, so "4k" and "no" are text.
Json scalar_of(const YAML::Node& node) {
  if (node.Tag() != "?") return node.Scalar();
  const std::string lower = folded(node.Scalar());
  if (lower == "true" || lower == "false") return lower == "true";
  const Json number = Json::parse(node.Scalar(), nullptr, /*allow_exceptions=*/false);
  return number.is_number() ? number : Json(node.Scalar());
}

/// Adds up the size that a document will have once its aliases are written out, without writing them out. A
/// few lines of aliases can stand for billions of values, and this takes one addition for each alias.
class ExpandedSize final : public YAML::EventHandler {
 public:
  void OnDocumentStart(const YAML::Mark& /*mark*/) override { anchored_.clear(); }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& /*mark*/, YAML::anchor_t anchor) override { add_scalar(anchor, 0); }
  void OnScalar(const YAML::Mark& /*mark*/, const std::string& /*tag*/, YAML::anchor_t anchor,
                const std::string& value) override {
    add_scalar(anchor, std::ssize(value));
  }
  void OnSequenceStart(const YAML::Mark& /*mark*/, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(anchor);
  }
  void OnMapStart(const YAML::Mark& /*mark*/, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

  void OnAlias(const YAML::Mark& /*mark*/, YAML::anchor_t anchor) override {
    // An alias inside the value that it names is nested without end.
    if (!anchored_.contains(anchor)) require_shallow(limits::kFileLevels + 1);
    add(anchored_.at(anchor));
  }

 private:
  static constexpr int64_t kBytesPerValue = 16;

  void add(int64_t bytes) {
    total_ += bytes;
    if (total_ <= limits::kFileBytes) return;
    throw InputError(fmt::format("with its aliases written out, it is past the limit of {} MiB.",
                                 limits::kFileBytes >> 20),
                     "Check that this is the file that you meant.");
  }

  void add_scalar(YAML::anchor_t anchor, int64_t bytes) {
    open(anchor);
    add(bytes);
    close();
  }

  void open(YAML::anchor_t anchor) {
    open_.emplace_back(anchor, total_);
    add(kBytesPerValue);
  }

  void close() {
    anchored_[open_.back().first] = total_ - open_.back().second;
    open_.pop_back();
  }

  int64_t total_ = 0;
  std::vector<std::pair<YAML::anchor_t, int64_t>> open_;  // Each unfinished value, and the total before it.
  std::map<YAML::anchor_t, int64_t> anchored_;            // The size of the value that each anchor names.
};

/// Checks the limits before any value is built. The number of documents is limited because, at a stray comma,
/// yaml-cpp finds an empty document without moving on, and would do so for ever.
void require_bounded(const std::string& text) {
  constexpr int kMostDocuments = 100;
  std::istringstream stream(text);
  YAML::Parser parser(stream);
  ExpandedSize handler;
  for (int documents = 0; parser.HandleNextDocument(handler); ++documents) {
    if (documents == kMostDocuments)
      throw InputError("not valid YAML: it has a stray comma, or many documents.",
                       "Give one document of keys and values.");
  }
}

Json yaml_to_json(const YAML::Node& node, int64_t level);

/// The key << merges in the members of another map. The map's own keys take precedence over those.
Json map_to_json(const YAML::Node& node, int64_t level) {
  JsonObjectBuilder object;
  std::set<std::string> own_keys;
  for (const auto& entry : node) {
    const std::string& key = entry.first.Scalar();
    const bool is_repeated = !own_keys.insert(key).second;
    require_new_key(key, is_repeated, own_keys.size());
    Json value = yaml_to_json(entry.second, level + 1);
    if (key != "<<" || !value.is_object()) {
      object[key] = std::move(value);
      continue;
    }
    for (const auto& merged : value.items()) {
      if (!object.contains(merged.key())) object[merged.key()] = std::move(merged.value());
    }
  }
  return std::move(object).finish();
}

Json yaml_to_json(const YAML::Node& node, int64_t level) {
  if (node.IsNull()) return nullptr;
  if (node.IsScalar()) return scalar_of(node);
  require_shallow(level);
  if (node.IsMap()) return map_to_json(node, level);
  Json list = Json::array();
  for (const YAML::Node& item : node) list.push_back(yaml_to_json(item, level + 1));
  return list;
}

}  // namespace

Json parse_yaml(const std::string& text) {
  std::vector<YAML::Node> documents;
  try {
    std::string lines = text;  // The library takes no lone carriage return for a line's end.
    if (text.find('\n') == std::string::npos) std::ranges::replace(lines, '\r', '\n');
    restore_spaces(lines);
    require_bounded(lines);
    documents = YAML::LoadAll(lines);
  } catch (const YAML::Exception& error) {
    // The library's own guard, far past our limit, has a message that says nothing.
    if (error.msg == YAML::ErrorMsg::BAD_FILE) require_shallow(limits::kFileLevels + 1);
    throw InputError(fmt::format("not valid YAML: line {}, column {}: {}.", error.mark.line + 1,
                                 error.mark.column + 1, error.msg),
                     "Look there for a tab, a missing bracket or uneven indentation.");
  }
  std::erase_if(documents, [](const YAML::Node& node) { return node.IsNull(); });
  if (documents.empty()) throw InputError("it is empty.", "Check that this is the file that you meant.");
  if (documents.size() > 1)
    throw InputError("it holds several YAML documents.", "Take out the --- between them.");
  return yaml_to_json(documents.front(), 1);
}

Json read_json_or_yaml(const std::filesystem::path& path) {
  const std::string text = read_text(path);
  const std::string extension = folded(path.extension().string());
  const bool is_json =
      extension == ".json" || (extension != ".yaml" && extension != ".yml" && trim(text).starts_with('{'));
  return is_json ? parse_json(text) : parse_yaml(text);
}

}  // namespace cplab

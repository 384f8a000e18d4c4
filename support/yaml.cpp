#include "support/yaml.hpp"

#include <fmt/format.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <set>
#include <sstream>

#include "support/error.hpp"
#include "support/input_file.hpp"
#include "support/spaces.hpp"
#include "support/text.hpp"

namespace cplab {
namespace {

/// A plain scalar is whatever JSON would make of it, and else text. So "4k" and "no" are both text.
Json scalar_of(const YAML::Node& node) {
  if (node.Tag() != "?") return node.Scalar();
  const std::string lower = folded(node.Scalar());
  if (lower == "true" || lower == "false") return lower == "true";
  const Json number = Json::parse(node.Scalar(), nullptr, /*allow_exceptions=*/false);
  return number.is_number() ? number : Json(node.Scalar());
}

/// Discards the parser's events. The library's own handlers are not exported by every build of it.
class IgnoreEvents final : public YAML::EventHandler {
 public:
  void OnDocumentStart(const YAML::Mark& /*mark*/) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& /*mark*/, YAML::anchor_t /*anchor*/) override {}
  void OnAlias(const YAML::Mark& /*mark*/, YAML::anchor_t /*anchor*/) override {}
  void OnScalar(const YAML::Mark& /*mark*/, const std::string& /*tag*/, YAML::anchor_t /*anchor*/,
                const std::string& /*value*/) override {}
  void OnSequenceStart(const YAML::Mark& /*mark*/, const std::string& /*tag*/, YAML::anchor_t /*anchor*/,
                       YAML::EmitterStyle::value /*style*/) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(const YAML::Mark& /*mark*/, const std::string& /*tag*/, YAML::anchor_t /*anchor*/,
                  YAML::EmitterStyle::value /*style*/) override {}
  void OnMapEnd() override {}
};

/// The library finds an empty document in a stray comma without passing it, and so goes on finding them for
/// ever.
void require_an_end(const std::string& text) {
  constexpr int kMostDocuments = 100;
  std::istringstream stream(text);
  YAML::Parser parser(stream);
  IgnoreEvents handler;
  for (int documents = 0; parser.HandleNextDocument(handler); ++documents) {
    if (documents == kMostDocuments)
      throw InputError("not valid YAML: it has a stray comma, or many documents.",
                       "Give one document of keys and values.");
  }
}

class Converter {
 public:
  Json convert(const YAML::Node& node, int64_t level) {
    // A few lines of aliases can stand for billions of values.
    constexpr int64_t kBytesPerValue = 16;
    bytes_ += kBytesPerValue + std::ssize(node.Scalar());
    if (bytes_ > limits::kFileBytes) {
      throw InputError(fmt::format("with its aliases written out, it is past the limit of {} MiB.",
                                   limits::kFileBytes >> 20),
                       "Check that this is the file that you meant.");
    }
    if (node.IsNull()) return nullptr;
    if (node.IsScalar()) return scalar_of(node);
    require_shallow(level);
    if (node.IsMap()) return convert_map(node, level);
    Json list = Json::array();
    for (const YAML::Node& item : node) list.push_back(convert(item, level + 1));
    return list;
  }

 private:
  Json convert_map(const YAML::Node& node, int64_t level) {
    Json object = Json::object();
    std::set<std::string> keys;
    for (const auto& entry : node) {
      const std::string& key = entry.first.Scalar();
      bytes_ += std::ssize(key);
      require_new_key(key, !keys.insert(key).second, object.size() + 1);
      Json value = convert(entry.second, level + 1);
      if (key == "<<" && value.is_object()) {
        for (const auto& merged : value.items()) object.emplace(merged.key(), std::move(merged.value()));
      } else {
        object[key] = std::move(value);
      }
    }
    return object;
  }

  int64_t bytes_ = 0;
};

}  // namespace

Json parse_yaml(const std::string& text) {
  std::vector<YAML::Node> documents;
  try {
    std::string lines = text;  // The library takes no lone carriage return for a line's end.
    if (text.find('\n') == std::string::npos) std::ranges::replace(lines, '\r', '\n');
    restore_spaces(lines);
    require_an_end(lines);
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
  return Converter().convert(documents.front(), 1);
}

Json read_json_or_yaml(const std::filesystem::path& path) {
  const std::string text = read_text(path);
  const std::string extension = folded(path.extension().string());
  const bool is_json =
      extension == ".json" || (extension != ".yaml" && extension != ".yml" && trim(text).starts_with('{'));
  return is_json ? parse_json(text) : parse_yaml(text);
}

}  // namespace cplab

#include "reports/report.hpp"

#include <algorithm>

namespace cplab {
namespace {

/// Bytes that are not UTF-8, from a file name or a record's, become U+FFFD.
std::string compact(const Json& value) {
  return value.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

void write(std::string& text, const Json& value, size_t depth) {
  if (value.is_primitive() || value.empty() ||
      (value.is_array() && std::ranges::all_of(value, &Json::is_primitive))) {
    text += compact(value);
    return;
  }
  text += value.is_object() ? '{' : '[';
  for (auto item = value.begin(); item != value.end(); ++item) {
    text += item == value.begin() ? "\n" : ",\n";
    text.append(2 * (depth + 1), ' ');
    if (value.is_object()) text += compact(item.key()) + ": ";
    write(text, *item, depth + 1);
  }
  text += '\n';
  text.append(2 * depth, ' ');
  text += value.is_object() ? '}' : ']';
}

}  // namespace

void Report::describe(const Json& fields) {
  const std::scoped_lock lock(mutex_);
  environment_.update(fields, /*merge_objects=*/true);
}

void Report::add(Json result, bool finding) {
  const std::scoped_lock lock(mutex_);
  results_.push_back(std::move(result));
  has_finding_ = has_finding_ || finding;
}

void Report::checkpoint() const {
  if (listener_) listener_();
}

void Report::abort(std::string message) {
  const std::scoped_lock lock(mutex_);
  error_ = std::move(message);
}

bool Report::has_finding() const {
  const std::scoped_lock lock(mutex_);
  return has_finding_;
}

bool Report::is_empty() const {
  const std::scoped_lock lock(mutex_);
  return results_.empty();
}

Json Report::to_json() const {
  const std::scoped_lock lock(mutex_);
  Json json{
      {"schema_version", kSchemaVersion}, {"command", command_}, {"status", has_finding_ ? "fail" : "pass"}};
  if (error_) {
    json["status"] = "error";
    json["error"] = *error_;
  }
  json["environment"] = environment_;
  json["results"] = results_;
  return json;
}

std::string report_text(const Json& report) {
  std::string text;
  write(text, report, 0);
  return text + '\n';
}

}  // namespace cplab

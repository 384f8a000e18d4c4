#include "support/json_text.hpp"

#include <fmt/format.h>

#include <deque>
#include <string>

#include "support/error.hpp"
#include "support/json_object.hpp"
#include "support/limits.hpp"
#include "support/text.hpp"

namespace cplab {
namespace {

/// Builds a value from the parser's events. The library's own builder takes quadratic time on a large object,
/// lets a key be repeated, and has no limit on nesting.
class JsonBuilder final : public Json::json_sax_t {
 public:
  explicit JsonBuilder(Json& root) : root_(&root) {}

  bool null() override { return put(nullptr); }
  bool boolean(bool value) override { return put(value); }
  bool number_integer(int64_t value) override { return put(value); }
  bool number_unsigned(uint64_t value) override { return put(value); }
  bool number_float(double value, const std::string& /*text*/) override { return put(value); }
  bool string(std::string& value) override { return put(value); }
  bool binary(Json::binary_t& value) override { return put(value); }
  bool start_array(size_t /*size*/) override { return open(); }
  bool start_object(size_t /*size*/) override { return open(); }
  bool end_array() override { return close(std::move(open_.back().items)); }
  bool end_object() override { return close(std::move(open_.back().members).finish()); }

  bool key(std::string& key) override {
    open_.back().member = &open_.back().members.add(key);
    return true;
  }

  bool parse_error(size_t /*place*/, const std::string& /*token*/, const Json::exception& error) override {
    const std::string_view what = error.what();
    throw InputError(fmt::format("not valid JSON: {}.", what.substr(what.find("] ") + 2, 300)),
                     "Look there for a stray comma, a missing bracket or a quote that is not \".");
  }

 private:
  /// An array or an object whose closing bracket is still to come.
  struct Container {
    Json::array_t items;
    JsonObjectBuilder members;
    Json* member = nullptr;  // Where the value of the latest key goes. It stays null in an array.
  };

  bool put(Json value) {
    if (open_.empty()) {
      *root_ = std::move(value);
    } else if (open_.back().member != nullptr) {
      *open_.back().member = std::move(value);
    } else {
      open_.back().items.push_back(std::move(value));
    }
    return true;
  }

  bool open() {
    open_.emplace_back();
    require_shallow(std::ssize(open_));
    return true;
  }

  bool close(Json value) {
    open_.pop_back();
    return put(std::move(value));
  }

  Json* root_;
  std::deque<Container> open_;
};

}  // namespace

void require_shallow(int64_t levels) {
  if (levels <= limits::kFileLevels) return;
  throw InputError(fmt::format("it is nested past the limit of {} levels.", limits::kFileLevels),
                   "Flatten it.");
}

void require_new_key(const std::string& key, bool seen, size_t keys) {
  if (seen) throw InputError(fmt::format("the key {} is given twice.", quote(key)), "Keep one of them.");
  if (keys <= size_t{limits::kObjectKeys}) return;
  throw InputError(fmt::format("an object is past the limit of {}.", counted(limits::kObjectKeys, "key")),
                   "Check that this is the file that you meant.");
}

Json parse_json(std::string_view text) {
  Json value;
  JsonBuilder builder(value);
  Json::sax_parse(text, &builder, Json::input_format_t::json, /*strict=*/true, /*ignore_comments=*/true);
  return value;
}

std::string one_line(const Json& value) {
  return value.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

}  // namespace cplab

#include "support/json_text.hpp"

#include <fmt/format.h>

#include <set>
#include <string>
#include <vector>

#include "support/error.hpp"
#include "support/limits.hpp"
#include "support/text.hpp"

namespace cplab {
namespace {

/// Ordered objects find a key by scanning, so an object with millions of them would take hours.
constexpr size_t kKeysPerObject = 10'000;

/// A pass ahead of the parse. The library's own callback would do, but takes quadratic time on a long list.
class Inspector final : public Json::json_sax_t {
 public:
  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return true; }
  bool number_integer(int64_t /*value*/) override { return true; }
  bool number_unsigned(uint64_t /*value*/) override { return true; }
  bool number_float(double /*value*/, const std::string& /*text*/) override { return true; }
  bool string(std::string& /*value*/) override { return true; }
  bool binary(Json::binary_t& /*value*/) override { return true; }
  bool start_array(size_t /*size*/) override { return open(); }
  bool start_object(size_t /*size*/) override { return open(); }
  bool end_array() override { return close(); }
  bool end_object() override { return close(); }

  bool key(std::string& key) override {
    require_new_key(key, !open_.back().insert(key).second, open_.back().size());
    return true;
  }

  /// The parse itself will report it.
  bool parse_error(size_t /*place*/, const std::string& /*token*/,
                   const Json::exception& /*error*/) override {
    return false;
  }

 private:
  bool open() {
    open_.emplace_back();
    require_shallow(std::ssize(open_));
    return true;
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  std::vector<std::set<std::string>> open_;
};

}  // namespace

void require_shallow(int64_t levels) {
  if (levels <= limits::kFileLevels) return;
  throw InputError(fmt::format("it is nested past the limit of {} levels.", limits::kFileLevels),
                   "Flatten it.");
}

void require_new_key(const std::string& key, bool seen, size_t keys) {
  if (seen) throw InputError(fmt::format("the key {} is given twice.", quote(key)), "Keep one of them.");
  if (keys <= kKeysPerObject) return;
  throw InputError(fmt::format("an object is past the limit of {}.", counted(kKeysPerObject, "key")),
                   "Check that this is the file that you meant.");
}

Json parse_json(std::string_view text) {
  Inspector inspector;
  Json::sax_parse(text, &inspector, Json::input_format_t::json, /*strict=*/true, /*ignore_comments=*/true);
  try {
    return Json::parse(text, nullptr, /*allow_exceptions=*/true, /*ignore_comments=*/true);
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    throw InputError(fmt::format("not valid JSON: {}.", what.substr(what.find("] ") + 2, 300)),
                     "Look there for a stray comma, a missing bracket or a quote that is not \".");
  }
}

std::string one_line(const Json& value) {
  return value.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace);
}

}  // namespace cplab

#include "support/jsonl.hpp"

#include <fmt/format.h>

#include <cmath>
#include <iterator>
#include <optional>

#include "support/error.hpp"
#include "support/json_text.hpp"
#include "support/text.hpp"

namespace cplab {
namespace {

constexpr const char* kJsonlFormat =
    R"(Give one JSON object per line, with "input_ids", "length" or "lengths".)";

/// An input iterator over the file, for the JSON parser. All copies share one position, and two are equal
/// only at the end of the file.
struct Cursor {
  // NOLINTBEGIN(readability-identifier-naming): the standard's names
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = char;
  // NOLINTEND(readability-identifier-naming)

  Characters* characters;

  char operator*() const { return characters->peek().value_or('\0'); }
  Cursor& operator++() {
    characters->take();
    return *this;
  }
  bool operator==(const Cursor& /*end*/) const { return !characters->peek(); }
};

/// Collects the name and the length, or lengths, from one JSON object.
class Record final : public nlohmann::json::json_sax_t {
 public:
  explicit Record(int64_t line) : place_(fmt::format("line {}", line)) {}

  void tell(const LengthListener& listener) const {
    if (has_starts_) {
      throw InputError(place_ + R"( is a pack, whose documents "seq_start_id" marks.)",
                       R"(Export their "lengths" instead.)");
    }
    if (lengths_) {
      for (size_t i = 0; i < lengths_->size(); ++i)
        listener(fmt::format("{}, document {}", name_.empty() ? place_ : name_, i + 1), (*lengths_)[i]);
    } else if (tokens_ || length_) {
      listener(name_, tokens_ ? *tokens_ : *length_);
    } else {
      throw InputError(place_ + R"( has no "input_ids" and no length.)",
                       "Tokenise the data first, or export its lengths.");
    }
  }

  bool null() override { return true; }
  bool boolean(bool /*value*/) override { return other(); }
  bool binary(binary_t& /*value*/) override { return other(); }
  bool number_integer(int64_t value) override { return number(value); }
  bool number_unsigned(uint64_t value) override {
    return value > INT64_MAX ? other() : number(static_cast<int64_t>(value));
  }
  bool number_float(double value, const std::string& /*text*/) override {
    return std::abs(value) < 1e15 && value == std::floor(value) ? number(static_cast<int64_t>(value))
                                                                : other();
  }

  bool string(std::string& value) override {
    if (field_ == Field::name) name_ = value.substr(0, kLongestName);
    return other();
  }

  bool start_object(size_t /*size*/) override { return other() && open(); }
  bool end_object() override { return --depth_ >= 0; }
  bool end_array() override { return --depth_ >= 0; }

  bool start_array(size_t /*size*/) override {
    if (field_ == Field::tokens && tokens_ > 0) return other();  // A second row.
    if (field_ == Field::tokens) tokens_ = tokens_.value_or(0);
    if (field_ == Field::length && !lengths_) lengths_.emplace();
    return open();
  }

  bool key(std::string& key) override {
    if (depth_ > 1) return true;
    const std::string name = folded(key);
    key_ = key;
    field_ = Field::other;
    has_starts_ |= name == "seq-start-id";
    if (name == "input-ids") field_ = Field::tokens;
    if (name == "id" || name == "name") field_ = Field::name;
    if (name != "tokens" && is_length_heading(name)) field_ = Field::length;
    return true;
  }

  bool parse_error(size_t /*place*/, const std::string& token,
                   const nlohmann::json::exception& /*error*/) override {
    throw InputError(fmt::format("{} is not valid JSON, at {}.", place_,
                                 quote(token.substr(token.size() - std::min<size_t>(token.size(), 40)))),
                     kJsonlFormat);
  }

 private:
  enum class Field { other, tokens, length, name };
  static constexpr size_t kLongestName = 200;

  bool open() {
    require_shallow(++depth_);
    return true;
  }

  bool number(int64_t value) {
    if (field_ == Field::name) name_ = std::to_string(value);
    if (field_ == Field::tokens && tokens_) return ++*tokens_ > 0;
    if (field_ != Field::length || value < 0) return other();
    if (depth_ == 1) {
      length_ = value;
    } else {
      check_range(place_ + "'s number of documents", std::ssize(*lengths_) + 1, 1, limits::kSamples);
      lengths_->push_back(value);
    }
    return true;
  }

  /// Handles a value that is not a count of tokens, which is an error only in a field that must hold one.
  bool other() const {
    if (field_ != Field::tokens && field_ != Field::length) return true;
    throw InputError(fmt::format("{}: {} is not {}.", place_, quote(key_),
                                 field_ == Field::tokens ? "one list of numbers" : "a number of tokens"),
                     kJsonlFormat);
  }

  std::string place_;
  std::string key_;
  std::string name_;
  Field field_ = Field::other;
  int64_t depth_ = 0;
  bool has_starts_ = false;
  std::optional<int64_t> tokens_;
  std::optional<int64_t> length_;
  std::optional<std::vector<int64_t>> lengths_;
};

}  // namespace

void scan_jsonl(InputFile& file, const LengthListener& listener) {
  Characters characters(file);
  while (const std::optional<char> next = characters.peek()) {
    if (trim({&*next, 1}).empty()) {
      characters.take();
      continue;
    }
    if (*next != '{')
      throw InputError(fmt::format("line {} is not a JSON object.", characters.line()), kJsonlFormat);
    Record record(characters.line());
    nlohmann::json::sax_parse(Cursor{&characters}, Cursor{&characters}, &record,
                              nlohmann::json::input_format_t::json, /*strict=*/false);
    record.tell(listener);
  }
}

}  // namespace cplab

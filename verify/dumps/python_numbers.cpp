#include "verify/dumps/python_numbers.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "support/error.hpp"

namespace cplab::dumps {
namespace {

constexpr size_t kMostListLevels = 8;
constexpr int64_t kMostNumberVisits = int64_t{1} << 23;  // Shared lists can unfold into any number.

/// Returns a short bytes object. Protocol 2 writes one as _codecs.encode(text, "latin1"), in UTF-8.
std::string short_bytes_in(const Pickle::Value& value) {
  constexpr size_t kLongest = 32;
  if (value.kind == Pickle::Value::Kind::bytes) return std::string(value.text.substr(0, kLongest));
  if (value.arguments == nullptr || value.arguments->items.empty()) return "";
  std::string bytes;
  for (const unsigned char c : value.arguments->items.front()->text.substr(0, kLongest)) {
    if ((c & 0xc0U) == 0x80 && !bytes.empty()) {
      bytes.back() = static_cast<char>((static_cast<unsigned char>(bytes.back()) << 6U) | (c & 0x3fU));
    } else {
      bytes += static_cast<char>(c);
    }
  }
  return bytes;
}

double half_value(uint64_t bits) {
  const auto exponent = static_cast<int>((bits >> 10U) & 31U);
  const auto fraction = static_cast<double>(bits & 1023U);
  double size = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
  if (exponent == 31) size = fraction == 0 ? INFINITY : NAN;
  return (bits & 0x8000U) != 0 ? -size : size;
}

}  // namespace

std::optional<PythonNumbers::Number> PythonNumbers::number_in(const Pickle::Value& value) {
  using enum Pickle::Value::Kind;
  if (value.kind == integer) return value.number;
  if (value.kind == real) return std::bit_cast<double>(value.number);
  // NumPy pickles a scalar as scalar(dtype("f4", ...), its bytes).
  if (value.kind != object || !value.text.ends_with("multiarray.scalar") ||
      value.arguments->items.size() != 2)
    return std::nullopt;
  const Pickle::Value* dtype = value.arguments->items[0]->arguments;
  const std::string data = short_bytes_in(*value.arguments->items[1]);
  if (dtype == nullptr || dtype->items.empty() || data.empty() || data.size() > 8) return std::nullopt;
  const std::string_view type = dtype->items[0]->text;
  const uint64_t bits = little_endian(data);
  const size_t unused = 64 - 8 * data.size();
  if (type == "f8") return std::bit_cast<double>(bits);
  if (type == "f4") return double{std::bit_cast<float>(static_cast<uint32_t>(bits))};
  if (type == "f2") return half_value(bits);
  if (type.starts_with('i')) return static_cast<int64_t>(bits << unused) >> unused;
  if (type.starts_with('u') || type == "b1") return static_cast<int64_t>(bits);
  return std::nullopt;
}

bool PythonNumbers::collect(const Pickle::Value& value, const std::vector<int64_t>& shape, size_t axis,
                            std::vector<Number>& numbers) {
  if (++visits_ > kMostNumberVisits)
    throw InputError("it holds too many plain numbers.", "Dump tensors, and not lists.");
  if (axis == shape.size()) {
    const std::optional<Number> number = number_in(value);
    if (number) numbers.push_back(*number);
    return number.has_value();
  }
  return value.kind == Pickle::Value::Kind::list && std::ssize(value.items) == shape[axis] &&
         std::ranges::all_of(value.items, [&](const Pickle::Value* item) {
           return collect(*item, shape, axis + 1, numbers);
         });
}

std::optional<StoredTensor> PythonNumbers::store(const Pickle::Value& value) {
  StoredTensor stored{.offset = std::ssize(bytes_), .form = Form::number};
  for (const Pickle::Value* first = &value; first->kind == Pickle::Value::Kind::list;
       first = first->items.front()) {
    if (first->items.empty() || stored.shape.size() == kMostListLevels) return std::nullopt;
    stored.shape.push_back(std::ssize(first->items));
  }
  std::vector<Number> numbers;
  if (!collect(value, stored.shape, 0, numbers)) return std::nullopt;
  const bool are_whole =
      std::ranges::all_of(numbers, [](const Number& one) { return std::holds_alternative<int64_t>(one); });
  stored.element = are_whole ? Element::int64 : Element::float64;
  stored.strides = dense_strides(stored.shape);
  for (const Number& number : numbers) {
    using Raw = std::array<char, 8>;
    const Raw raw =
        are_whole ? std::bit_cast<Raw>(std::get<int64_t>(number))
                  : std::bit_cast<Raw>(std::visit([](auto one) { return static_cast<double>(one); }, number));
    bytes_.append(raw.begin(), raw.end());
  }
  return stored;
}

}  // namespace cplab::dumps

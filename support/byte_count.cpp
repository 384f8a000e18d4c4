#include "support/byte_count.hpp"

#include <fmt/format.h>

#include <cmath>
#include <map>
#include <string>

#include "support/digits.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

namespace cplab {
namespace {

std::map<std::string, double> byte_units() {
  std::map<std::string, double> units{{"", 1}, {"b", 1}};
  double decimal = 1;
  double binary = 1;
  for (const std::string prefix : {"k", "m", "g", "t"}) {
    decimal *= 1000;
    binary *= 1024;
    units.insert(
        {{prefix + "b", decimal}, {prefix, binary}, {prefix + "i", binary}, {prefix + "ib", binary}});
  }
  return units;
}

}  // namespace

int64_t parse_byte_count(std::string_view field, std::string_view text) {
  if (const auto exact = whole_number(trim(text))) return check_range(field, *exact, 1, INT64_MAX);
  const std::map<std::string, double> units = byte_units();
  if (const auto number = number_and_unit(text); number && units.contains(number->second)) {
    const double unit = units.at(number->second);
    const double bytes = number->first * unit;
    // A fraction of a single byte, as in "79.5", has lost its unit.
    if (bytes >= 1 && bytes < 0x1p63 && (unit > 1 || bytes == std::floor(bytes))) return std::llround(bytes);
  }
  throw InputError(
      fmt::format("{} cannot be {}.", field, quote(text)),
      "Give an amount of memory such as 141GB or 80GiB. GB is 10^9 bytes, and GiB or g is 2^30.");
}

}  // namespace cplab

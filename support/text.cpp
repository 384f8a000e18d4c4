#include "support/text.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <cctype>
#include <charconv>
#include <cmath>
#include <initializer_list>
#include <iostream>
#include <locale>
#include <numeric>

#include "support/aliases.hpp"
#include "support/arithmetic.hpp"
#include "support/error.hpp"

namespace cplab {
namespace {

bool notes_are_muted = false;

/// Formats a value to three significant digits in the largest unit that fits. Each unit is `step` times the
/// one before it.
std::string scaled(double value, double step, std::initializer_list<const char*> units) {
  const auto* unit = units.begin();
  for (; std::abs(value) >= 999.5 && unit + 1 != units.end(); ++unit) value /= step;
  int decimals = 0;
  if (value < 99.95) decimals = value < 9.995 ? 2 : 1;
  return std::string(trim(fmt::format("{:.{}f} {}", value, decimals, *unit)));
}

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  for (const char c : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t best = std::min({row[j] + 1, row[j - 1] + 1, diagonal + (c == b[j - 1] ? 0 : 1)});
      diagonal = row[j];
      row[j] = best;
    }
  }
  return row.back();
}

/// Returns the length in bytes of the printable UTF-8 character that starts `text`, or 0 if none does.
size_t printable_prefix(std::string_view text) {
  if (text.front() == '\n' || (text.front() >= ' ' && text.front() <= '~')) return 1;
  static const auto& utf8 =
      std::use_facet<std::codecvt<char32_t, char8_t, std::mbstate_t>>(std::locale::classic());
  const auto* begin = reinterpret_cast<const char8_t*>(text.data());
  const char8_t* end = begin;
  std::mbstate_t state{};
  char32_t code = 0;
  char32_t* after_code = nullptr;
  utf8.in(state, begin, begin + text.size(), end, &code, &code + 1, after_code);
  // Below U+00A0, only control characters are left. XML forbids the others.
  const bool is_forbidden =
      code < 0xa0 || (code >= 0xd800 && code < 0xe000) || code == 0xfffe || code == 0xffff;
  return is_forbidden ? 0 : end - begin;
}

void append_range(std::vector<int64_t>& values, std::string_view field, std::string_view range) {
  const size_t dots = range.find("..");
  const int64_t first = parse_size(field, range.substr(0, dots));
  const int64_t last = parse_size(field, range.substr(dots + 2));
  if (first < 1 || last < first) {
    throw InputError(fmt::format("{} has the range {}, which doubling cannot cover.", field, quote(range)),
                     "Go from a number above 0 up to a larger one, as in 4k..1m.");
  }
  values.push_back(first);
  while (values.back() <= last / 2) values.push_back(2 * values.back());
  if (values.back() != last)
    note(fmt::format("{} {} doubles, and so ends at {}.", field, range, with_commas(values.back())));
}

}  // namespace

std::string with_commas(int64_t value) {
  std::string text = std::to_string(value);
  for (auto at = std::ssize(text) - 3; at > (value < 0 ? 1 : 0); at -= 3) text.insert(at, 1, ',');
  return text;
}

std::string counted(int64_t count, std::string_view noun) {
  if (count == 1) return fmt::format("1 {}", noun);
  return fmt::format("{} {}{}", with_commas(count), noun,
                     noun.ends_with("ch") || noun.ends_with("s") ? "es" : "s");
}

std::string format_bytes(double bytes) {
  if (bytes < 1000) return fmt::format("{:.0f} B", bytes);
  return scaled(bytes / 1024, 1024, {"KiB", "MiB", "GiB", "TiB", "PiB"});
}

std::string format_seconds(double seconds) {
  return scaled(seconds * 1e6, 1000, {"us", "ms", "s"});
}

std::string format_rate(double per_second) {
  return scaled(per_second, 1000, {"", "k", "M", "G", "T"});
}

std::string format_error(double error) {
  return error == 0 ? "0" : fmt::format("{:.1e}", error);
}

std::string format_size(int64_t value) {
  if (value == 0 || value % 1024 != 0) return with_commas(value);
  return value % (1 << 20) == 0 ? fmt::format("{}m", value >> 20) : fmt::format("{}k", value >> 10);
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const size_t size = printable_prefix(text);
    result += size > 0 ? std::string(text.substr(0, size))
                       : fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
    text.remove_prefix(std::max<size_t>(size, 1));
  }
  return result;
}

std::string printable_line(std::string_view text) {
  std::string line = printable(text);
  std::ranges::replace(line, '\n', ' ');
  return line;
}

std::string quote(std::string_view text) {
  constexpr size_t kShown = 60;
  return fmt::format("\"{}{}\"", printable(text.substr(0, kShown)), text.size() > kShown ? "..." : "");
}

void note(std::string_view text) {
  if (!notes_are_muted) std::cerr << "note: " << printable(text) << '\n';
}

void mute_notes() {
  notes_are_muted = true;
}

void print_error(std::string_view message) {
  const std::string shown = printable(message);
  std::string text;
  for (const std::string_view line : split(shown, '\n'))
    text += fmt::format("{:7}{}\n", text.empty() ? "error:" : "", line);
  std::cerr << text;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t at = text.find(separator); at != std::string_view::npos; at = text.find(separator)) {
    parts.push_back(trim(text.substr(0, at)));
    text.remove_prefix(at + 1);
  }
  parts.push_back(trim(text));
  return parts;
}

int64_t check_range(std::string_view field, int64_t value, int64_t low, int64_t high) {
  if (value >= low && value <= high) return value;
  const std::string why =
      value > high ? "past the limit of " + with_commas(high) : "below the minimum of " + with_commas(low);
  throw InputError(fmt::format("{} is {}, {}.", field, with_commas(value), why),
                   fmt::format("Give a number from {} to {}.", with_commas(low), with_commas(high)));
}

void require_multiple(std::string_view field, int64_t value, std::string_view divisor_field,
                      int64_t divisor) {
  if (value % divisor == 0) return;
  throw InputError(
      fmt::format("{} is {}, which is not a multiple of {} {}.", field, value, divisor_field, divisor),
      fmt::format("Set {} to a multiple of {}, such as {}.", field, divisor, round_up(value, divisor)));
}

int64_t parse_size(std::string_view field, std::string_view text) {
  text = trim(text);
  int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const std::string suffix = folded(text.substr(end - text.data()));
  const size_t power = suffix.empty() ? 0 : std::string_view("?kmg").find(suffix);
  if (error == std::errc::invalid_argument || suffix.size() > 1 || suffix == "?" || power > 3) {
    throw InputError(fmt::format("{} is {}, which is not a whole number.", field, quote(text)),
                     "Write it like 4096 or 4k; k is 1,024 and m is 1,048,576.");
  }
  if (error != std::errc{} || __builtin_mul_overflow(value, int64_t{1} << (10 * power), &value)) {
    throw InputError(fmt::format("{} is {}, past the limit of 64-bit numbers.", field, quote(text)),
                     "Give a smaller number.");
  }
  return value;
}

std::vector<int64_t> parse_sizes(std::string_view field, std::string_view text) {
  text = trim(text);
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  std::vector<int64_t> values;
  for (const std::string_view part : split(text, ',')) {
    if (!values.empty() && part.size() == 3 && part.front() == '0') {
      throw InputError(
          fmt::format("{} is {}, which looks like one number with commas in it.", field, quote(text)),
          "Commas separate values: write 500,000 as 500000.");
    }
    if (part.find("..") == std::string_view::npos) {
      values.push_back(parse_size(field, part));
    } else {
      append_range(values, field, part);
    }
  }
  const bool one_number =
      values.size() == 2 && values[0] > 0 && text == with_commas(values[0] % 1000 * 1000 + values[1] % 1000);
  if (one_number && !std::has_single_bit(static_cast<uint64_t>(values[1]))) {
    note(fmt::format("{} {} is taken as two values; one number has no commas.", field, quote(text)));
  }
  return values;
}

std::optional<std::pair<double, std::string>> number_and_unit(std::string_view text) {
  text = trim(text);
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || !std::isfinite(value)) return std::nullopt;
  return std::pair(value, folded(trim(text.substr(end - text.data()))));
}

std::string folded(std::string_view text) {
  std::string result;
  for (const unsigned char c : text) result += c == '_' ? '-' : static_cast<char>(std::tolower(c));
  return result;
}

std::string shell_line(const std::vector<std::string>& words) {
  const auto is_plain = [](unsigned char c) {
    return std::isalnum(c) != 0 || std::string_view("_-+=.,/:@%").find(c) != std::string_view::npos;
  };
  std::string line;
  for (const std::string& word : words) {
    if (!line.empty()) line += ' ';
    if (!word.empty() && std::ranges::all_of(word, is_plain)) {
      line += word;
      continue;
    }
    if (printable_line(word) != word) {
      // Such a word cannot be shown as it is, so its bytes are written as the escapes of $'...'.
      line += "$'";
      for (const unsigned char c : word)
        line += is_plain(c) ? std::string(1, static_cast<char>(c)) : fmt::format("\\{:03o}", c);
      line += '\'';
      continue;
    }
    line += '\'';
    for (const char c : word) line += c == '\'' ? R"('\'')" : std::string(1, c);
    line += '\'';
  }
  return line;
}

size_t parse_choice(std::string_view field, std::string_view text,
                    const std::vector<std::string_view>& choices) {
  const std::string typed = folded(trim(text));
  for (const std::string_view name : {std::string_view(typed), canonical_name(typed)}) {
    const auto found = std::ranges::find(choices, name, folded);
    if (found != choices.end()) return found - choices.begin();
  }
  throw InputError(fmt::format("{} cannot be {}.", field, quote(text)), suggest(text, choices));
}

std::string suggest(std::string_view text, const std::vector<std::string_view>& choices) {
  const std::string wanted = folded(text.substr(0, 100));
  const auto distance = [&](std::string_view choice) { return edit_distance(wanted, folded(choice)); };
  const auto nearest = std::ranges::min_element(choices, {}, distance);
  const bool near = nearest != choices.end() && distance(*nearest) <= (wanted.size() + 3) / 4;
  return fmt::format("{}Choose from: {}.", near ? fmt::format("Did you mean \"{}\"? ", *nearest) : "",
                     fmt::join(choices, ", "));
}

}  // namespace cplab

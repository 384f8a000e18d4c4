#pragma once

#include <CLI/CLI.hpp>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "support/names.hpp"

/// Flags whose values cplab parses itself, so that "4k" works everywhere and every error names the way out.
namespace cplab::cli {

/// Declares a flag with one value. If the flag is given, `take` is called with that value.
CLI::Option* add_flag_value(CLI::App& app, const std::string& flag, const std::string& type,
                            const std::string& help, const std::function<void(const std::string&)>& take);

/// Declares a flag with a list of values, given as "1,2", as "1 2" or by repeating the flag. `take` is called
/// once, with the values joined by commas.
CLI::Option* add_flag_list(CLI::App& app, const std::string& flag, const std::string& type,
                           const std::string& help, const std::function<void(const std::string&)>& take);

/// Declares --set KEY=VALUE, which may be repeated.
void add_settings(CLI::App& app, std::vector<std::string>& settings, const std::string& help);

struct Bounds {
  int64_t low;
  int64_t high;
};

/// Declares a flag for a whole number within `bounds`. `target` is an integer or an optional integer.
template <class Target>
CLI::Option* add_number(CLI::App& app, const std::string& flag, Target& target, Bounds bounds,
                        const std::string& help) {
  return add_flag_value(app, flag, "N", help, [=, &target](const std::string& text) {
    target = check_range(flag, parse_size(flag, text), bounds.low,
                         bounds.high);  // NOLINT(*-narrowing-conversions)
  });
}

/// Declares a flag that takes one of an enum's names. The help shows the current `target` as the default.
template <class Enum>
CLI::Option* add_choice(CLI::App& app, const std::string& flag, Enum& target) {
  const std::string help =
      fmt::format("{} (default: {})", fmt::join(names_of(target), ", "), name_of(target));
  return add_flag_value(app, flag, "NAME", help,
                        [=, &target](const std::string& text) { target = parse_name<Enum>(flag, text); });
}

/// Parses a number of seconds. Throws an InputError unless it is above 0 and at most 30 days.
double parse_timeout(const std::string& text);

}  // namespace cplab::cli

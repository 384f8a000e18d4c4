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

/// Calls `take` with the flag's value, if it is given.
CLI::Option* add_flag_value(CLI::App& app, const std::string& flag, const std::string& type,
                            const std::string& help, const std::function<void(const std::string&)>& take);

/// The same for a list, with commas between the values however they were given: "1,2", "1 2" or the flag
/// twice.
CLI::Option* add_flag_list(CLI::App& app, const std::string& flag, const std::string& type,
                           const std::string& help, const std::function<void(const std::string&)>& take);

/// --set KEY=VALUE, any number of times.
void add_settings(CLI::App& app, std::vector<std::string>& settings, const std::string& help);

struct Bounds {
  int64_t low;
  int64_t high;
};

/// `target` is an integer, or an optional one.
template <class Target>
CLI::Option* add_number(CLI::App& app, const std::string& flag, Target& target, Bounds bounds,
                        const std::string& help) {
  return add_flag_value(app, flag, "N", help, [=, &target](const std::string& text) {
    target = check_range(flag, parse_size(flag, text), bounds.low,
                         bounds.high);  // NOLINT(*-narrowing-conversions)
  });
}

template <class Enum>
CLI::Option* add_choice(CLI::App& app, const std::string& flag, Enum& target) {
  const std::string help =
      fmt::format("{} (default: {})", fmt::join(names_of(target), ", "), name_of(target));
  return add_flag_value(app, flag, "NAME", help,
                        [=, &target](const std::string& text) { target = parse_name<Enum>(flag, text); });
}

double parse_timeout(const std::string& text);

}  // namespace cplab::cli

#pragma once

#include <string>
#include <string_view>

#include "diagnose/launch/settings.hpp"
#include "diagnose/logs/log.hpp"

namespace cplab::triage {

/// Returns a regular expression that matches every line in which `read_settings` might find a setting.
std::string settings_expression();

/// Adds any job settings in a line to `log`, and returns whether there were any. It reads echoed flags,
/// Hydra's overrides, dumps of arguments or configurations, NeMo's rank groups and Megatron's summary of its
/// sizes. Of two values for a setting the first wins, unless the later one has a more reliable source. `line`
/// need only have its file and number.
bool read_settings(std::string_view text, const Line& line, Log& log);

/// Replaces the settings that the log says were asked for with those that the user gives.
void overrule(Log& log, const preflight::Settings& settings);

/// Returns the part of `text` that is worth showing for a match at `place`.
std::string excerpt(std::string_view text, size_t place);

}  // namespace cplab::triage

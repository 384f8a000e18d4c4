#pragma once

#include <string>
#include <string_view>

#include "diagnose/launch/settings.hpp"
#include "diagnose/logs/log.hpp"

namespace cplab::triage {

/// A regular expression for the lines that `read_settings` could make something of.
std::string settings_expression();

/// Takes what a line says of the job: echoed flags, Hydra's overrides, a dump of arguments or of a
/// configuration, NeMo's rank groups, or Megatron's summary of its sizes. Of two values the first holds,
/// unless the later is more to be trusted. `line` has no text yet. Returns whether there was anything.
bool read_settings(std::string_view text, const Line& line, Log& log);

/// Takes what the user says was asked for, over anything that the log says.
void overrule(Log& log, const preflight::Settings& settings);

/// What of `text` is worth showing for a match at `place`.
std::string excerpt(std::string_view text, size_t place);

}  // namespace cplab::triage

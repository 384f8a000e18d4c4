#pragma once

#include <string>
#include <vector>

#include "diagnose/logs/log.hpp"
#include "repro/signatures/signature.hpp"

namespace cplab::triage {

/// What one signature makes of a log.
struct Reading {
  size_t signature;
  bool is_confirmed = false;                           ///< Otherwise it is only a lead.
  std::vector<Line> evidence;                          ///< Any error comes first.
  std::vector<std::pair<std::string, Quantity>> keys;  ///< Of a scenario.
  std::string shows;
  std::string text;
  std::string remedy;
  std::string workaround;
};

/// One for each signature that fits, those that are confirmed first. A time-out or the like is passed over if
/// some rank has an error of its own, which explains it.
std::vector<Reading> readings_of(const Log& log, const std::vector<Signature>& signatures);

}  // namespace cplab::triage

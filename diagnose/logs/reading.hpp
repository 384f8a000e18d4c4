#pragma once

#include <string>
#include <vector>

#include "diagnose/logs/log.hpp"
#include "repro/signatures/signature.hpp"

namespace cplab::triage {

/// The interpretation of a log according to one signature.
struct Reading {
  size_t signature;
  bool is_confirmed = false;                           ///< If this is false, the reading is only a lead.
  std::vector<Line> evidence;                          ///< The lines that support it, with any error first.
  std::vector<std::pair<std::string, Quantity>> keys;  ///< The scenario keys that the log gives values for.
  std::string shows;
  std::string text;
  std::string remedy;
  std::string workaround;
};

/// Returns a reading for each signature that matches, with the confirmed ones first. A secondary error such
/// as a timeout is skipped if some rank has an error of its own, which explains it.
std::vector<Reading> readings_of(const Log& log, const std::vector<Signature>& signatures);

}  // namespace cplab::triage

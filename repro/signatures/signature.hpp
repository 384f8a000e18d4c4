#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "repro/signatures/pattern.hpp"
#include "support/expression.hpp"
#include "support/json_fields.hpp"

namespace cplab::triage {

/// The form that a failure takes in a log. docs/triage.md describes the fields. Its conditions and values are
/// expressions, and its texts have them in braces.
struct Signature {
  using Definitions = std::vector<std::pair<std::string, std::string>>;

  /// Tried in turn: the first whose values are all known is used.
  using Text = std::vector<std::string>;

  std::optional<Pattern> line;  ///< Without one, it is looked for in the settings alone.
  std::optional<Pattern> context;
  Definitions let;
  std::string fits = "1";
  std::optional<std::string> confirms;
  Definitions set;
  Text shows;
  Text reading;
  Text remedy;
  Text workaround;
  std::string kind;  ///< For one that has no case.
};

/// Throws an InputError that names the field, also for an expression with a name that means nothing.
std::vector<Signature> parse_signatures(const Field& list);

/// With each {expression} worked out and written with commas, and each {=expression} without. Empty if every
/// alternative has one that is unknown.
std::string fill(const Signature::Text& alternatives, const Lookup& lookup);

}  // namespace cplab::triage

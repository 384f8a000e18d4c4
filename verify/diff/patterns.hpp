#pragma once

#include <optional>
#include <string>

#include "support/json_text.hpp"
#include "verify/diff/pairing.hpp"

/// The forms that a mismatch takes. Each test gives nothing unless its pattern accounts for the wrong tokens.
namespace cplab::diff {

enum class Diagnosis { order, scale, edges, dropped, nan, unknown };
inline Names names_of(Diagnosis /*tag*/) {
  return {"order", "scale", "edges", "dropped", "nan", "unknown"};
}

struct Pattern {
  Diagnosis diagnosis;
  std::string text;               ///< One or more sentences.
  Json details = Json::object();  ///< Its numbers and names, for the report.
  std::optional<int64_t> token;   ///< The first that shows it, if that is not the first that is wrong.
};

using PatternTest = std::optional<Pattern> (*)(const Pairing&, const Rows&);

std::optional<Pattern> non_finite_values(const Pairing& pairing, const Rows& rows);
std::optional<Pattern> missing_tokens(const Pairing& pairing, const Rows& rows);
std::optional<Pattern> zeroed_tokens(const Pairing& pairing, const Rows& rows);

/// One factor for all, or one for each rank. It alone can find fault where no token is wrong.
std::optional<Pattern> constant_factor(const Pairing& pairing, const Rows& rows);

std::optional<Pattern> another_layout(const Pairing& pairing, const Rows& rows);

/// Wrong rows that are other tokens' right ones: a shift, ranks out of order, or any other order.
std::optional<Pattern> moved_tokens(const Pairing& pairing, const Rows& rows);

std::optional<Pattern> errors_at_edges(const Pairing& pairing, const Rows& rows);

}  // namespace cplab::diff

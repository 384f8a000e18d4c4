#pragma once

#include <optional>
#include <string>

#include "support/json_text.hpp"
#include "verify/diff/survey.hpp"

/// The patterns that a mismatch can have. Each test below returns nothing unless its pattern accounts for the
/// wrong tokens.
namespace cplab::diff {

enum class Diagnosis { order, scale, edges, dropped, nan, unknown };
inline Names names_of(Diagnosis /*tag*/) {
  return {"order", "scale", "edges", "dropped", "nan", "unknown"};
}

struct Pattern {
  Diagnosis diagnosis;
  std::string text;               ///< One or more sentences.
  Json details = Json::object();  ///< Its numbers and names, for the report.
  /// The first token that shows the pattern, if that is not the first wrong token.
  std::optional<int64_t> token;
};

using PatternTest = std::optional<Pattern> (*)(const Pairing&, const Survey&);

std::optional<Pattern> non_finite_values(const Pairing& pairing, const Survey& survey);
std::optional<Pattern> missing_tokens(const Pairing& pairing, const Survey& survey);
std::optional<Pattern> zeroed_tokens(const Pairing& pairing, const Survey& survey);

/// Tests for one factor on all values, or one for each rank. It is the only test that can report a mismatch
/// when every token is within its tolerance.
std::optional<Pattern> constant_factor(const Pairing& pairing, const Survey& survey);

/// Tests whether the tensor matches in some other layout. It needs no survey.
std::optional<Pattern> in_another_layout(const Pairing& pairing);

/// Tests whether the wrong rows hold other tokens' correct values, because of a shift, ranks in the wrong
/// order, or any other permutation.
std::optional<Pattern> moved_tokens(const Pairing& pairing, const Survey& survey);

std::optional<Pattern> errors_at_edges(const Pairing& pairing, const Survey& survey);

}  // namespace cplab::diff

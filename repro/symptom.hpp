#pragma once

#include <optional>
#include <string>

#include "step/trial.hpp"

namespace cplab {

/// What two failures at different sizes have in common when they are the same bug.
struct Symptom {
  Outcome outcome = Outcome::pass;
  Stage stage = Stage::configure;
  Direction pass = Direction::forward;
  std::optional<LayerKind> mixer;  ///< If the stage is a layer's.
  std::string wording;             ///< Of an error, without its numbers.

  bool operator==(const Symptom&) const = default;

  /// Whether it takes the reference to see it.
  bool is_silent() const { return outcome == Outcome::mismatch || outcome == Outcome::nan; }
};

Symptom symptom_of(const Trial& trial, const Scenario& scenario);

/// The largest share of its tolerance that any tensor uses, if numbers were compared.
std::optional<double> share_of_tolerance(const Trial& trial);

}  // namespace cplab

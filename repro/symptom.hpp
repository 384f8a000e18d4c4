#pragma once

#include <optional>
#include <string>

#include "step/trial.hpp"

namespace cplab {

/// What two failures at different sizes have in common when they come from the same bug.
struct Symptom {
  Outcome outcome = Outcome::pass;
  Stage stage = Stage::configure;
  Direction pass = Direction::forward;
  std::optional<LayerKind> mixer;  ///< The kind of mixer, if the stage is a mixer.
  std::string wording;             ///< An error's message without its numbers.

  bool operator==(const Symptom&) const = default;

  /// Returns whether the failure shows only in a comparison with the reference.
  bool is_silent() const { return outcome == Outcome::mismatch || outcome == Outcome::nan; }
};

/// Returns the symptom of a run of `scenario`. If the run passed, its outcome is `pass`.
Symptom symptom_of(const Trial& trial, const Scenario& scenario);

/// Returns the largest error / tolerance among the run's tensors, or nothing if no numbers were compared.
std::optional<double> share_of_tolerance(const Trial& trial);

}  // namespace cplab

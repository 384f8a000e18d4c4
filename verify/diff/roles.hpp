#pragma once

#include <string_view>

/// This file says what a dumped value is, as far as its name tells. docs/diff.md lists the words for users.
namespace cplab::diff {

bool names_gradient(std::string_view name);  ///< "grad.wq", "wq.grad", "dq"
bool names_loss(std::string_view name);      ///< "loss", "lm_loss", but not "grad.loss_scale"

/// Returns true for a module's parameter or its gradient, such as "grad.mlp.weight" or "_flat_param".
bool names_parameter(std::string_view name);

/// Returns true for what flows through a layer, or its gradient, such as "hidden" or "grad.input".
bool names_activation(std::string_view name);

/// Returns true for a number that describes a run, and may well differ in two correct ones: "rank",
/// "cp_size", "step_time".
bool names_setting(std::string_view name);

}  // namespace cplab::diff

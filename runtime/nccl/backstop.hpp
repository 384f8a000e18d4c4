#pragma once

/// PyTorch has watchdogs of its own. They are kept as a backstop behind cplab's, whose message names the
/// ranks.
namespace cplab::nccl {

/// Returns the timeout for a process group, which is longer than any wait that cplab's watchdog allows.
double backstop_seconds(double timeout_seconds);

/// Sets the variables that PyTorch reads when it makes a process group. The time limits among them keep any
/// value that the user has given them.
void set_backstop_variables(double timeout_seconds);

}  // namespace cplab::nccl

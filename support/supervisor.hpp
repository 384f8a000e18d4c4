#pragma once

#include <string_view>

namespace cplab {

/// A supervisor is a second copy of this program that stands between cplab and someone else's command. It
/// makes sure that nothing of that command outlives cplab, even when cplab is killed by SIGKILL and can clean
/// up nothing itself.
///
/// ChildProcess starts it with the arguments {kSupervisorName, FOLDER, COMMAND...} and with a socket, the
/// lifeline, as file kLifeline. The supervisor starts the command and writes one int to the lifeline, which
/// is 0 or the errno of a failed start. It then waits until one of three things happens:
/// - The command exits.
/// - A byte arrives on the lifeline, which is cplab's request to stop.
/// - The lifeline closes, which means that cplab has died or is about to.
///
/// In each case it kills all of the command's descendants, including those that have left its process group
/// or session, and ends with the command's own status. In the last case it also removes FOLDER.
inline constexpr std::string_view kSupervisorName = "subject-supervisor";
inline constexpr int kLifeline = 3;

/// Does the supervisor's work and exits if this process was started as one, and otherwise returns. Call it
/// first in main().
void supervise_if_asked(int argc, char** argv);

}  // namespace cplab

#pragma once

#include <exception>

#include "runtime/launch.hpp"

namespace cplab {

/// A rank with a fresh meter, whose `world` writes to `log`.
Rank make_rank(const Group& world, std::shared_ptr<CallLog> log, size_t index, const LaunchOptions& options);

/// Makes the calling thread a rank's, and runs `body` on it. Of the ranks that share its cores, it is number
/// `seat`. Returns the exception if it was the machine's failure rather than the rank's.
std::exception_ptr run_rank(const Rank& rank, int seat, const LaunchOptions& options,
                            const std::function<void(const Rank&)>& body, RankOutcome& outcome);

}  // namespace cplab

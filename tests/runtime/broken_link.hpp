#pragma once

#include <atomic>

namespace cplab {

/// The part of the transport whose library calls fail from now on, as they do once rank 2 has died.
enum class BrokenLink { none, mailbox, wire };
inline std::atomic<BrokenLink> broken_link = BrokenLink::none;

}  // namespace cplab

#pragma once

#include <cstdint>

/// The limits on input, which are checked before the work that they bound. docs/commands.md lists them for
/// users.
namespace cplab::limits {

inline constexpr int64_t kSequenceTokens = int64_t{1} << 24;
inline constexpr int kThreadRanks = 1024;
inline constexpr int kWorldSize = 1 << 20;
inline constexpr int64_t kSamples = int64_t{1} << 20;
inline constexpr int64_t kWidth = int64_t{1} << 16;  ///< Channels, heads, head size, experts.
inline constexpr int64_t kDraws = 100'000;           ///< Scenarios in one exploration.
inline constexpr int64_t kSweepRows = 100'000;
inline constexpr int64_t kSweepDocuments = int64_t{1} << 26;  ///< Summed over all the rows of a sweep.
inline constexpr int64_t kFileBytes = int64_t{64} << 20;
inline constexpr int64_t kReportBytes = int64_t{2} << 30;  ///< A large sweep's report exceeds kFileBytes.
inline constexpr int kFileLevels = 64;
inline constexpr int64_t kObjectKeys = int64_t{1} << 20;  ///< Enough for a tokenizer's vocabulary.

}  // namespace cplab::limits

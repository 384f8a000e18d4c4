#pragma once

#include <filesystem>

#include "diagnose/launch/rules.hpp"
#include "support/length_list.hpp"

namespace cplab::preflight {

/// Streams the lengths in a data set: FASTA, JSONL or a list, told apart by how the file begins.
void scan_data(const std::filesystem::path& path, const LengthListener& listener);

/// How a framework's own data path pads.
struct Padding {
  int64_t needed;          ///< What the launch needs every sequence to be a multiple of.
  int64_t applied;         ///< What the framework pads to by itself.
  int64_t added;           ///< Tokens that it puts in front of each record.
  int64_t least_length;    ///< What it pads each up to.
  int64_t rows_per_batch;  ///< Records that are padded to their longest, in the file's order.

  explicit Padding(const Launch& launch);

  /// A record's length once the framework has padded it.
  int64_t arriving(int64_t length) const;
};

struct DataSummary {
  int64_t records = 0;
  int64_t tokens = 0;
  int64_t shortest = 0;
  int64_t longest = 0;
  std::optional<int64_t> multiple;  ///< Unless the launch does not say enough.
  int64_t breaking = 0;             ///< Records.
  int64_t padding = 0;              ///< Tokens, once every record is padded to that multiple.
  std::optional<int64_t> first_breaking_length;
};

/// Reads the file to its end whatever the launch, and adds to `verdict` the first `most_listed` records that
/// break each rule.
DataSummary judge_data(const std::filesystem::path& path, const Launch& launch, int64_t most_listed,
                       Verdict& verdict);

}  // namespace cplab::preflight

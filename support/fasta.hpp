#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "support/input_file.hpp"

namespace cplab {

struct FastaListener {
  /// Some of the current record's letters, in either case.
  std::function<void(std::string_view letters)> letters;

  /// The end of a record. Its name is the first word of its header, and may be empty.
  std::function<void(const std::string& name)> record;
};

/// Streams FASTA, wrapped or not, with any line ends, blank lines and comments. A line of any length takes no
/// room. Its errors are InputErrors that leave naming the file to the caller.
void scan_fasta(InputFile& file, const FastaListener& listener);

}  // namespace cplab

#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "verify/subjects/outcome.hpp"

namespace cplab::subjects {

/// The failures that the user has accepted with --known.
class Known {
 public:
  struct Entry {
    std::optional<Verdict> verdict;  ///< If this is empty, any verdict is accepted.
    std::string pattern;
    bool is_used = false;
  };

  Known() = default;

  /// Parses lines of the form "[VERDICT] NAME [# comment]", where * in a name stands for any text. It also
  /// takes an earlier report of verify, and then accepts all of that report's failures. It throws an
  /// InputError for anything else.
  static Known parse(std::string_view text);

  /// Returns whether any entry accepts this failure, and marks the entries that do as used.
  bool accepts(const std::string& name, Verdict verdict);

  /// Returns the entries that have accepted nothing so far, as lines of text.
  std::vector<std::string> unused() const;

 private:
  std::vector<Entry> entries_;
};

/// Returns the text of a --known file that accepts each failure in a report.
std::string known_text(const Json& report);

}  // namespace cplab::subjects

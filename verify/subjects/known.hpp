#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "verify/subjects/outcome.hpp"

namespace cplab::subjects {

/// Failures that have been accepted.
class Known {
 public:
  struct Entry {
    std::optional<Verdict> verdict;  ///< None accepts any.
    std::string pattern;
    bool is_used = false;
  };

  Known() = default;

  /// Lines of "[VERDICT] NAME [# comment]", where * in a name stands for any text; or an earlier report of
  /// verify's, all of whose failures are then accepted. Throws an InputError.
  static Known parse(std::string_view text);

  /// Notes the entries that do.
  bool accepts(const std::string& name, Verdict verdict);

  /// Those that have accepted nothing so far, as lines.
  std::vector<std::string> unused() const;

 private:
  std::vector<Entry> entries_;
};

/// A file that accepts each failure of a report.
std::string known_text(const Json& report);

}  // namespace cplab::subjects

#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace re2 {
class RE2;
}

namespace cplab::triage {

/// A regular expression in RE2's syntax, over bytes. It takes linear time on any text.
class Pattern {
 public:
  /// Throws an InputError if `expression` is not a valid regular expression.
  explicit Pattern(const std::string& expression);

  const std::string& expression() const;
  std::vector<std::string> group_names() const;

  struct Match {
    std::string_view text;
    std::map<std::string, std::string_view> groups;  ///< The named groups that took part in the match.
  };

  bool is_in(std::string_view text) const;
  std::optional<Match> find(std::string_view text) const;

 private:
  std::shared_ptr<const re2::RE2> compiled_;
};

/// A set of patterns that are all searched for in one pass over a text.
class PatternSet {
 public:
  explicit PatternSet(const std::vector<std::string>& expressions);

  /// Returns whether any of the patterns is in `text`. If so, `found[i]` is set to whether pattern i is.
  bool search(std::string_view text, std::vector<bool>& found) const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace cplab::triage

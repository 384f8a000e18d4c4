#include "repro/signatures/pattern.hpp"

#include <fmt/format.h>
#include <re2/re2.h>
#include <re2/set.h>

#include "support/error.hpp"
#include "support/text.hpp"

namespace cplab::triage {
namespace {

RE2::Options options(int64_t memory) {
  RE2::Options chosen(RE2::Latin1);  // A log need not be valid UTF-8.
  chosen.set_log_errors(false);
  chosen.set_max_mem(memory);
  return chosen;
}

re2::StringPiece piece_of(std::string_view text) {
  return {text.data(), text.size()};
}

}  // namespace

Pattern::Pattern(const std::string& expression)
    : compiled_(std::make_shared<RE2>(expression, options(1 << 20))) {
  if (compiled_->ok()) return;
  throw InputError(
      fmt::format("{} is not a regular expression: {}.", quote(expression), compiled_->error()),
      R"(Use RE2's syntax, with (?P<name>\d+) for a number; in JSON, each backslash is written twice.)");
}

const std::string& Pattern::expression() const {
  return compiled_->pattern();
}

std::vector<std::string> Pattern::group_names() const {
  std::vector<std::string> names;
  for (const auto& entry : compiled_->NamedCapturingGroups()) names.push_back(entry.first);
  return names;
}

bool Pattern::is_in(std::string_view text) const {
  return RE2::PartialMatch(piece_of(text), *compiled_);
}

std::optional<Pattern::Match> Pattern::find(std::string_view text) const {
  std::vector<re2::StringPiece> parts(compiled_->NumberOfCapturingGroups() + 1);
  if (!compiled_->Match(piece_of(text), 0, text.size(), RE2::UNANCHORED, parts.data(),
                        static_cast<int>(parts.size())))
    return std::nullopt;
  Match match{{parts[0].data(), parts[0].size()}};
  for (const auto& [name, index] : compiled_->NamedCapturingGroups()) {
    if (parts[index].data() != nullptr) match.groups[name] = {parts[index].data(), parts[index].size()};
  }
  return match;
}

struct PatternSet::State {
  RE2::Set set{options(32 << 20), RE2::UNANCHORED};
  size_t count = 0;
  std::vector<int> matched;
};

PatternSet::PatternSet(const std::vector<std::string>& expressions) : state_(std::make_shared<State>()) {
  state_->count = expressions.size();
  bool is_sound = true;
  for (const std::string& expression : expressions) is_sound &= state_->set.Add(expression, nullptr) >= 0;
  if (!is_sound || !state_->set.Compile())
    throw InputError("the signatures are too large to be searched for together.",
                     "Give fewer cases, or simpler patterns.");
}

bool PatternSet::search(std::string_view text, std::vector<bool>& found) const {
  // Finding which patterns match is slower than finding whether any does, and few lines match any.
  if (!state_->set.Match(piece_of(text), nullptr) || !state_->set.Match(piece_of(text), &state_->matched))
    return false;
  found.assign(state_->count, false);
  for (const int index : state_->matched) found[index] = true;
  return true;
}

}  // namespace cplab::triage

#include "reports/terminal/terminal.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "reports/result_types.hpp"
#include "support/text.hpp"

namespace cplab::terminal {
namespace {

constexpr size_t kPageWidth = 112;

std::string render_section(const Section& section) {
  std::string text;
  if (section.shows_title()) text = printable_line(section.title) + '\n';
  for (const Fact& fact : section.facts) {
    const std::string label = fmt::format("  {:<11} ", folded(fact.label));
    text += fact.is_command ? label + printable_line(fact.text) + '\n' : labelled(label, fact.text);
  }
  if (section.table.has_rows()) text += section.table.to_text("  ");
  for (const std::string& note : section.notes) text += labelled("", note);
  return text;
}

}  // namespace

std::string render(const Json& report) {
  std::vector<std::string> parts;
  for (const ResultType& type : result_types()) {
    if (type.terminal != nullptr) {
      parts.push_back(type.terminal(results_of(report, type.name)));
    } else {
      std::ranges::transform(type.sections(report), std::back_inserter(parts), render_section);
    }
  }
  std::erase(parts, "");
  return fmt::format("{}", fmt::join(parts, "\n"));
}

std::string labelled(std::string_view label, std::string_view text) {
  const std::string words = printable_line(text);
  std::string result(label);
  size_t column = label.size();
  for (const std::string_view word : split(words, ' ')) {
    if (word.empty()) continue;
    if (column > label.size()) {
      const bool fits = column + 1 + word.size() <= kPageWidth;
      result += fits ? " " : '\n' + std::string(label.size(), ' ');
      column = fits ? column + 1 : label.size();
    }
    result += word;
    column += word.size();
  }
  return result + '\n';
}

}  // namespace cplab::terminal

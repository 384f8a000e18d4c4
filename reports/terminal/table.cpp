#include "reports/terminal/table.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "support/text.hpp"

namespace cplab::terminal {
namespace {

constexpr size_t kPageWidth = 112;

std::string one_line(std::string_view text) {
  std::string line = printable(text);
  std::ranges::replace(line, '\n', ' ');
  return line;
}

}  // namespace

Table::Table(std::vector<std::string> headings) {
  for (std::string& heading : headings) {
    right_aligned_.push_back(heading.starts_with('>'));
    if (right_aligned_.back()) heading.erase(0, 1);
  }
  add(std::move(headings));
}

void Table::add(std::vector<std::string> cells, std::string_view note) {
  for (std::string& cell : cells) cell = one_line(cell);
  lines_.push_back({std::move(cells), one_line(note)});
}

std::string Table::to_text(std::string_view indent) const {
  std::vector<size_t> widths(right_aligned_.size());
  for (size_t row = 1; row < lines_.size(); ++row) {
    for (size_t column = 0; column < lines_[row].cells.size(); ++column) {
      const size_t size = lines_[row].cells[column].size();
      if (size > 0) widths[column] = std::max({widths[column], size, lines_.front().cells[column].size()});
    }
  }
  std::string text;
  for (const auto& [cells, note] : lines_) {
    std::string line(indent);
    for (size_t column = 0; column < cells.size(); ++column) {
      if (widths[column] == 0) continue;
      line += right_aligned_[column] ? fmt::format("{:>{}}  ", cells[column], widths[column])
                                     : fmt::format("{:<{}}  ", cells[column], widths[column]);
    }
    line += note;
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

std::string labelled(std::string_view label, std::string_view text) {
  const std::string words = one_line(text);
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

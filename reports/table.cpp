#include "reports/table.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "support/text.hpp"

namespace cplab {

Table::Table(std::vector<std::string> headings) {
  for (std::string& heading : headings) {
    right_aligned_.push_back(heading.starts_with('>'));
    if (right_aligned_.back()) heading.erase(0, 1);
  }
  add(std::move(headings));
}

void Table::add(std::vector<std::string> cells, std::string_view note, Tone tone) {
  for (std::string& cell : cells) cell = printable_line(cell);
  lines_.push_back({std::move(cells), printable_line(note), tone});
}

std::vector<size_t> Table::used_columns() const {
  std::vector<size_t> columns;
  for (size_t column = 0; column < right_aligned_.size(); ++column) {
    const auto uses_it = [&](const Line& line) {
      return column < line.cells.size() && !line.cells[column].empty();
    };
    if (std::any_of(lines_.begin() + 1, lines_.end(), uses_it)) columns.push_back(column);
  }
  return columns;
}

std::string Table::to_text(std::string_view indent) const {
  std::vector<size_t> widths(right_aligned_.size());
  for (const size_t column : used_columns()) {
    for (const Line& line : lines_) {
      if (column < line.cells.size()) widths[column] = std::max(widths[column], line.cells[column].size());
    }
  }
  std::string text;
  for (const auto& [cells, note, tone] : lines_) {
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

}  // namespace cplab

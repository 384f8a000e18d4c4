#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cplab {

/// How HTML colours a row, a fact or a section. The other formats have only its words.
enum class Tone { plain, good, mild, bad };

/// A table of text, which the terminal, Markdown and HTML each lay out. Cells are made printable.
class Table {
 public:
  /// A heading that begins with '>' marks a column that is aligned to the right.
  explicit Table(std::vector<std::string> headings);
  Table() : Table(std::vector<std::string>()) {}

  /// Adds a row. Its `note` is shown after the cells, and does not widen any column.
  void add(std::vector<std::string> cells, std::string_view note = "", Tone tone = Tone::plain);

  struct Line {
    std::vector<std::string> cells;
    std::string note;
    Tone tone = Tone::plain;
  };

  /// Returns the headings, followed by the rows.
  const std::vector<Line>& lines() const { return lines_; }
  bool has_rows() const { return lines_.size() > 1; }
  bool is_right_aligned(size_t column) const { return right_aligned_[column]; }

  /// Returns the columns that have text in at least one row. The other columns are never shown.
  std::vector<size_t> used_columns() const;

  std::string to_text(std::string_view indent = "") const;

 private:
  std::vector<bool> right_aligned_;
  std::vector<Line> lines_;
};

}  // namespace cplab

#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cplab {

/// Columns as wide as their widest cell. Cells are made printable.
class Table {
 public:
  /// A heading that begins with '>' marks a column that is aligned to the right.
  explicit Table(std::vector<std::string> headings);
  Table() : Table(std::vector<std::string>()) {}

  /// A `note` follows the cells, and widens no column.
  void add(std::vector<std::string> cells, std::string_view note = "");

  struct Line {
    std::vector<std::string> cells;
    std::string note;
  };

  /// The headings first.
  const std::vector<Line>& lines() const { return lines_; }
  bool has_rows() const { return lines_.size() > 1; }
  bool is_right_aligned(size_t column) const { return right_aligned_[column]; }

  /// Those with a cell in them. No rendering shows the others.
  std::vector<size_t> used_columns() const;

  std::string to_text(std::string_view indent = "") const;

 private:
  std::vector<bool> right_aligned_;
  std::vector<Line> lines_;
};

}  // namespace cplab

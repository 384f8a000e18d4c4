#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace cplab::terminal {

/// Columns as wide as their widest cell. Cells are made printable.
class Table {
 public:
  /// A heading that begins with '>' marks a column that is aligned to the right.
  explicit Table(std::vector<std::string> headings);

  /// A `note` follows the cells, and widens no column.
  void add(std::vector<std::string> cells, std::string_view note = "");

  /// Columns with no cell in them are left out.
  std::string to_text(std::string_view indent = "") const;

 private:
  struct Line {
    std::vector<std::string> cells;
    std::string note;
  };

  std::vector<bool> right_aligned_;
  std::vector<Line> lines_;
};

/// `label`, and then `text` made printable and wrapped, with later lines indented to match.
std::string labelled(std::string_view label, std::string_view text);

}  // namespace cplab::terminal

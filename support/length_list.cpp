#include "support/length_list.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <utility>

#include "support/error.hpp"
#include "support/text.hpp"

namespace cplab {
namespace {

constexpr std::string_view kSeparators = ",;\t";
constexpr size_t kLongestCell = 200;  // Another column may hold a whole document.
constexpr size_t kMostCells = 10'000;
constexpr auto kHeadings = std::to_array<std::string_view>(
    {"length", "lengths", "len", "tokens", "num-tokens", "n-tokens", "seq-len", "seqlen", "doc-length"});

/// Reads a table's rows, with quoted cells as spreadsheets write them.
class Rows {
 public:
  explicit Rows(InputFile& file) : text_(file) {}

  /// Returns the cells of the next row that is neither blank nor a comment, or no cells at the end.
  std::vector<std::string> next(std::string_view separators) {
    while (text_.peek()) {
      std::vector<std::string> cells = take_row(separators);
      while (!cells.empty() && cells.back().empty()) cells.pop_back();
      if (!cells.empty()) return cells;
    }
    return {};
  }

  /// Returns the separator that followed the latest row's first cell, if there was one.
  std::optional<char> separator() const { return separator_; }
  std::string place() const { return fmt::format("line {}", line_); }

 private:
  std::vector<std::string> take_row(std::string_view separators) {
    line_ = text_.line();
    separator_.reset();
    const bool comment = text_.peek() == '#';
    std::vector<std::string> cells(1);
    bool quoted = false;
    while (const std::optional<char> next = text_.take()) {
      const char c = *next;
      if ((c == '\n' || c == '\r') && !quoted) break;
      if (comment) continue;
      if (c == '"' && quoted && text_.peek() == '"') {
        text_.take();
      } else if (c == '"' && (quoted || trim(cells.back()).empty())) {
        quoted = !quoted;
      } else if (!quoted && separators.find(c) != std::string_view::npos) {
        separator_ = separator_.value_or(c);
        if (cells.size() < kMostCells) cells.emplace_back();
      } else if (cells.back().size() < kLongestCell) {
        cells.back() += c;
      }
    }
    if (quoted) throw InputError("a quotation mark is never closed.", "Close it, or save the table again.");
    for (std::string& cell : cells) cell = std::string(trim(cell));
    return cells;
  }

  Characters text_;
  int64_t line_ = 0;
  std::optional<char> separator_;
};

bool is_number(std::string_view cell) {
  const auto number = number_and_unit(cell);
  return number && number->second.size() <= 1;
}

bool is_name_heading(const std::string& cell) {
  const std::string name = folded(cell);
  return name == "id" || name == "name" || name == "record";
}

/// Data frames write 5210.0, and NumPy 5.210000e+03. A spreadsheet's 1.29E+04 has lost digits.
int64_t length_in(std::string_view cell, const std::string& place) {
  const auto number = number_and_unit(cell);
  if (number && number->second.empty() && number->first >= 0 && number->first < 1e15 &&
      !cell.ends_with(".000")) {
    const auto length = static_cast<int64_t>(number->first);
    const std::string_view mantissa = cell.substr(0, cell.find_first_of("eE"));
    const auto digits = std::ranges::count_if(mantissa, [](char c) { return c >= '0' && c <= '9'; });
    if (static_cast<double>(length) == number->first && digits >= std::ssize(std::to_string(length)))
      return length;
  }
  return check_range(place, parse_size(place, cell), 0, INT64_MAX);
}

bool is_total(const std::string& cell) {
  const std::string name = folded(cell);
  return name.starts_with("total") || name.starts_with("grand total") || name == "sum";
}

void read_column(Rows& rows, const std::vector<std::string>& header, const LengthListener& listener) {
  if (std::ranges::count_if(header, is_length_heading) > 1) {
    throw InputError(rows.place() + " has two columns that could be the lengths.", "Rename or remove one.");
  }
  const auto column = static_cast<size_t>(std::ranges::find_if(header, is_length_heading) - header.begin());
  const std::string separator(1, rows.separator().value_or(','));
  const auto names = static_cast<size_t>(std::ranges::find_if(header, is_name_heading) - header.begin());
  uint64_t sum = 0;
  for (auto cells = rows.next(separator); !cells.empty(); cells = rows.next(separator)) {
    if (cells.size() <= column || cells.size() > header.size()) {
      throw InputError(fmt::format("{} has {}, and the header has {}.", rows.place(),
                                   counted(std::ssize(cells), "cell"), header.size()),
                       "Give each row a length, with no separator inside the number.");
    }
    const int64_t length = length_in(cells[column], rows.place());
    if (std::ranges::any_of(cells, is_total) && std::cmp_equal(length, sum)) {
      note(rows.place() + " of the lengths is their total, and is left out.");
    } else {
      listener(names < cells.size() ? cells[names] : "", length);
      sum += length;
    }
  }
}

void read_bare(Rows& rows, std::vector<std::string> cells, const LengthListener& listener) {
  for (; !cells.empty(); cells = rows.next(kSeparators)) {
    if (cells.size() > 1) {
      throw InputError(rows.place() + " has several cells, and no header says which is the length.",
                       R"(Head the column "length", or give one number to a line.)");
    }
    listener("", length_in(cells.front(), rows.place()));
  }
}

}  // namespace

void scan_length_list(InputFile& file, const LengthListener& listener) {
  const std::string_view start = trim(file.peek());
  const bool is_list = start.starts_with('[') || (start.find_first_of("\r\n") == std::string_view::npos &&
                                                  is_number(start.substr(0, start.find(','))));
  if (is_list) {
    for (const int64_t length : parse_sizes("the list", read_text(file)))
      listener("", check_range("a length", length, 0, INT64_MAX));
    return;
  }

  Rows rows(file);
  size_t titles = 0;
  for (auto cells = rows.next(kSeparators); !cells.empty(); cells = rows.next(kSeparators)) {
    if (std::ranges::any_of(cells, is_length_heading)) return read_column(rows, cells, listener);
    if (std::ranges::all_of(cells, is_number)) return read_bare(rows, cells, listener);
    if (constexpr size_t kMostTitles = 10; ++titles > kMostTitles) break;
  }
  throw InputError("it has neither a list of numbers nor a column of lengths.",
                   R"(Give one length to a line, or a table with a column headed "length".)");
}

bool is_length_heading(const std::string& cell) {
  std::string name = folded(cell);
  std::ranges::replace(name, ' ', '-');
  return std::ranges::find(kHeadings, name) != kHeadings.end();
}

std::vector<int64_t> read_length_list(const std::filesystem::path& path) {
  std::vector<int64_t> lengths;
  InputFile file(path);
  scan_length_list(file, [&](std::string_view /*name*/, int64_t length) {
    check_range("the number of lengths", std::ssize(lengths) + 1, 1, limits::kFileBytes / 2);
    lengths.push_back(length);
  });
  if (std::ranges::all_of(lengths, [](int64_t length) { return length == 0; }))
    throw InputError("it holds no tokens.", "Give at least one document a length above 0.");
  return lengths;
}

}  // namespace cplab

#include "reports/sections/row_cells.hpp"

#include <fmt/format.h>

#include "reports/results.hpp"
#include "support/text.hpp"

namespace cplab {
namespace {

std::string with_disturbance(const Json& row, const std::string& figure) {
  return is_disturbed(row) && !figure.empty() ? "! " + figure : figure;
}

std::string ratio_cell(const Json& row, const char* key, int decimals, const char* unit) {
  const std::optional<double> value = number_of(row, key);
  if (!value) return "";
  std::string text = fmt::format("{:.{}f}{}", *value, decimals, unit);
  if (const auto interval = interval_of(row, key); interval && interval->low < interval->high)
    text += fmt::format(" ({0:.{2}f}-{1:.{2}f})", interval->low, interval->high, decimals);
  return text;
}

}  // namespace

std::string marked_seconds(const Json& row) {
  const std::string timing = text_of(row, "timing");
  const char* mark = timing == "compute" ? "*" : timing == "modelled" ? "~" : " ";
  return with_disturbance(row, formatted(row, "seconds", format_seconds)) + mark;
}

std::string efficiency_cell(const Json& row) {
  return with_disturbance(row, ratio_cell(row, "efficiency", 2, ""));
}

std::string speedup_cell(const Json& row) {
  return ratio_cell(row, "speedup", 1, "x");
}

std::string limit_cell(const Json& row) {
  const char* key = nearest_limit(row);
  const std::optional<double> share = number_of(row, key);
  if (!share) return "";
  return fmt::format("{:.0f}% {}", 100 * *share,
                     std::string_view(key) == "share_of_copy" ? "copy" : "matmul");
}

}  // namespace cplab

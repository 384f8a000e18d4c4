#include "reports/html/chart.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>

namespace cplab::html {
namespace {

constexpr double kWidth = 240;
constexpr double kHeight = 180;
constexpr double kLeft = 58;
constexpr double kRight = 232;
constexpr double kTop = 10;
constexpr double kBottom = 144;
constexpr size_t kColours = 10;
constexpr size_t kMostTicks = 6;

std::string style_of(size_t series) {
  return fmt::format("c{}{}", series % kColours, series / kColours % 2 == 0 ? "" : " dashed");
}

/// Returns round values for ticks, from one at or below `low` to one at or above `high`.
std::vector<double> ticks_for(Scale scale, double low, double high) {
  std::vector<double> ticks;
  if (scale == Scale::linear) {
    if (high == 0) return {0};
    double step = std::pow(10, std::floor(std::log10(high / 5)));
    for (const double factor : {2.0, 2.5, 2.0}) step *= high / step > 5 ? factor : 1;
    for (int i = 0; ticks.size() < 2 || ticks.back() < high; ++i) ticks.push_back(i * step);
    return ticks;
  }
  const bool is_fine = scale == Scale::logarithmic && high / low < 30;
  const double base = scale == Scale::binary ? 2 : 10;
  const double first = std::floor(std::log(low) / std::log(base) + 1e-9);
  const double stride =
      std::max(std::ceil((std::log(high) / std::log(base) - first) / (kMostTicks - 1)), 1.0);
  for (int i = 0; ticks.size() < 2 || ticks.back() < high; ++i) {
    const int decade = i / 3;
    const double tick = is_fine ? std::pow(10, first + decade) * std::array{1, 2, 5}.at(i % 3)
                                : std::pow(base, first + i * stride);
    if (tick <= low) ticks.clear();
    ticks.push_back(tick);
  }
  return ticks;
}

/// Maps the values on one axis to coordinates.
struct Ruler {
  bool is_linear;
  double low;
  double high;
  double from;
  double to;

  double operator()(double value) const {
    if (low == high) return (from + to) / 2;
    const double share =
        is_linear ? (value - low) / (high - low) : std::log(value / low) / std::log(high / low);
    return from + share * (to - from);
  }
};

Markup x_ticks(const Axis& axis, const std::set<double>& values, const Ruler& place) {
  constexpr double kLetter = 6.2;
  Markup ticks;
  double free_from = -kWidth;
  for (const double value : values) {
    const std::string label = axis.format(value);
    const double half = kLetter * static_cast<double>(label.size()) / 2;
    const double middle = std::min(place(value), kWidth - half);
    if (middle - half < free_from) continue;
    free_from = middle + half + kLetter;
    ticks += markup(R"(<text x="{:.1f}" y="{}" class="middle">{}</text>)", middle, kBottom + 15, label);
  }
  return ticks += markup(R"(<text x="{}" y="{}" class="middle">{}</text>)", (kLeft + kRight) / 2,
                         kBottom + 31, axis.title);
}

Markup marks_of(const Point& point, const std::string& title, const Ruler& across, const Ruler& up) {
  const double x = across(point.x);
  const double y = up(point.y);
  Markup marks;
  if (point.interval) {
    marks = markup(R"(<path class="whisker" d="M{0:.1f} {1:.1f}h6m-3 0V{2:.1f}m-3 0h6"/>)", x - 3,
                   up(point.interval->low), up(point.interval->high));
  }
  if (point.is_disturbed) {
    return marks += markup(
               R"(<path class="cross" d="M{:.1f} {:.1f}l8 8m0 -8l-8 8"><title>{}, disturbed</title></path>)",
               x - 4, y - 4, title);
  }
  return marks += markup(R"(<circle cx="{:.1f}" cy="{:.1f}" r="3" class="{}"><title>{}</title></circle>)", x,
                         y, point.is_hollow ? "hollow" : "", title);
}

Markup lines_and_marks(const Series& series, const Axis& x, const Axis& y, const Ruler& across,
                       const Ruler& up) {
  std::map<std::string, std::string> lines;
  Markup marks;
  for (const Point& point : series.points) {
    if (!point.is_disturbed)
      lines[point.basis] += fmt::format("{:.1f},{:.1f} ", across(point.x), up(point.y));
    std::string title =
        fmt::format("{}; {} {}: {}", series.label, x.title, x.format(point.x), y.format(point.y));
    if (point.interval)
      title += fmt::format(" ({} to {})", y.format(point.interval->low), y.format(point.interval->high));
    marks += marks_of(point, title, across, up);
  }
  Markup all;
  for (const auto& [basis, line] : lines) all += markup(R"(<polyline points="{}"/>)", line);
  return all += marks;
}

/// No real measurement lies outside this range, and no ticks could be found for a value that did.
bool is_plottable(double value) {
  return value == 0 || (value >= 1e-60 && value <= 1e60);
}

}  // namespace

Point timed_point(double x, double y, const Json& timed) {
  const std::string timing = text_of(timed, "timing");
  return {x, y, timing == "compute" || timing == "modelled", timing_conditions_of(timed),
          is_disturbed(timed)};
}

Markup chart(const Axis& x, Axis y, std::vector<Series> series) {
  std::set<double> xs;
  std::set<double> ys;
  for (Series& one : series) {
    std::erase_if(one.points, [](const Point& point) { return !is_plottable(point.y); });
    std::ranges::sort(one.points, {}, &Point::x);
    for (Point& point : one.points) {
      xs.insert(point.x);
      ys.insert(point.y);
      if (point.interval && !(is_plottable(point.interval->low) && is_plottable(point.interval->high)))
        point.interval.reset();
      if (point.interval) ys.insert({point.interval->low, point.interval->high});
    }
  }
  if (xs.empty()) return {};
  if (*ys.begin() == 0) y.scale = Scale::linear;
  const std::vector<double> ticks = ticks_for(y.scale, *ys.begin(), *ys.rbegin());
  const Ruler across{x.scale == Scale::linear, *xs.begin(), *xs.rbegin(), kLeft + 8, kRight - 8};
  const Ruler up{y.scale == Scale::linear, ticks.front(), ticks.back(), kBottom, kTop};

  Markup inside = x_ticks(x, xs, across);
  for (const double tick : ticks) {
    inside += markup(R"(<path class="grid" d="M{} {:.1f}H{}"/><text x="{}" y="{:.1f}" class="end">{}</text>)",
                     kLeft, up(tick), kRight, kLeft - 5, up(tick) + 3.5, y.format(tick));
  }
  for (size_t i = 0; i < series.size(); ++i)
    inside += markup(R"(<g class="{}">{}</g>)", style_of(i), lines_and_marks(series[i], x, y, across, up));
  return markup(
      "<figure><figcaption>{0}</figcaption><svg viewBox=\"0 0 {1} {2}\" role=\"img\" aria-label=\"{0} "
      "against {3}\">{4}</svg></figure>\n",
      y.title, kWidth, kHeight, x.title, inside);
}

Markup legend(const std::vector<Series>& series) {
  Markup items;
  for (size_t i = 0; i < series.size(); ++i)
    items += markup(R"(<li><i class="{}"></i>{}</li>)", style_of(i), series[i].label);
  for (const auto& key :
       {std::pair(&Point::is_hollow, "○ compute or modelled time"), {&Point::is_disturbed, "✕ disturbed"}}) {
    if (std::ranges::any_of(series,
                            [&](const Series& one) { return std::ranges::any_of(one.points, key.first); }))
      items += markup(R"(<li class="key">{}</li>)", key.second);
  }
  return markup("<ul class=\"legend\">{}</ul>\n", items);
}

Markup sparkline(const std::vector<double>& values) {
  if (values.size() < 2) return {};
  const Ruler across{true, 0, static_cast<double>(values.size() - 1), 2, 98};
  const Ruler up{true, 0, std::ranges::max(values), 19, 2};
  std::string line;
  for (size_t i = 0; i < values.size(); ++i)
    line += fmt::format("{:.1f},{:.1f} ", across(static_cast<double>(i)), up(values[i]));
  return markup(
      R"(<svg class="spark c0" viewBox="0 0 100 20" aria-hidden="true"><polyline points="{}"/></svg>)", line);
}

}  // namespace cplab::html

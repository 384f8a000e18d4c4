#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "reports/markup.hpp"
#include "reports/results.hpp"

namespace cplab::html {

struct Point {
  double x;
  double y;
  bool is_hollow = false;

  /// A line joins only the points of a series that have the same `basis`, such as the clock that timed them.
  std::string basis;
  bool is_disturbed = false;         ///< Such a point is drawn as a cross, and no line joins it.
  std::optional<Interval> interval;  ///< It is drawn as a whisker.
};

/// Returns the point for a figure that comes from the time of a benchmark row, or of a point of its trend.
Point timed_point(double x, double y, const Json& timed);

struct Series {
  std::string label;
  std::vector<Point> points;
};

/// A `binary` scale is a logarithmic one whose ticks are at powers of two.
enum class Scale { linear, logarithmic, binary };

struct Axis {
  std::string title;
  Scale scale;
  std::function<std::string(double)> format;
};

/// Draws a line chart, or nothing if there are no points. A line's colour depends on its index in `series`.
/// The x axis has a tick at each point. A linear y axis starts at 0, and a logarithmic one becomes linear if
/// any value is 0.
Markup chart(const Axis& x, Axis y, std::vector<Series> series);

/// Names the series, and explains the hollow and the disturbed points if there are any.
Markup legend(const std::vector<Series>& series);

/// Draws a chart the size of a word, scaled from 0 to the largest value.
Markup sparkline(const std::vector<double>& values);

}  // namespace cplab::html

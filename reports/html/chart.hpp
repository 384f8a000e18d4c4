#pragma once

#include <functional>
#include <string>
#include <vector>

#include "reports/markup.hpp"

namespace cplab::html {

struct Point {
  double x;
  double y;
  bool is_hollow = false;
};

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

Markup legend(const std::vector<Series>& series);

/// Draws a chart the size of a word, scaled from 0 to the largest value.
Markup sparkline(const std::vector<double>& values);

}  // namespace cplab::html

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

/// `binary` is logarithmic too, with ticks at powers of two.
enum class Scale { linear, logarithmic, binary };

struct Axis {
  std::string title;
  Scale scale;
  std::function<std::string(double)> format;
};

/// Lines, in the colours of their places in `series`. The x axis has its ticks at the points. A linear y axis
/// starts at 0, and a logarithmic one is made linear by a value of 0. Empty if there is no point.
Markup chart(const Axis& x, Axis y, std::vector<Series> series);

Markup legend(const std::vector<Series>& series);

/// A line as small as a word, scaled from 0 to its largest value.
Markup sparkline(const std::vector<double>& values);

}  // namespace cplab::html

#pragma once

#include <span>
#include <string>
#include <vector>

#include "page/axis.hpp"

namespace shape::page {

struct Point {
  double x;
  double y;
};
using Points = std::vector<Point>;

/// The default is for what belongs to no one schedule.
struct Pen {
  std::string_view colour = "#777777";
  int dash = 0;  ///< its length; none for a solid line
};

/// A band's points go round its outline.
enum class Mark { line, hairline, band, bar, dots, rings };

struct Series {
  Mark mark;
  Pen pen;
  Points points;      ///< those that the axes cannot show are left out
  std::string label;  ///< for the legend, which has each once
};

struct Chart {
  std::string title;
  Scale x;
  Scale y;
  std::vector<Series> series;
};

/// Logarithmic if a few bad scores would squeeze the good ones together.
Scale scale_for(std::string title, std::span<const Series> all, double Point::* coordinate);

/// A ring for each seed, and a dot for their mean.
void add_seeds_row(Chart& chart, const std::string& name, Pen pen, std::span<const double> scores);

/// Empty if there is nothing to draw.
std::string to_svg(Chart chart);
std::string picture_as_svg(std::string_view title, std::string_view png);

/// A curve of means, and the band round it.
class Ribbon {
 public:
  void add(double x, double low, double mean, double high);
  /// From the least of the finite values to the greatest, if there are any.
  void add(double x, std::span<const double> values);

  /// The values of steps 1, 2, ... in a few hundred stretches. The band holds every spike.
  static Ribbon thinned(std::span<const double> values);

  void draw_on(Chart& chart, Pen pen, std::string label) const;

 private:
  Points lows_;
  Points means_;
  Points highs_;
};

}  // namespace shape::page

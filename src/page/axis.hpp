#pragma once

#include <span>
#include <string>
#include <vector>

namespace shape::page {

/// What an axis of a chart shows.
struct Scale {
  enum Kind { linear, whole, logarithmic };

  std::string title;
  Kind kind = linear;
  std::vector<std::string> rows;  ///< if any, the names of the values 0, 1, ..., from the top
  std::vector<double> covers;     ///< values that it shows whatever is drawn

  bool can_show(double value) const;
};

/// A scale fitted round some values, with a margin.
class Axis {
 public:
  struct Tick {
    double value;
    std::string label;
  };

  /// The scale must be able to show all the values, and there must be one.
  Axis(const Scale& scale, std::span<const double> values);

  /// From 0 to 1 along the axis.
  double position(double value) const;
  const std::vector<Tick>& ticks() const { return ticks_; }

 private:
  bool is_logarithmic_;
  double start_;  ///< this and the next are exponents on a logarithmic axis
  double end_;
  std::vector<Tick> ticks_;
};

}  // namespace shape::page

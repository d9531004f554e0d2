#include "page/chart.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include <fmt/format.h>

#include "page/text.hpp"
#include "stats/summary.hpp"

namespace shape::page {
namespace {

// In pixels.
constexpr double kWidth = 380;
constexpr double kHeight = 290;
constexpr double kLetter = 6.6;  // a generous mean width
constexpr double kLine = 17;
constexpr double kTitle = 26;

std::string text_at(Point at, std::string_view anchor, std::string_view text,
                    std::string_view more = "") {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}"{}>{}</text>)", at.x, at.y,
                     anchor, more, for_markup(text));
}

std::string framed(std::string_view title, double height, std::string_view body) {
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {0} {1}" width="{0}" height="{1}" )"
      R"(role="img" font-family="Helvetica,Arial,sans-serif" font-size="12" fill="#222">)"
      R"(<title>{2}</title><rect width="{0}" height="{1}" fill="#fff"/>{3}{4}</svg>)"
      "\n",
      kWidth, height, for_markup(title),
      text_at({2, 16}, "start", shortened(title, 54), R"( font-size="13" font-weight="bold")"),
      body);
}

std::string drawn(Mark mark, Pen pen, const Points& pixels) {
  std::string shapes;
  if (mark == Mark::dots || mark == Mark::rings) {
    for (const auto [x, y] : pixels) {
      shapes += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" r="{}"/>)", x, y,
                            pixels.size() > 30   ? 2.2
                            : mark == Mark::dots ? 4
                                                 : 5);
    }
    return fmt::format(R"(<g stroke="{0}" fill="{0}" fill-opacity="{1}">{2}</g>)", pen.colour,
                       mark == Mark::dots ? 0.8 : 0, shapes);
  }
  for (const auto [x, y] : pixels) shapes += fmt::format("{:.1f},{:.1f} ", x, y);
  if (mark == Mark::band) {
    // The outline keeps in sight a spike that is narrower than a pixel.
    return fmt::format(R"(<polygon points="{0}" fill="{1}" fill-opacity=".14" stroke="{1}" )"
                       R"(stroke-opacity=".5" stroke-width=".6" stroke-linejoin="round"/>)",
                       shapes, pen.colour);
  }
  // A line of one point is only seen by its cap.
  const bool is_lone = pixels.size() == 1;
  return fmt::format(
      R"(<polyline points="{}{}" fill="none" stroke="{}" stroke-linejoin="round" {}{}/>)", shapes,
      is_lone ? shapes : "", pen.colour,
      is_lone                  ? R"(stroke-width="6" stroke-linecap="round")"
      : mark == Mark::bar      ? R"(stroke-width="16")"
      : mark == Mark::hairline ? R"(stroke-width=".8" opacity=".55")"
                               : R"(stroke-width="1.8")",
      pen.dash > 0 && !is_lone ? fmt::format(R"( stroke-dasharray="{} 3")", pen.dash) : "");
}

/// Appends it to `body`, and returns where it ends.
double draw_legend(const std::vector<Series>& all, std::string& body) {
  Point at{4, kTitle + 7};
  std::set<std::string> shown;
  for (const Series& series : all) {
    if (series.label.empty() || !shown.insert(series.label).second) continue;
    const std::string label = shortened(series.label, 48);
    const double width = 30 + kLetter * count_letters(label);
    if (at.x + width > kWidth) at = {4, at.y + kLine};
    const bool is_point = series.mark == Mark::dots || series.mark == Mark::rings;
    body += drawn(series.mark, series.pen,
                  is_point ? Points{{at.x + 10, at.y}} : Points{at, {at.x + 16, at.y}});
    body += text_at({at.x + 20, at.y + 4}, "start", label);
    at.x += width;
  }
  return shown.empty() ? kTitle + 2 : at.y + 13;
}

}  // namespace

std::string to_svg(Chart chart) {
  std::vector<double> xs = chart.x.covers;
  std::vector<double> ys = chart.y.covers;
  for (Series& series : chart.series) {
    std::erase_if(series.points,
                  [&](Point p) { return !chart.x.can_show(p.x) || !chart.y.can_show(p.y); });
    for (const auto [x, y] : series.points) {
      xs.push_back(x);
      ys.push_back(y);
    }
  }
  std::erase_if(chart.series, [](const Series& series) { return series.points.empty(); });
  if (chart.series.empty()) return "";
  const Axis across(chart.x, xs);
  const Axis up(chart.y, ys);

  std::string body;
  const double top = draw_legend(chart.series, body);
  const double rows = std::ssize(chart.y.rows);
  const double bottom = rows > 0 ? top + 30 * rows : std::max(kHeight - 40, top + 170);
  int letters = 0;
  for (const Axis::Tick& tick : up.ticks()) letters = std::max(letters, count_letters(tick.label));
  const double left = (rows > 0 ? 12 : 28) + kLetter * letters;
  const double right = kWidth - 14;
  const auto x_of = [&](double x) { return std::lerp(left, right, across.position(x)); };
  const auto y_of = [&](double y) { return std::lerp(bottom, top, up.position(y)); };

  std::string grid;
  for (const auto& [value, label] : across.ticks()) {
    grid += fmt::format("M{:.1f} {}V{}", x_of(value), top, bottom);
    body += text_at({x_of(value), bottom + 15}, "middle", label);
  }
  for (const auto& [value, label] : up.ticks()) {
    grid += fmt::format("M{:.1f} {:.1f}H{}", left, y_of(value), right);
    body += text_at({left - 5, y_of(value) + 4}, "end", label);
  }
  body += fmt::format(R"(<path d="{}" stroke="#e8e8e8"/>)"
                      R"(<path d="M{:.1f} {}V{}H{}" fill="none" stroke="#888"/>)",
                      grid, left, top, bottom, right);
  body += text_at({(left + right) / 2, bottom + 33}, "middle", chart.x.title);
  body += text_at({-(top + bottom) / 2, 13}, "middle", chart.y.title,
                  R"svg( transform="rotate(-90)")svg");

  std::ranges::stable_partition(chart.series, [](const Series& s) { return s.mark == Mark::band; });
  for (Series& series : chart.series) {
    for (Point& point : series.points) point = {x_of(point.x), y_of(point.y)};
    body += drawn(series.mark, series.pen, series.points);
  }
  return framed(chart.title, bottom + 40, body);
}

std::string picture_as_svg(std::string_view title, std::string_view png) {
  return framed(
      title, kTitle + kWidth,
      fmt::format(R"(<image y="{0}" width="{1}" height="{1}" )"
                  R"(style="image-rendering:pixelated" href="data:image/png;base64,{2}"/>)",
                  kTitle, kWidth, base64(png)));
}

Scale scale_for(std::string title, std::span<const Series> all, double Point::* coordinate) {
  double least = INFINITY;
  double most = 0;
  for (const Series& series : all) {
    for (const Point& point : series.points) {
      least = std::fmin(least, point.*coordinate);
      most = std::fmax(most, point.*coordinate);
    }
  }
  return {std::move(title), least > 0 && most > 5 * least ? Scale::logarithmic : Scale::linear};
}

void add_seeds_row(Chart& chart, const std::string& name, Pen pen, std::span<const double> scores) {
  const double row = std::ssize(chart.y.rows);
  chart.y.rows.push_back(name);
  chart.series.push_back({Mark::rings, pen});
  for (const double score : scores) chart.series.back().points.push_back({score, row});
  chart.series.push_back({Mark::dots, pen, {{stats::summarise(scores).mean, row}}});
}

void Ribbon::add(double x, double low, double mean, double high) {
  lows_.push_back({x, low});
  means_.push_back({x, mean});
  highs_.push_back({x, high});
}

void Ribbon::add(double x, std::span<const double> values) {
  std::vector<double> finite(values.begin(), values.end());
  std::erase_if(finite, [](double value) { return !std::isfinite(value); });
  if (finite.empty()) return;
  const auto [low, high] = std::ranges::minmax(finite);
  add(x, low, stats::summarise(finite).mean, high);
}

Ribbon Ribbon::thinned(std::span<const double> values) {
  const size_t count = std::min(values.size(), std::clamp<size_t>(values.size() / 15, 40, 200));
  Ribbon ribbon;
  for (size_t i = 0; i < count; ++i) {
    const size_t first = i * values.size() / count;
    const size_t end = (i + 1) * values.size() / count;
    ribbon.add((first + 1 + end) / 2.0, values.subspan(first, end - first));
  }
  return ribbon;
}

void Ribbon::draw_on(Chart& chart, Pen pen, std::string label) const {
  Points outline = highs_;
  outline.insert(outline.end(), lows_.rbegin(), lows_.rend());
  chart.series.push_back({Mark::band, pen, outline});
  chart.series.push_back({Mark::line, pen, means_, std::move(label)});
}

}  // namespace shape::page

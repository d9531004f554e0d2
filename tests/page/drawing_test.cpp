#include <algorithm>
#include <set>

#include <gmock/gmock.h>

#include "page/document.hpp"
#include "page/text.hpp"

namespace shape::page {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

std::vector<std::string> labels(Scale::Kind kind, const std::vector<double>& values) {
  const Axis axis({"", kind}, values);
  std::vector<std::string> all(axis.ticks().size());
  std::ranges::transform(axis.ticks(), all.begin(), &Axis::Tick::label);
  return all;
}

TEST(Axis, HasRoundTicks) {
  EXPECT_THAT(labels(Scale::linear, {0, 1}), ElementsAre("0", "0.2", "0.4", "0.6", "0.8", "1"));
  EXPECT_THAT(labels(Scale::linear, {-12, 9}), ElementsAre("-10", "-5", "0", "5"));
  EXPECT_THAT(labels(Scale::whole, {1, 300'000}), ElementsAre("0", "100k", "200k", "300k"));
  EXPECT_THAT(labels(Scale::whole, {1, 3}), ElementsAre("1", "2", "3"));
  EXPECT_THAT(labels(Scale::logarithmic, {1e-5, 0.05}),
              ElementsAre("1e-5", "1e-4", "0.001", "0.01"));
  EXPECT_THAT(labels(Scale::logarithmic, {20, 400}), ElementsAre("20", "50", "100", "200"));
  EXPECT_THAT(labels(Scale::logarithmic, {3, 6}), ElementsAre("3", "4", "5", "6"));
}

TEST(Axis, PlacesValuesBetweenMargins) {
  const Axis linear({}, std::vector{10.0, 110.0});
  EXPECT_DOUBLE_EQ(linear.position(10), 4.0 / 108);
  EXPECT_DOUBLE_EQ(linear.position(85), 79.0 / 108);
  EXPECT_DOUBLE_EQ(Axis({"", Scale::logarithmic}, std::vector{1.0, 100.0}).position(10), 0.5);
  EXPECT_DOUBLE_EQ(Axis({.rows = {"top", "bottom"}}, {}).position(0), 0.75);
}

TEST(Axis, CentresALoneValue) {
  for (const double value : {0.0, -3.0, 1e-30, 1e90})
    EXPECT_NEAR(Axis({}, std::vector{value}).position(value), 0.5, 1e-9) << value;
}

TEST(Chart, LeavesOutWhatItsAxesCannotShow) {
  Chart chart = {"",
                 {},
                 {"", Scale::logarithmic},
                 {{Mark::line, {}, {{0, NAN}, {1, 0}, {INFINITY, 1}, {2, 1e308}}}}};
  EXPECT_EQ(to_svg(chart), "");
  chart.series[0].points.push_back({3, 3});
  EXPECT_THAT(to_svg(chart),
              AllOf(HasSubstr("<polyline"), Not(HasSubstr("nan")), Not(HasSubstr("inf"))));
}

TEST(Ribbon, KeepsASpikeOfOneStep) {
  std::vector<double> values(300'000, 1);
  values[123'456] = 1501;
  values[7] = NAN;
  Chart chart;
  Ribbon::thinned(values).draw_on(chart, {}, "");
  const Points& band = chart.series[0].points;
  EXPECT_EQ(band.size(), 400);
  EXPECT_EQ(std::ranges::max(band, {}, &Point::y).y, 1501);
  EXPECT_NEAR(std::ranges::max(band, {}, &Point::y).x, 123'457, 750);
  EXPECT_EQ(chart.series[1].points[0].y, 1);
  EXPECT_EQ(std::ranges::max(chart.series[1].points, {}, &Point::y).y, 2);
}

TEST(Document, TellsSchedulesApartBeyondItsColours) {
  Document page;
  std::set<std::pair<std::string_view, int>> pens;
  for (int i = 0; i < 40; ++i) {
    const Pen pen = page.pen(std::to_string(i % 20));
    pens.emplace(pen.colour, pen.dash);
  }
  EXPECT_EQ(pens.size(), 20);
}

TEST(Text, StaysText) {
  EXPECT_EQ(for_markup("<a b=\"&\">é\x01"), "&lt;a b=&quot;&amp;&quot;&gt;é ");
  EXPECT_EQ(for_markup("\xFF|\xC0\xBC|\xED\xA0\x80|\xE2\x82"), "�|��|���|��");
  EXPECT_EQ(for_latex(R"([\input{a_b}$%&#^~)"),
            R"({[}\textbackslash{}input\{a\_b\}\$\%\&\#\textasciicircum{}\textasciitilde{})");
  for (const std::string formula : {"=1", "+1", "-1", "@A", " =1"})
    EXPECT_EQ(for_spreadsheet(formula), '\'' + formula);
  EXPECT_EQ(for_spreadsheet("\t=1"), "' =1");
  EXPECT_EQ(for_spreadsheet("a=1"), "a=1");
}

TEST(Text, ShortensByLetters) {
  EXPECT_EQ(shortened("αβγδεζ", 5), "αβ…εζ");
  EXPECT_EQ(shortened("αβγδε", 5), "αβγδε");
}

TEST(Text, EncodesBase64) {
  EXPECT_EQ(base64("foob"), "Zm9vYg==");
  EXPECT_EQ(base64("fooba"), "Zm9vYmE=");
  EXPECT_EQ(base64("\xFF\xFE\xFD"), "//79");
}

TEST(Sheet, GivesSpreadsheetsNumbersAndPeopleText) {
  const Sheet sheet = {{"name", "score"}, {"-a,b", stats::Summary{2, -1.234567, 0.5}}, {"c", NAN}};
  EXPECT_EQ(to_csv(sheet), "name,score,score deviation\n\"'-a,b\",-1.234567,0.5\nc,,\n");
  EXPECT_EQ(to_latex(sheet), R"(\begin{tabular}{lr}
\hline
name & score \\
\hline
-a,b & -1.235 $\pm$ 0.5 \\
c & - \\
\hline
\end{tabular}
)");
}

}  // namespace
}  // namespace shape::page

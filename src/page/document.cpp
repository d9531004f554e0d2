#include "page/document.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "page/text.hpp"

namespace shape::page {
namespace {

/// Okabe and Ito's, which colour-blind readers can tell apart, less the yellow.
constexpr std::string_view kColours[] = {"#0072B2", "#009E73", "#D55E00", "#CC79A7",
                                         "#000000", "#56B4E9", "#E69F00"};

constexpr std::string_view kStyle = R"(
body{font:15px/1.45 Helvetica,Arial,sans-serif;color:#222;background:#fff;max-width:1180px;
margin:20px auto;padding:0 20px;overflow-wrap:anywhere}
main{display:flex;flex-wrap:wrap;gap:18px 20px}
main>*{width:100%;box-sizing:border-box}
figure{max-width:380px}
header,figcaption,.caption{color:#555;font-size:13px}
h1{font-size:24px;line-height:1.25;margin:0 0 12px}
h2{font-size:22px;margin:40px 0 0}
h3{font-size:19px;margin:16px 0 0;padding-bottom:3px;border-bottom:1px solid #ccc}
p,figure,dl,dd{margin:0}
svg{display:block;width:100%;height:auto}
a{color:#005a8e}
nav a{margin-right:12px}
code{font-size:11px;color:#666;white-space:nowrap}
.verdict{background:#f4f5f7;border-radius:6px;padding:18px 22px}
dl{display:grid;grid-template-columns:9em 1fr;gap:7px 12px}
dt{font-weight:bold}
details{width:min-content;min-width:min(380px,100%);max-width:100%;overflow-x:auto}
table{width:max-content;max-width:1180px;border-collapse:collapse;font-size:14px;margin-top:4px}
th,td{padding:3px 8px;text-align:left;border-bottom:1px solid #e4e4e4;min-width:2.5em}
th{border-color:#888;overflow-wrap:break-word}
.number{text-align:right}
td.number{white-space:nowrap;font-variant-numeric:tabular-nums}
@media(max-width:600px){dl{display:block}}
@media print{nav{display:none}figure{break-inside:avoid}}
)";

}  // namespace

Pen Document::pen(const std::string& schedule) {
  const size_t place = std::ranges::find(schedules_, schedule) - schedules_.begin();
  if (place == schedules_.size()) schedules_.push_back(schedule);
  return {kColours[place % std::size(kColours)], 4 * int(place / std::size(kColours))};
}

void Document::heading(const char* tag, const std::string& title) {
  body_ += fmt::format("<{0} id=\"part-{1}\">{2}</{0}>\n", tag, ++headings_, for_markup(title));
  contents_ += fmt::format(R"(<a href="#part-{}">{}</a> )", headings_, for_markup(title));
}

void Document::begin_run(const std::string& title) {
  contents_ += "<br><b>";
  heading("h2", fmt::format("Run {}: {}", ++runs_, title));
  contents_ += "</b>";
}

void Document::section(const std::string& title) { heading("h3", title); }

void Document::verdict(const Verdict& verdict) {
  std::string& html = opening_.empty() ? opening_ : body_;
  html += fmt::format("<section class=\"verdict\"><h1>{}</h1><dl>\n", for_markup(verdict.headline));
  for (const auto& [topic, sentences] : verdict.findings) {
    if (sentences.empty()) continue;
    html += fmt::format("<dt>{}</dt><dd>", for_markup(topic));
    for (const std::string& sentence : sentences) html += "<p>" + for_markup(sentence) + "</p>";
    html += "</dd>\n";
  }
  html += "</dl></section>\n";
}

void Document::paragraph(std::string_view text) { body_ += "<p>" + for_markup(text) + "</p>\n"; }

std::string Document::file_stem(const std::string& name) const {
  return runs_ > 0 ? fmt::format("run-{}-{}", runs_, name) : name;
}

void Document::chart(const std::string& name, std::string_view caption, Chart chart) {
  figure(name, caption, to_svg(std::move(chart)));
}

void Document::figure(const std::string& name, std::string_view caption, const std::string& svg) {
  if (svg.empty()) return;
  files_[file_stem(name) + ".svg"] = svg;
  body_ += fmt::format("<figure>{}<figcaption>{} <code>{}.svg</code></figcaption></figure>\n", svg,
                       for_markup(caption), file_stem(name));
}

void Document::table(const std::string& name, std::string_view caption, const Sheet& sheet,
                     Fold fold) {
  if (sheet.size() < 2) return;
  files_[file_stem(name) + ".csv"] = to_csv(sheet);
  files_[file_stem(name) + ".tex"] = to_latex(sheet);
  body_ += fmt::format(
      "<details{}><summary class=\"caption\">{} <code>{}.csv, .tex</code></summary>{}</details>\n",
      fold == folded ? "" : " open", for_markup(caption), file_stem(name), to_html(sheet));
}

std::string Document::html(std::string_view title) const {
  // The empty icon keeps a browser from asking for one.
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width,initial-scale=1">
<link rel="icon" href="data:,">
<title>{0}</title><style>{1}</style></head>
<body><main><header>{0}</header>
{2}<nav>{3}</nav>
{4}</main></body></html>
)",
                     for_markup(title), kStyle, opening_, contents_, body_);
}

}  // namespace shape::page

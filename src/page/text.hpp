#pragma once

#include <string>
#include <string_view>

// Any bytes as plain text in each of the report's formats. Control characters become spaces, and
// what is not UTF-8 becomes U+FFFD.
namespace shape::page {

/// For HTML and SVG, between tags or in a quoted attribute.
std::string for_markup(std::string_view text);
std::string for_latex(std::string_view text);
/// With an apostrophe before what a spreadsheet would take for a formula.
std::string for_spreadsheet(std::string_view text);

int count_letters(std::string_view text);
/// At most `most_letters`, with an ellipsis for the middle.
std::string shortened(std::string_view text, int most_letters);

std::string base64(std::string_view bytes);

}  // namespace shape::page

#pragma once

#include <map>
#include <string>
#include <vector>

#include "page/chart.hpp"
#include "page/sheet.hpp"

namespace shape::page {

/// What a page opens with.
struct Verdict {
  struct Finding {
    std::string topic;
    std::vector<std::string> sentences;
  };

  std::string headline;
  std::vector<Finding> findings;
};

/// A page as it is put together, with the files of its figures and tables. It takes plain text and
/// does all the escaping. A `name` becomes a file's, so it never comes from a user.
class Document {
 public:
  enum Fold { open, folded };

  /// The same for a schedule throughout.
  Pen pen(const std::string& schedule);

  /// Of several. What follows has the run's number in its files' names.
  void begin_run(const std::string& title);
  /// The first verdict is followed by the table of contents.
  void verdict(const Verdict& verdict);
  void section(const std::string& title);
  void paragraph(std::string_view text);

  /// A chart with nothing to draw, or a table without rows, is left out.
  void chart(const std::string& name, std::string_view caption, Chart chart);
  void figure(const std::string& name, std::string_view caption, const std::string& svg);
  void table(const std::string& name, std::string_view caption, const Sheet& sheet,
             Fold fold = open);

  std::string html(std::string_view title) const;
  /// By their names.
  const std::map<std::string, std::string>& files() const { return files_; }

 private:
  void heading(const char* tag, const std::string& title);
  std::string file_stem(const std::string& name) const;

  std::vector<std::string> schedules_ = {"linear", "cosine"};
  int runs_ = 0;
  int headings_ = 0;
  std::string opening_;
  std::string contents_;
  std::string body_;
  std::map<std::string, std::string> files_;
};

}  // namespace shape::page

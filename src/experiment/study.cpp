#include "experiment/study.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <deque>
#include <sstream>

#include "base/files.hpp"
#include "base/spec.hpp"
#include "experiment/columns.hpp"
#include "experiment/folder.hpp"

// A study's file is a settings file with a few more keys, and then its variants.
namespace shape::experiment {
namespace fs = std::filesystem;
namespace {

constexpr size_t kMaxFileBytes = 10'000'000;
constexpr size_t kMostVariants = 100;
constexpr size_t kLongestLabel = 100;
constexpr std::string_view kVariantHeading = "[[variant]]";
constexpr Range kFactors = {1e-6, 1e6};

bool starts_variant(std::string line) {
  std::erase_if(line, [](char letter) { return letter == ' ' || letter == '\t'; });
  return line.starts_with(kVariantHeading);
}

/// The base and then each variant, as TOML documents whose lines keep their numbers.
std::vector<std::string> sections_of(const std::string& text, const fs::path& file) {
  std::istringstream lines(text);
  std::vector<std::string> sections(1);
  size_t number = 0;
  for (std::string line; std::getline(lines, line); ++number) {
    if (starts_variant(line)) {
      if (sections.size() > kMostVariants) {
        throw InputError("{} is over the limit of {} variants", file.string(), kMostVariants);
      }
      sections.emplace_back(number, '\n');
      line.erase(line.find('['), 1);
      line.erase(line.find(']'), 1);
    }
    sections.back() += line + '\n';
  }
  return sections;
}

void add_under(Schema& schema, const std::string& prefix, Schema more) {
  for (Setting& setting : more) {
    setting.key.insert(0, prefix);
    schema.push_back(std::move(setting));
  }
}

Settings with_presets(Settings settings, const std::vector<std::string>& presets) {
  const std::vector<std::string> known = preset_names();
  for (const std::string& preset : presets) {
    if (std::ranges::count(known, preset) == 0) {
      throw InputError("presets has '{:.100}'; the nearest is '{}'", preset,
                       nearest(preset.substr(0, 100), known));
    }
    settings = with_method(settings, preset);
  }
  return settings;
}

struct Base {
  std::string title;
  std::vector<std::string> columns;
  std::vector<std::string> configs;
  std::vector<std::string> presets;

  Schema keys(Settings& settings) {
    Schema schema = {
        {"title", &title}, {"columns", &columns}, {"configs", &configs}, {"presets", &presets}};
    add_under(schema, "", declare(settings));
    return schema;
  }

  /// The first reading finds what lies under the file's own settings.
  Settings read(const std::string& text, const fs::path& file) {
    Settings settings;
    apply_toml(keys(settings), text, file.string());
    Overrides under;
    for (const std::string& config : configs) under.files.push_back(file.parent_path() / config);
    settings = with_presets(resolve({}, under), presets);
    apply_toml(keys(settings), text, file.string());
    return settings;
  }
};

void multiply(const Setting& setting, double factor) {
  int* const* whole = std::get_if<int*>(&setting.field);
  const double old = whole ? **whole : *std::get<double*>(setting.field);
  // Twelve digits make three times 2e-4 the 6e-4 that another study spells out.
  const double value = whole ? std::max(std::round(old * factor), std::min(old, 1.0))
                             : std::stod(fmt::format("{:.12g}", old * factor));
  if (value < setting.range.min || value > setting.range.max) {
    throw InputError("times.{} makes it {}, but it must be {}", setting.key, value,
                     setting.allowed());
  }
  apply_assignment({setting}, fmt::format("{}={}", setting.key, value));
}

struct Changes {
  std::string label;
  std::vector<std::string> presets;
  std::deque<std::pair<std::string, double>> factors;

  Schema keys(Settings& settings, Settings& stand_in) {
    Schema schema = {{"variant.label", &label}, {"variant.presets", &presets}};
    add_under(schema, "variant.", declare(settings));
    add_under(schema, "variant.stand_in.", declare(stand_in));
    factors.clear();
    for (const Setting& setting : declare(settings)) {
      if (!std::holds_alternative<int*>(setting.field) &&
          !std::holds_alternative<double*>(setting.field)) {
        continue;
      }
      double& factor = factors.emplace_back(setting.key, 1).second;
      schema.push_back({"variant.times." + setting.key, &factor, 0, "", kFactors});
    }
    return schema;
  }

  void read(const std::string& text, const fs::path& file) {
    Settings ignored;
    apply_toml(keys(ignored, ignored), text, file.string());
    const auto is_control = [](unsigned char letter) { return std::iscntrl(letter) != 0; };
    if (label.empty() || label.size() > kLongestLabel || std::ranges::any_of(label, is_control)) {
      throw InputError("{}, line {}: a variant needs a label, of one line and up to {} bytes",
                       file.string(), text.find_first_not_of('\n') + 1, kLongestLabel);
    }
  }

  Settings apply(const Settings& base, const std::string& text) {
    Settings settings = with_presets(base, presets);
    Settings ignored;
    apply_toml(keys(settings, ignored), text, label);
    for (const Setting& setting : declare(settings)) {
      for (const auto& [key, factor] : factors) {
        if (key == setting.key && factor != 1) multiply(setting, factor);
      }
    }
    if (base.data.path == "builtin") apply_toml(keys(ignored, settings), text, label);
    return resolve(settings, {});
  }
};

/// Its letters, digits and points, with a dash for each stretch of anything else.
std::string folder_name(const std::string& label) {
  std::string name;
  for (const unsigned char letter : label) {
    if (std::isalnum(letter) != 0 || letter >= 0x80 || (letter == '.' && !name.empty())) {
      name += static_cast<char>(std::tolower(letter));
    } else if (!name.empty() && !name.ends_with('-')) {
      name += '-';
    }
  }
  if (name.ends_with('-')) name.pop_back();
  if (name.empty()) throw InputError("its label needs a letter or a digit, to name its folder");
  return name;
}

void add_variant(Study& study, const std::string& label, Settings settings) {
  const store::Run run(runs_folder(study.folder) / folder_name(label));
  for (const Variant& other : study.variants) {
    if (other.run.path() != run.path()) continue;
    throw InputError("it would share the folder {} with '{}'; change a label", run.path().string(),
                     other.label);
  }
  const plan::Stages stages = stages_for(study.columns, settings);
  if (!stages.transfer) settings.transfer.candidates = 0;
  study.variants.push_back({label, std::move(settings), stages, run});
}

Study parse(const std::string& text, const fs::path& file, const fs::path& folder,
            const Overrides& overrides) {
  const std::vector<std::string> sections = sections_of(text, file);
  Base base{.title = file.stem()};
  const Settings settings = resolve(base.read(sections[0], file), overrides);
  check_columns(base.columns, file.string());

  Study study{folder, base.title, base.columns};
  if (sections.size() == 1) add_variant(study, "base", settings);
  for (size_t i = 1; i < sections.size(); ++i) {
    Changes changes;
    changes.read(sections[i], file);
    in_variant(changes.label,
               [&] { add_variant(study, changes.label, changes.apply(settings, sections[i])); });
  }
  return study;
}

}  // namespace

Study read_study(const fs::path& source, const fs::path& folder, const Overrides& overrides) {
  const bool is_kept = fs::is_directory(source);
  const fs::path file = is_kept ? kept_file(source) : source;
  const fs::path usual = is_kept ? source : "results" / file.stem();
  return parse(read_file(file, kMaxFileBytes), file, folder.empty() ? usual : folder, overrides);
}

Study from_toml(const std::string& text, const fs::path& folder) {
  return parse(text, "the study", folder, {});
}

std::string to_toml(const Study& study) {
  Base base{study.title, study.columns};
  std::string text = to_lines({{"title", &base.title}, {"columns", &base.columns}});
  for (Variant variant : study.variants) {
    text += fmt::format("\n{}\n{}{}", kVariantHeading, to_lines({{"label", &variant.label}}),
                        shape::to_toml(variant.settings));
  }
  return text;
}

}  // namespace shape::experiment

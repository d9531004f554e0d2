#include "images/classes.hpp"

#include <algorithm>
#include <map>

#include "base/error.hpp"

namespace shape::images {
namespace {

constexpr size_t kMostClasses = 100'000;

template <typename Name>
std::vector<int> number(std::span<const Name> names) {
  std::map<Name, int> numbers;
  for (const Name& name : names) {
    numbers[name];
    if (numbers.size() <= kMostClasses) continue;
    throw InputError("its classes are over the limit of {}", kMostClasses);
  }
  if (numbers.size() < 2) throw InputError("data.labels is on, but all its labels are the same");
  for (int next = 0; auto& [name, value] : numbers) value = next++;
  std::vector<int> classes(names.size());
  std::ranges::transform(names, classes.begin(), [&](const Name& name) { return numbers[name]; });
  return classes;
}

}  // namespace

std::vector<int> classes_by_value(std::span<const double> labels) { return number(labels); }

std::vector<int> classes_by_folder(const Container& container, std::span<const Entry> files) {
  std::string_view shared = files.front().name;
  for (const Entry& file : files) {
    shared = {shared.begin(), std::ranges::mismatch(shared, file.name).in1};
  }
  const size_t start = shared.rfind('/') + 1;
  std::vector<std::string_view> folders;
  for (const Entry& file : files) {
    const size_t end = file.name.find('/', start);
    if (end == std::string::npos) {
      throw InputError(
          "data.labels is on, but {} has no class. Give each class a folder of its own, put an "
          "array `labels` beside an array of images, or turn data.labels off",
          container.describe(file));
    }
    folders.push_back(std::string_view(file.name).substr(start, end - start));
  }
  return number<std::string_view>(folders);
}

}  // namespace shape::images

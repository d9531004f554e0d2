#include "base/error.hpp"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "base/log.hpp"

namespace shape {
namespace {

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b.size(); ++j) {
      const size_t replace = diagonal + (letter == b[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({replace, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

}  // namespace

std::string nearest(std::string_view typed, std::span<const std::string> choices) {
  // "trials" is nearer to "search.trials" than to any short key.
  const auto distance = [&](std::string_view choice) {
    return std::min(edit_distance(typed, choice),
                    1 + edit_distance(typed, choice.substr(choice.rfind('.') + 1)));
  };
  return *std::ranges::min_element(choices, {}, distance);
}

int current_exit_status() {
  try {
    throw;
  } catch (const Stopped&) {
    return kStoppedStatus;
  } catch (const InputError&) {
    return 2;
  } catch (...) {
    return 1;
  }
}

int report_current_exception(std::string_view prefix) {
  try {
    throw;
  } catch (const Stopped& stop) {
    log::info("{}{}", prefix, stop.what());
  } catch (const std::exception& error) {
    log::error("{}{}", prefix, error.what());
  }
  return current_exit_status();
}

}  // namespace shape

// Times images::decoded for rows/load.py.

#include <iostream>
#include <numeric>

#include <nlohmann/json.hpp>

#include "base/progress.hpp"
#include "images/decoded.hpp"

int main() {
  const auto request = nlohmann::json::parse(std::cin);
  const shape::Stopwatch watch;
  const auto set = shape::images::decoded(
      {.path = request["path"], .cache = request["cache"], .threads = request["threads"]});
  const double seconds = watch.seconds();
  const uint8_t* pixels = set.pixels.get();
  const int64_t sum =
      std::accumulate(pixels, pixels + set.form.count * set.form.image_bytes(), int64_t{0});
  std::cout << nlohmann::json{{"seconds", seconds}, {"sum", sum}} << '\n';
}

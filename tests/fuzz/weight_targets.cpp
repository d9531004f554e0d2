#include "features/pickle.hpp"
#include "features/stored_tensors.hpp"
#include "fuzz/targets.hpp"
#include "support/weights.hpp"

namespace shape::fuzz {
namespace {

using namespace features;
using namespace testing;
using Seeds = std::vector<std::string>;

void check(const StoredTensors& tensors, std::string_view file) {
  for (const auto& [name, tensor] : tensors) {
    require(tensor.bytes.begin() >= file.begin() && tensor.bytes.end() <= file.end(),
            "a tensor lies in its file");
    size_t last = 0;
    size_t count = 1;
    for (size_t i = 0; i < tensor.sizes.size(); ++i) {
      last += (tensor.sizes[i] - 1) * tensor.strides.at(i);
      count *= tensor.sizes[i];
    }
    require((last + 1) * sizeof(float) == tensor.bytes.size(), "a tensor ends with its bytes");
    require(count > 0 && count <= file.size() / sizeof(float),
            "a tensor is no larger than its file");
  }
}

/// A legacy file from each of its pickles on, but for the magic number.
Seeds pickles() {
  Seeds seeds;
  for (const std::string& file : {old_state_dict(), new_state_dict()}) {
    for (size_t at = 0; (at = file.find(".\x80\x02", at)) != std::string::npos;) {
      seeds.push_back(file.substr(++at));
    }
  }
  return seeds;
}

void read_pickle(std::string_view input) {
  ByteReader reader(input);
  const Pickle pickle(reader);
}

}  // namespace

std::vector<Target> weight_targets() {
  return {{"pickle", pickles, read_pickle},
          {"legacy_torch", [] { return Seeds{old_state_dict(), new_state_dict()}; },
           [](std::string_view input) { check(parse_legacy_torch(input), input); }},
          {"safetensors", [] { return Seeds{small_safetensors()}; },
           [](std::string_view input) { check(parse_safetensors(input), input); }}};
}

}  // namespace shape::fuzz

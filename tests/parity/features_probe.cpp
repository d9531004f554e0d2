// Answers one JSON request about feature networks or distances. Arrays travel as raw files.
#include <chrono>
#include <iostream>
#include <map>

#include <ATen/ops/from_blob.h>
#include <nlohmann/json.hpp>

#include "base/files.hpp"
#include "features/distances.hpp"
#include "features/extractor.hpp"
#include "features/resize.hpp"
#include "support/weights.hpp"

namespace {

using namespace shape;
using Json = nlohmann::json;

at::Tensor load(const Json& array, at::ScalarType type) {
  std::string bytes = read_file(array["file"].get<std::string>());
  return at::from_blob(bytes.data(), array["shape"].get<std::vector<int64_t>>(), type).clone();
}

Json store(const at::Tensor& tensor, const std::string& file) {
  const at::Tensor dense = tensor.contiguous();
  publish_bytes(file, {static_cast<const char*>(dense.const_data_ptr()), dense.nbytes()});
  return {{"file", file}, {"shape", dense.sizes().vec()}};
}

Json write_weights(const Json& request) {
  const auto write = request["network"] == "inception" ? testing::write_random_inception
                                                       : testing::write_tiny_dinov2;
  write(request["weights"].get<std::string>());
  return {};
}

Json resize(const Json& request) {
  const auto filter = request["network"] == "inception" ? features::resize_bilinear_as_tensorflow
                                                        : features::resize_bicubic_as_pillow;
  return store(filter(load(request["pictures"], at::kByte), request["size"]), request["output"]);
}

Json extract(const Json& request) {
  const std::string weights = request["weights"];
  const auto extractor = request["network"] == "inception"
                             ? features::load_inception(at::kCPU, weights)
                             : features::load_dinov2(at::kCPU, weights, request.value("grid", 16));
  const at::Tensor pictures = load(request["pictures"], at::kByte);
  const auto start = std::chrono::steady_clock::now();
  const std::vector<at::Tensor> tables = (*extractor)(pictures);
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;

  Json files;
  for (const at::Tensor& table : tables) {
    files.push_back(
        store(table, request["output"].get<std::string>() + std::to_string(files.size())));
  }
  return {{"tables", files}, {"seconds", taken.count()}};
}

Json distances(const Json& request) {
  const at::Tensor real = load(request["real"], at::kFloat);
  const at::Tensor generated = load(request["generated"], at::kFloat);
  const features::KernelDistance kernel = features::kernel_distance(real, generated, at::kCPU);
  const features::Coverage coverage = features::precision_and_recall(real, generated, at::kCPU);
  return {{"frechet", features::frechet_distance(real, generated, at::kCPU)},
          {"kernel", kernel.mean},
          {"kernel_deviation", kernel.deviation},
          {"precision", coverage.precision},
          {"recall", coverage.recall}};
}

}  // namespace

int main() {
  const Json request = Json::parse(std::cin);
  const std::map<std::string, Json (*)(const Json&)> answers = {{"write_weights", write_weights},
                                                                {"resize", resize},
                                                                {"extract", extract},
                                                                {"distances", distances}};
  std::cout << answers.at(request["ask"])(request);
}

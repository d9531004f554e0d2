#include "images/fetch.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <memory>
#include <vector>

#include <curl/curl.h>
#include <fmt/ranges.h>

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/log.hpp"
#include "images/digest.hpp"

namespace shape::images {
namespace fs = std::filesystem;
namespace {

struct Published {
  std::string_view name;
  bool is_data_set;
  std::string_view folder;
  std::string_view file;
  std::string_view checksum;
  std::string_view cached_as = file;
};

constexpr std::string_view kCifarHome = "https://www.cs.toronto.edu/~kriz/";
constexpr std::string_view kHuggingFace = "https://huggingface.co";
constexpr std::array kPublished = {
    Published{"cifar10", true, kCifarHome, "cifar-10-binary.tar.gz",
              "c32a1d4ab5d03f1284b67883e8d87530"},
    Published{"cifar100", true, kCifarHome, "cifar-100-binary.tar.gz",
              "03b5dce01913d631647c71ecec9e9cb8"},
    Published{"inception", false,
              "https://github.com/mseitzer/pytorch-fid/releases/download/fid_weights/",
              "pt_inception-2015-12-05-6726825d.pth",
              "6726825d0af5f729cebd5821db510b11b1cfad8faad88a03f1befd49fb9129b2"},
    Published{"dinov2", false,
              "https://huggingface.co/facebook/dinov2-small/resolve/"
              "ed25f3a31f01632728cabb09d1542f84ab7b0056/",
              "model.safetensors",
              "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1",
              "dinov2-small.safetensors"},
};
constexpr long kPatienceSeconds = 30;

const Published& find_published(std::string_view name) {
  const auto found = std::ranges::find(kPublished, name, &Published::name);
  if (found != kPublished.end()) return *found;
  std::vector<std::string_view> names(kPublished.size());
  std::ranges::transform(kPublished, names.begin(), &Published::name);
  throw InputError("there is no data set or network \"{}\" to fetch; the choices are {}", name,
                   fmt::join(names, ", "));
}

std::string_view strip_trailing_slash(std::string_view url) {
  return url.ends_with('/') ? url.substr(0, url.size() - 1) : url;
}

/// `mirror` takes precedence over HF_ENDPOINT, which replaces the host of Hugging Face's files.
std::string get_directory_url(const Published& published, std::string_view mirror) {
  if (!mirror.empty()) return std::string(mirror);
  std::string url(published.folder);
  const char* endpoint = std::getenv("HF_ENDPOINT");
  if (endpoint != nullptr && *endpoint != '\0' && url.starts_with(kHuggingFace)) {
    url.replace(0, kHuggingFace.size(), strip_trailing_slash(endpoint));
  }
  return url;
}

const EVP_MD* algorithm_of(std::string_view checksum) {
  return checksum.size() == 32 ? EVP_md5() : EVP_sha256();
}

std::string checksum_of(const fs::path& path, const EVP_MD* algorithm) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw InputError("cannot read {}: {}", path.string(), std::strerror(errno));
  Digest digest(algorithm);
  std::vector<char> block(1 << 16);
  while (file.read(block.data(), std::ssize(block)).gcount() > 0) {
    digest.add(block.data(), file.gcount());
  }
  return digest.finish();
}

size_t append(char* bytes, size_t /*always_one*/, size_t size, void* stream) {
  return static_cast<std::ofstream*>(stream)->write(bytes, size) ? size : 0;
}

void transfer(const std::string& url, const fs::path& path) {
  const std::string folder = path.parent_path();
  std::ofstream file(path, std::ios::binary);
  if (!file) {
    throw InputError("cannot write in the cache {}: {}", folder, std::strerror(errno));
  }
  std::array<char, CURL_ERROR_SIZE> cause{};
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl(curl_easy_init(),
                                                                 curl_easy_cleanup);
  curl_easy_setopt(curl.get(), CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl.get(), CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(curl.get(), CURLOPT_FAILONERROR, 1L);
  curl_easy_setopt(curl.get(), CURLOPT_CONNECTTIMEOUT, kPatienceSeconds);
  curl_easy_setopt(curl.get(), CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl.get(), CURLOPT_LOW_SPEED_TIME, kPatienceSeconds);
  curl_easy_setopt(curl.get(), CURLOPT_ERRORBUFFER, cause.data());
  curl_easy_setopt(curl.get(), CURLOPT_WRITEFUNCTION, append);
  curl_easy_setopt(curl.get(), CURLOPT_WRITEDATA, &file);
  // The curl program reads these, which name a site's own certificates; its library does not.
  // An installation names its own first, as the one that libcurl was built with is elsewhere.
  for (const char* variable : {"SHAPE_CA_BUNDLE", "SSL_CERT_FILE", "CURL_CA_BUNDLE"}) {
    const char* bundle = std::getenv(variable);
    if (bundle != nullptr && *bundle != '\0') curl_easy_setopt(curl.get(), CURLOPT_CAINFO, bundle);
  }
  const CURLcode status = curl_easy_perform(curl.get());

  file.close();
  if (!file) throw Error("cannot write in the cache {}: {}", folder, std::strerror(errno));
  if (status != CURLE_OK) {
    throw Error("cannot download {}: {}. Use a node with a network, or --mirror URL", url,
                cause[0] != '\0' ? cause.data() : curl_easy_strerror(status));
  }
}

}  // namespace

void download(const std::string& url, std::string_view checksum, const fs::path& file) {
  const EVP_MD* algorithm = algorithm_of(checksum);
  if (std::error_code absent; fs::exists(file, absent)) {
    if (checksum_of(file, algorithm) == checksum) return;
    log::warn("{} has the wrong checksum, so it is downloaded again", file.string());
  }
  const fs::path folder = fs::absolute(file).parent_path();
  if (std::error_code cause; !fs::create_directories(folder, cause) && cause) {
    throw InputError("cannot create the cache {}: {}", folder.string(), cause.message());
  }
  log::info("downloading {}", url);
  publish(file, [&](const fs::path& sibling) {
    transfer(url, sibling);
    if (const std::string found = checksum_of(sibling, algorithm); found != checksum) {
      throw Error("{} arrived with the checksum {} instead of {}, so it was not kept", url, found,
                  checksum);
    }
  });
}

fs::path cached_file(std::string_view name, const fs::path& cache) {
  return cache / find_published(name).cached_as;
}

std::optional<fs::path> fetched_path(std::string_view name, const fs::path& cache) {
  const auto found = std::ranges::find(kPublished, name, &Published::name);
  if (found == kPublished.end() || !found->is_data_set) return std::nullopt;
  return cached_file(name, cache);
}

std::string_view published_checksum(std::string_view name) { return find_published(name).checksum; }

std::string sha256_of(const fs::path& file) { return checksum_of(file, EVP_sha256()); }

fs::path fetch(std::string_view name, const fs::path& cache, std::string_view mirror) {
  const Published& published = find_published(name);
  const std::string directory_url = get_directory_url(published, mirror);
  fs::path file = cached_file(name, cache);
  download(fmt::format("{}/{}", strip_trailing_slash(directory_url), published.file),
           published.checksum, file);
  return file;
}

}  // namespace shape::images

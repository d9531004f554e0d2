#include "images/fetch.hpp"

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstdlib>
#include <thread>
#include <vector>

#include <gmock/gmock.h>

#include "base/files.hpp"
#include "support/refusal.hpp"
#include "support/scoped_environment.hpp"
#include "support/scratch_folder.hpp"

namespace shape::images {
namespace {

using namespace shape::testing;
namespace fs = std::filesystem;

constexpr std::string_view kMd5OfAbc = "900150983cd24fb0d6963f7d28e17f72";
constexpr std::string_view kSha256OfAbc =
    "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

std::string reply(std::string_view status, std::string_view body) {
  return fmt::format("HTTP/1.0 {}\r\nContent-Length: {}\r\n\r\n{}", status, body.size(), body);
}

/// Answers requests on 127.0.0.1 with `replies`, in turn.
class LocalServer {
 public:
  explicit LocalServer(std::vector<std::string> replies) {
    setenv("no_proxy", "127.0.0.1", 1);
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    if (bind(socket_, generic, size) != 0 || listen(socket_, 1) != 0 ||
        getsockname(socket_, generic, &size) != 0) {
      throw std::runtime_error("cannot listen on 127.0.0.1");
    }
    port_ = ntohs(address.sin_port);
    thread_ = std::thread([this, replies = std::move(replies)] {
      for (const std::string& bytes : replies) answer(bytes);
    });
  }
  ~LocalServer() {
    shutdown(socket_, SHUT_RDWR);
    thread_.join();
    close(socket_);
  }

  std::string url() const { return fmt::format("http://127.0.0.1:{}/set", port_); }

 private:
  void answer(const std::string& bytes) const {
    const int client = accept(socket_, nullptr, nullptr);
    if (client < 0) return;
    std::string request;
    char letter = 0;
    while (!request.ends_with("\r\n\r\n") && recv(client, &letter, 1, 0) == 1) request += letter;
    send(client, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    close(client);
  }

  int socket_ = socket(AF_INET, SOCK_STREAM, 0);
  int port_ = 0;
  std::thread thread_;
};

template <typename... Parts>
auto fails_with(const Parts&... parts) {
  return ::testing::ThrowsMessage<Error>(::testing::AllOf(::testing::HasSubstr(parts)...));
}

TEST(Download, FollowsARedirectIntoANewCache) {
  const ScratchFolder scratch;
  const LocalServer server({reply("302 Found\r\nLocation: /moved", "x"), reply("200 OK", "abc")});
  download(server.url(), kMd5OfAbc, scratch / "new/cache/set");
  EXPECT_EQ(read_file(scratch / "new/cache/set"), "abc");
}

TEST(Download, ReplacesABadCopyAndThenLeavesTheGoodOne) {
  const ScratchFolder cache;
  publish_bytes(cache / "set", "ab");
  const LocalServer server({reply("200 OK", "abc"), reply("500 Asked twice", "")});
  download(server.url(), kMd5OfAbc, cache / "set");
  download(server.url(), kMd5OfAbc, cache / "set");
  EXPECT_EQ(read_file(cache / "set"), "abc");
}

TEST(Download, LeavesNothingAfterAFailure) {
  const ScratchFolder cache;
  std::string cut_short = reply("200 OK", "abc");
  cut_short.pop_back();
  const LocalServer server({reply("404 Not Found", "abc"), cut_short, reply("200 OK", "abd")});
  const auto attempt = [&] { download(server.url(), kMd5OfAbc, cache / "set"); };
  EXPECT_THAT(attempt, fails_with(server.url(), "404"));
  EXPECT_THAT(attempt, fails_with("cannot download", "--mirror"));
  EXPECT_THAT(attempt, fails_with("checksum", std::string(kMd5OfAbc)));
  EXPECT_TRUE(fs::is_empty(cache.path()));
}

TEST(Fetch, HoldsAMirrorToThePublishedChecksum) {
  const ScratchFolder scratch;
  publish_bytes(scratch / "cifar-100-binary.tar.gz", "abc");
  const std::string mirror = "file://" + scratch.path().string();
  for (const std::string& spelling : {mirror, mirror + "/"}) {
    EXPECT_THAT([&] { fetch("cifar100", scratch / "cache", spelling); },
                fails_with(mirror + "/cifar-100-binary.tar.gz", std::string(kMd5OfAbc),
                           "03b5dce01913d631647c71ecec9e9cb8"));
  }
}

TEST(Fetch, HoldsNetworksToTheirSha256) {
  const ScratchFolder scratch;
  publish_bytes(scratch / "model.safetensors", "abc");
  const std::string mirror = "file://" + scratch.path().string();
  EXPECT_THAT([&] { fetch("dinov2", scratch / "cache", mirror); },
              fails_with(std::string(kSha256OfAbc), "ae1e99fc"));
  download(mirror + "/model.safetensors", kSha256OfAbc, scratch / "copy");
  EXPECT_EQ(sha256_of(scratch / "copy"), kSha256OfAbc);
  for (const char* network : {"inception", "dinov2"}) {
    EXPECT_EQ(published_checksum(network).size(), kSha256OfAbc.size());
  }
}

TEST(Fetch, HfEndpointReplacesOnlyTheHuggingFaceHost) {
  const ScratchFolder cache;
  const LocalServer server({reply("200 OK", "abc"), reply("403 Forbidden", "")});
  const ScopedEnvironmentVariable endpoint("HF_ENDPOINT", (server.url() + "/").c_str());
  // Requests for the public hosts, which use HTTPS, also end at the local server.
  const ScopedEnvironmentVariable proxy("https_proxy", server.url().c_str());
  EXPECT_THAT([&] { fetch("dinov2", cache.path()); },
              fails_with(server.url() + "/facebook/dinov2-small/resolve/ed25f3a3",
                         std::string(kSha256OfAbc)));
  EXPECT_THAT([&] { fetch("inception", cache.path()); }, fails_with("https://github.com/", "403"));
  const std::string mirror = "file://" + cache.path().string();
  EXPECT_THAT([&] { fetch("dinov2", cache.path(), mirror); }, fails_with(mirror));
}

TEST(Fetch, CachesNetworksButDoesNotTakeThemForDataSets) {
  EXPECT_EQ(cached_file("inception", "cache"), "cache/pt_inception-2015-12-05-6726825d.pth");
  EXPECT_EQ(fetched_path("inception", "cache"), std::nullopt);
  EXPECT_EQ(fetched_path("cifar10", "cache"), cached_file("cifar10", "cache"));
}

TEST(Fetch, RefusesAnUnknownNameOrAnUnusableCache) {
  const ScratchFolder scratch;
  const std::string mirror = "file://" + scratch.path().string();
  EXPECT_THAT([&] { fetch("cifar", scratch.path(), mirror); },
              is_refused_with("\"cifar\"", "cifar10, cifar100"));
  publish_bytes(scratch / "file", "");
  EXPECT_THAT([&] { fetch("cifar10", scratch / "file/cache", mirror); },
              is_refused_with("file/cache"));
}

}  // namespace
}  // namespace shape::images

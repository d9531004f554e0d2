// Linked or preloaded, this library injects the fault that SHAPE_INJECTED_FAULT names:
//   link          hard links across directories fail, as on AFS
//   fsync, close  that call reports a full quota for an unpublished file's writer, as on NFS
#include <dlfcn.h>
#include <fcntl.h>

#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <string_view>

namespace {

namespace fs = std::filesystem;

bool is_injected(std::string_view call) {
  const char* fault = std::getenv("SHAPE_INJECTED_FAULT");
  return fault != nullptr && fault == call;
}

bool is_unpublished_writer(int descriptor) {
  std::error_code error;
  const fs::path path = fs::read_symlink("/proc/self/fd/" + std::to_string(descriptor), error);
  return path.extension() == ".shape-partial" &&
         (fcntl(descriptor, F_GETFL) & O_ACCMODE) != O_RDONLY;
}

int fail_with(int error) {
  errno = error;
  return -1;
}

int call_with_quota_fault(const char* call, int descriptor) {
  const bool fails = is_injected(call) && is_unpublished_writer(descriptor);
  const int result = reinterpret_cast<int (*)(int)>(dlsym(RTLD_NEXT, call))(descriptor);
  return fails ? fail_with(EDQUOT) : result;
}

}  // namespace

extern "C" int fsync(int descriptor) { return call_with_quota_fault("fsync", descriptor); }

extern "C" int close(int descriptor) { return call_with_quota_fault("close", descriptor); }

extern "C" int link(const char* source, const char* destination) noexcept {
  if (is_injected("link") &&
      fs::absolute(source).parent_path() != fs::absolute(destination).parent_path()) {
    return fail_with(EXDEV);
  }
  return reinterpret_cast<decltype(&link)>(dlsym(RTLD_NEXT, "link"))(source, destination);
}

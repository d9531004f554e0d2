#include "report/logs.hpp"

#include <algorithm>
#include <fstream>

namespace shape::report {
namespace fs = std::filesystem;
namespace {

bool gave_up(const fs::path& log) {
  constexpr uintmax_t kTail = 400;
  std::ifstream stream(log);
  stream.seekg(static_cast<std::streamoff>(file_size(log) - std::min(file_size(log), kTail)));
  const std::string tail{std::istreambuf_iterator(stream), {}};
  // slurm/launch.sh prints the status line. Logs of release 0.5.0 and older have only the sentence.
  return tail.contains("shape-status: abandoned ") || tail.contains("The job gives up: ");
}

}  // namespace

std::vector<std::string> logs_of_failed_jobs(const store::Run& run) {
  std::error_code no_logs;
  const std::vector<fs::directory_entry> files(fs::directory_iterator(run.logs_folder(), no_logs),
                                               {});
  auto submitted = fs::file_time_type::min();
  for (const fs::directory_entry& file : files) {
    if (file.path().extension() == ".toml") submitted = std::max(submitted, file.last_write_time());
  }
  std::vector<std::string> failed;
  for (const fs::directory_entry& file : files) {
    if (file.path().extension() == ".out" && file.last_write_time() >= submitted && gave_up(file)) {
      failed.push_back(file.path());
    }
  }
  std::ranges::sort(failed);
  return failed;
}

}  // namespace shape::report

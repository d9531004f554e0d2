#include "base/health_check.hpp"

#include <mutex>
#include <utility>
#include <vector>

namespace shape {
namespace {

std::mutex mutex;
std::vector<const HealthCheck*> checks;

}  // namespace

HealthCheck::HealthCheck(Callback get_error) : get_error_(std::move(get_error)) {
  const std::scoped_lock lock(mutex);
  checks.push_back(this);
}

HealthCheck::~HealthCheck() {
  const std::scoped_lock lock(mutex);
  std::erase(checks, this);
}

std::optional<std::string> HealthCheck::find_error() {
  const std::scoped_lock lock(mutex);
  for (const HealthCheck* check : checks) {
    if (auto error = check->get_error_()) return error;
  }
  return std::nullopt;
}

}  // namespace shape

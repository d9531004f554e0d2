#include "device/gpu.hpp"

#include "base/error.hpp"

namespace shape::device::gpu {
namespace {
[[noreturn]] void refuse() { throw Error("{}", census().why_none); }
}  // namespace

Census census() { return {.why_none = "this build has no CUDA; rebuild with `make CUDA=1`"}; }

Properties select(int) { refuse(); }
void* current_stream() { refuse(); }
int64_t take_peak_bytes() { refuse(); }
std::string versions() { refuse(); }
const kernels::Kernels& kernels() { refuse(); }
std::function<void()> capture(const std::function<void()>&) { refuse(); }
std::string new_nccl_id() { refuse(); }
std::unique_ptr<Reducer> connect_nccl(const std::string&, int, int) { refuse(); }

}  // namespace shape::device::gpu

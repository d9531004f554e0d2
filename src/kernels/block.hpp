#pragma once

namespace shape::kernels {

/// The resources of each thread block of a launch.
struct Block {
  Block(int thread_count, int shared_bytes = 0)
      : thread_count(thread_count), shared_bytes(shared_bytes) {}

  int thread_count;
  int shared_bytes;  ///< behind get_shared_memory()
};

}  // namespace shape::kernels

#pragma once

#include <malloc.h>

#include <climits>

namespace shape {

/// Otherwise glibc returns each large array's pages to the system, and faults them in again.
inline void keep_freed_memory() {
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TOP_PAD, 64 << 20);
  mallopt(M_TRIM_THRESHOLD, INT_MAX);
}

}  // namespace shape

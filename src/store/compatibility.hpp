#pragma once

#include "store/run.hpp"

// Each throws InputError for settings or images under which a result in the run would be wrong.
namespace shape::store {

/// The images are compared only where a fingerprint is given. The proxies may have their own.
void require_compatible(const Run& run, const Provenance& now, const Provenance& of_proxies);
inline void require_compatible(const Run& run, const Provenance& now) {
  require_compatible(run, now, now);
}

void require_candidates_to_grow(const Run& run, const Settings& now);

}  // namespace shape::store

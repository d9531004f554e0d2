#include "build.hpp"

#if __has_include("commit.hpp")
#include "commit.hpp"
#else
#define SHAPE_COMMIT ""  // for linters, which may run before a build
#endif

namespace shape::jobs {

store::Software software() { return {SHAPE_VERSION, SHAPE_COMMIT, SHAPE_LIBRARIES}; }

}  // namespace shape::jobs

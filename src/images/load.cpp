#include "images/load.hpp"

#include "images/source.hpp"

namespace shape::images {
namespace {

std::optional<ImageSet> read(const LoadOptions& options, Split split) {
  Source source(options);
  MemoryStorage memory;
  try {
    std::optional<ImageSet> set = source.read(split, memory);
    if (set) set->pixels = memory.release();
    return set;
  } catch (const NoRoom& cause) {
    source.refuse(cause);
  }
}

}  // namespace

ImageSet load(const LoadOptions& options) { return *read(options, Split::training); }

std::optional<ImageSet> load_test(const LoadOptions& options) { return read(options, Split::test); }

ImageSet load_whole(const LoadOptions& options) { return *read(options, Split::whole); }

}  // namespace shape::images

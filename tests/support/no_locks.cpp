// Preloaded, it makes flock fail as it does on Lustre and NFS without locks.
#include <cerrno>

extern "C" int flock(int, int) {
  errno = ENOLCK;
  return -1;
}

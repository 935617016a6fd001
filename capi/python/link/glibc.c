// LLVM and libstdc++ call one function that is newer than glibc 2.34. With one of its own, the wheel also
// installs on Ubuntu 22.04, RHEL 9 and Amazon Linux 2023.
#include <errno.h>
#include <stdint.h>
#include <sys/random.h>

uint32_t arc4random(void) {
  uint32_t bits = 0;
  while (getrandom(&bits, sizeof bits, 0) < 0 && errno == EINTR) continue;
  return bits;
}

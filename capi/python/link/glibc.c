// The functions that the library would take from a glibc later than 2.34. With these, the wheel also installs
// on Ubuntu 22.04, RHEL 9 and Amazon Linux 2023.
#include <errno.h>
#include <math.h>
#include <stdint.h>
#include <sys/random.h>

uint32_t arc4random(void) {
  uint32_t bits = 0;
  while (getrandom(&bits, sizeof bits, 0) < 0 && errno == EINTR) continue;
  return bits;
}

double hypot(double x, double y) { return (double)hypotl(x, y); }

// Runs pairs of exports, from the fused and the reference mode, and compares them. exports.py writes their
// table.
#include "../../capi/seeded_run.h"

#include <fuse-mlir/export.h>
#include <stdio.h>

/// Up to one with no name.
extern const struct Pair {
  const char *name, *paths[2];
  const FuseExported *exports[2];
} PAIRS[];

/// It is built twice: with the objects and the static library, and with the runtime that opens them.
static FuseStatus *load(const struct Pair *pair, int which, FuseExecutable **executable) {
#ifdef OPENS
  return fuseExecutableOpen(pair->paths[which], executable);
#else
  char weights[FILENAME_MAX];
  (void)snprintf(weights, sizeof weights, "%s.weights", pair->paths[which]);
  return fuseExecutableLoad(pair->exports[which], weights, executable);
#endif
}

static bool agrees(const struct Pair *pair) {
  FuseExecutable *executables[2] = {0};
  bool agree = true;
  for (int i = 0; i < 2 && agree; i++) {
    FuseStatus *status = load(pair, i, &executables[i]);
    agree = !status;
    if (status) puts(fuseStatusGetMessage(status));
    fuseStatusDestroy(status);
  }
  for (int isAtEnd = 0; isAtEnd < 2 && agree; isAtEnd++) {
    SeededRun runs[2];
    for (int i = 0; i < 2; i++)
      runSeeded(executables[i], isAtEnd ? 37 : 6, isAtEnd ? 83 : 6, isAtEnd, 2 + 5 * isAtEnd, &runs[i]);
    agree = runsAgree(&runs[0], &runs[1]);
    if (runs[1].code != FUSE_OK) printf("%s: both fail with status %d\n", pair->name, runs[1].code);
    for (int i = 0; i < 2; i++) freeSeededRun(&runs[i]);
  }
  for (int i = 0; i < 2; i++) fuseExecutableDestroy(executables[i]);
  return agree;
}

int main(void) {
  int count = 0, failures = 0;
  (void)setvbuf(stdout, NULL, _IOLBF, 0);
  for (; PAIRS[count].name; count++) {
    bool agree = agrees(&PAIRS[count]);
    if (!agree) printf("%s differs from the reference\n", PAIRS[count].name);
    failures += !agree;
  }
  printf("%d of %d exports agree with the reference\n", count - failures, count);
  return failures || !count;
}

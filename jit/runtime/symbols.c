#include "jit/runtime/symbols.h"

#include "dialect/support/arena.h"
#include "jit/runtime/abi.h"
#include "jit/runtime/runtime.h"

#include <dlfcn.h>
#include <string.h>

#define SYMBOL(name, function) {name, (void *)(function)},
/// Code that is compiled here has upstream's name for it, and an export has ours.
#define STAND_IN(name, function) SYMBOL(name, function) SYMBOL(#function, function)

void *findSymbol(const char *name) {
  static const struct {
    const char *name;
    void *address;
  } SYMBOLS[] = {{RUNTIME_STEPS, (void *)fuseRuntimeSteps},
                 {RUNTIME_TEST, (void *)fuseRuntimeTest},
                 {RUNTIME_RELEASE, (void *)fuseRuntimeRelease},
                 {RUNTIME_FAIL, (void *)fuseRuntimeFail},
                 {RUNTIME_ABANDON, (void *)fuseRuntimeAbandon},
                 {RUNTIME_SORT, (void *)fuseRuntimeSort},
                 RUNTIME_STAND_INS(STAND_IN)};
  for (int i = 0; i < LENGTH(SYMBOLS); i++)
    if (strcmp(name, SYMBOLS[i].name) == 0) return SYMBOLS[i].address;
  return dlsym(RTLD_DEFAULT, name);
}

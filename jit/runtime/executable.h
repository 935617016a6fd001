// What the handle of an executable holds, whether it was compiled in this process or exported.
#pragma once

#include "dialect/support/arena.h"
#include "jit/runtime/runtime.h"

typedef struct {
  FuseType type;
  const char *symbol; ///< Of a size input.
  bool isWritten;
} PassedTensor;

struct FuseExecutable {
  Arena *arena;
  RunProgram program;
  int inputCount;        ///< Those that the caller passes: all but an export's weights.
  PassedTensor *tensors; ///< Those inputs and then the outputs.
  bool isFromCache;
  Pool weights;
  void *code; ///< Null if it is linked into the program.
  void (*freeCode)(void *code);
};

/// With an arena and nothing else. Null if memory has run out.
FuseExecutable *createExecutable(void);
/// Fills in `inputCount` and `tensors` from the program.
void describeTensors(FuseExecutable *executable);

/// Copies options that begin with their size, which may be an older release's or null.
FuseStatus *readOptions(const void *given, void *options, size_t size);

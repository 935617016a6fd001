// What the handle of an executable holds, whether it was compiled in this process or exported.
#pragma once

#include "dialect/support/arena.h"
#include "jit/runtime/runtime.h"

typedef struct {
  FuseType type;
  const char *name;
  const char *symbol; ///< Of a size input.
  bool isWritten, isFrozen;
} PassedTensor;

struct FuseExecutable {
  State *state;
  /// The executable that this is an instance of, or itself. Only that has the fields below.
  FuseExecutable *shared;
  atomic_int holders;
  Arena *arena;
  RunProgram program;
  int inputCount;        ///< Those that the caller passes: all but an export's weights and state.
  PassedTensor *tensors; ///< Those inputs and then the outputs.
  bool isFromCache;
  const char *cpu; ///< Of an export.
  void *code;      ///< Null if it is linked into the program.
  void (*freeCode)(void *code);
};

/// With an arena and nothing else. Null if memory has run out.
FuseExecutable *createExecutable(void);
/// Fills in `inputCount` and `tensors` from the program.
void describeTensors(FuseExecutable *executable);

/// Copies options that begin with their size, which may be an older release's or null.
FuseStatus *readOptions(const void *given, void *options, size_t size);

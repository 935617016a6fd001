// Each extension links a library with a runtime of its own, and an executable may be used only through the
// library that made it. So it travels in a capsule, with that library's functions.
#pragma once

#include "common.h"

// clang-format off
#define LIBRARY_FUNCTIONS(X) \
  X(fuseExecutableGetInputCount) X(fuseExecutableGetInputName) X(fuseExecutableGetInputType) \
  X(fuseExecutableGetOutputCount) X(fuseExecutableGetOutputName) X(fuseExecutableGetOutputType) \
  X(fuseExecutableGetStateCount) X(fuseExecutableGetStateName) X(fuseExecutableGetState) \
  X(fuseExecutableIsInputFrozen) X(fuseExecutableWritesInput) X(fuseExecutableGetCpu) \
  X(fuseExecutableInferInputs) X(fuseExecutableInferOutputs) X(fuseRun) \
  X(fuseExecutableCreateInstance) X(fuseExecutableResetState) X(fuseExecutableDropPacked) \
  X(fuseStatusDestroy) X(accepted) X(wrapExecutable)
// clang-format on

#define EXECUTABLE_CAPSULE "fuse_mlir.executable"

/// As `succeeded`, but what is wrong with an argument is a ValueError.
bool accepted(FuseStatus *status);
/// A capsule that owns `executable`, and whose context is the Library. A failure destroys the executable.
PyObject *wrapExecutable(FuseExecutable *executable);

typedef struct {
#define DECLARE_FUNCTION(name) __typeof__(name) *(name);
  LIBRARY_FUNCTIONS(DECLARE_FUNCTION)
} Library;

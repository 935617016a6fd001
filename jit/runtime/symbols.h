// The names by which generated code calls the runtime. runtime.h describes the functions.
#pragma once

#define RUNTIME_STEPS "fuseRuntimeSteps"
#define RUNTIME_TEST "fuseRuntimeTest"
#define RUNTIME_RELEASE "fuseRuntimeRelease"
#define RUNTIME_FAIL "fuseRuntimeFail"
#define RUNTIME_ABANDON "fuseRuntimeAbandon"
#define RUNTIME_SORT "fuseRuntimeSort"

/// Upstream's lowering and LLVM choose these names themselves.
#define RUNTIME_STAND_INS(X)                                                                                 \
  X("_mlir_memref_to_llvm_alloc", fuseRuntimeAllocate)                                                       \
  X("_mlir_memref_to_llvm_free", fuseRuntimeFree)                                                            \
  X("memrefCopy", fuseRuntimeCopyMemref)                                                                     \
  X("__truncsfbf2", fuseRuntimeFloatToBfloat) X("__truncdfbf2", fuseRuntimeDoubleToBfloat)

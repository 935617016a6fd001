// Replaces kernels on buffers by launches of functions. Kernels of equal structure share their functions,
// while each launch keeps its own origins.
#pragma once

#include "pipeline/emit/emit.h"
#include "pipeline/linalg/analysis.h"
#include "pipeline/pass.h"

/// What a kernel was compiled to.
typedef struct {
  AttributeList phases;
  LIST(ValueType) temporaries; ///< Buffers that the phases pass on; they follow the kernel's operands.
  SizeOperands sizes;
  AttributeList reaches;
  AttributeList
      addedChecks;       ///< Numbered after the kernel's own. They have origins, so the code is not shared.
  const char *reference; ///< If set, why the kernel is left to the reference lowering instead.
} KernelCode;

typedef struct {
  Pass *pass;
  Externals externals;
  Interner compiled;
  int functionCount;
  Analysis *analysis;
  Machine machine;
  MlirLocation origin; ///< Of the kernel that is being compiled.
} KernelCompiler;

/// Emits an error before it returns false.
typedef bool (*CompileKernel)(KernelCompiler *compiler, MlirOperation kernel, KernelCode *code);

/// Does so for the kernels that have a `reference`, or for those that have none.
bool launchKernels(Pass *pass, bool references, CompileKernel compile);

/// As in the runtime's RunPhase.
typedef struct {
  Expr tasks, work, scratchBytes;
  int64_t slices;
} PhaseSizes;

/// Defines the function in `module`, and adds it to the code's phases.
void addKernelPhase(KernelCompiler *compiler, KernelCode *code, Builder *body, MlirOperation module,
                    PhaseSizes sizes);

/// In sort.c, for the kernel that holds `order`.
bool compileSort(KernelCompiler *compiler, MlirOperation kernel, MlirOperation order, KernelCode *code);

/// A failure is reported by its position among a kernel's `cf.assert` ops.
AttributeList describeChecks(const Builder *b, OpList assertions);

// From a module in the LLVM dialect to a program that can run in this process.
#pragma once

#include "dialect/expr/expr.h"
#include "jit/runtime/runtime.h"
#include "pipeline/machine/target.h"

#include <llvm-c/LLJIT.h>

typedef LIST(LLVMMemoryBufferRef) Objects;

/// Where the optimized LLVM IR and the assembly are written; either may be null.
typedef struct {
  Text *ir, *assembly;
} Listings;

// In codegen.c.

/// Only the first call does anything.
void initializeTargets(void);
/// The context owns the result.
FuseStatus *translateModule(MlirOperation module, LLVMContextRef context, LLVMModuleRef *result);
FuseStatus *compileModule(LLVMModuleRef module, const Target *target, Listings listings,
                          LLVMMemoryBufferRef *object);
/// Adds to `objects`, which the caller then owns.
FuseStatus *generateObjects(Arena *arena, MlirOperation module, const Target *target, Listings listings,
                            Objects *objects);

// In debug.c.

/// Replaces FUSE_DEBUG_DEFAULT by what the environment asks for.
FuseStatus *resolveDebugInfo(FuseDebugInfo *debugInfo);
/// Before any pass. Asks for named functions, and names the nodes that have only a line after their ops.
void prepareForDebugging(Arena *arena, MlirOperation module);
/// After the last pass. Emits an error before it returns false.
bool addLineTables(Arena *arena, MlirOperation module);

// In link.c.

/// Takes the objects. Disposing of `*jit` frees the code; the caller does so even after a failure.
FuseStatus *linkObjects(Objects objects, FuseDebugInfo debugInfo, LLVMOrcLLJITRef *jit);
void disposeJit(void *jit);
FuseStatus *lookUp(void *jit, const char *name, void **address);
/// Null for no error. Consumes `error`.
FuseStatus *statusOfError(LLVMErrorRef error);

/// Where the functions and constants of a module are.
typedef struct {
  FuseStatus *(*find)(void *data, const char *name, void **address);
  void *data;
} Symbols;

/// In tables.c. Reads one entry of a module's `fuse.interface`. What the program keeps goes in `lasting`.
FuseStatus *readProgram(Arena *lasting, ExprPool *pool, MlirAttribute interface, Symbols symbols,
                        RunProgram *program);

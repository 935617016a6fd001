// The CPU that code is made for. It is an attribute of the module, so passes need no JIT.
#pragma once

#include "dialect/ir.h"

typedef struct {
  const char *triple, *cpu, *features;
  int vectorBits, registers;
  bool hasRuntime; ///< And with it Sleef, and chains.
} Target;

/// Sets the module's target. A null or empty `cpu` means `FUSE_CPU` from the environment, or else the
/// host's. Emits an error and returns false for a name that LLVM does not know.
bool setTarget(Arena *arena, MlirOperation module, const char *cpu);
/// Checks the name, and leaves the module with no target. An empty one becomes that of the target that it
/// had.
bool takeTargetName(Arena *arena, MlirOperation module, const char **cpu);
void copyTarget(MlirOperation from, MlirOperation to);
/// Has the module's kernels call libm for each lane, and count on no chains.
void forgoRuntime(MlirOperation module);
/// Sets the default first, if the module has no target.
bool readTarget(Arena *arena, MlirOperation module, Target *target);

bool hasFeature(const Target *target, const char *feature);
bool isArm(const Target *target);
/// The CPU whose instructions LLVM may use beside the target's features. It orders them for `target->cpu`.
const char *baseCpu(const Target *target);

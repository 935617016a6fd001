// Code for another compiler's module. Each group of its ops is cloned into a module of its own, which takes
// the same passes as a graph does for the JIT. The kernels then move to the host's module, with a function on
// memrefs that runs them.
#pragma once

#include "dialect/builder.h"
#include "dialect/origins.h"

#include <fuse-mlir/executable.h>

/// On an allocation and its `memref.dealloc`: upstream's deallocation leaves them alone.
#define MANUAL_ATTRIBUTE "bufferization.manual_deallocation"

/// One module of the host's.
typedef struct {
  Arena *arena;
  MlirOperation module;
  MlirSymbolTable symbols;
  const char *cpu;
  FuseMode mode;
  bool hasRuntime;
  MlirAttribute schedules; ///< A table by key, or null.
  MlirOperation helpers;   ///< The module of helpers.mlir, less what has moved from it.
  Table literals;          ///< From the value of a constant to the global that holds it.
  int groupCount;
} Host;

static inline bool isMemref(MlirValue value) { return mlirTypeIsAMemRef(typeOf(value)); }

// In members.c.

typedef enum {
  ROLE_HOST,
  ROLE_SCALAR, ///< It joins a group whose values it uses.
  ROLE_TENSORS,
  ROLE_BUFFERS,
} Role;

/// `*reason` is set if the op would join a group but for something in it.
Role roleOf(Arena *arena, MlirOperation op, const char **reason);
/// Whether the op loops over elements, and so is worth a group.
bool isWork(MlirOperation op);
bool holdsWork(Arena *arena, MlirOperation op);
/// Whether a group that uses the op's result gets a copy of the op: a constant, a view, or a size.
bool isCopied(const Host *host, MlirOperation op, Table *answers);
/// The constant global that the op reads, or null.
MlirOperation constantGlobalOf(const Host *host, MlirOperation op);

// In groups.c.

typedef struct {
  OpList members;
  OpList followers; ///< The host's ops among them that must come after the call.
} Group;

/// What compiling has shown about the ops of a block.
typedef struct {
  Table refusals;  ///< From an op to the reason.
  Table starts;    ///< The ops before which a group must end.
  bool seesMemory; ///< Whether some tensor of the function is a view of a buffer.
} Findings;

/// The first group from `*next` on, which becomes the op after it. It has no members at the block's end.
Group nextGroup(Arena *arena, MlirOperation *next, const Findings *findings);
/// Whether the op is one of the members, or within one.
bool isInGroup(const Table *members, MlirOperation op);
bool isUsedOutside(const Table *members, MlirValue value);

// In extract.c.

/// A module with one public function.
typedef struct {
  MlirOperation module;
  ValueList inputs, outputs; ///< The host's values.
  OpList copied;             ///< The host's ops, each after those that it uses.
  OpList temporaries;        ///< The allocations among them that nothing else uses.
} Extract;

Extract extractGroup(const Host *host, OpList members);
/// Erases the members, and calls the function instead.
void callInstead(Host *host, const Group *group, const Extract *extract, MlirOperation function);

// In trial.c.

typedef struct {
  const char *reason; ///< Null if there was no failure.
  OriginSet origins;
  bool isOfSchedule; ///< It is in what the user asked for, and no other group would mend it.
} Failure;

/// Runs the passes up to the planning of memory. Emits an error before it returns false.
bool planModule(const Host *host, MlirOperation module);
/// The same without diagnostics. A scalar kernel is a failure too.
Failure tryModule(const Host *host, MlirOperation module);
/// Adds a finding after which the members make another group.
void blame(const Host *host, OpList members, const Failure *failure, Findings *findings);

// In entry.c.

/// A function that runs the planned one in `module`, or null after an error. It takes `inputs` and returns
/// `outputs`, with a memref for each tensor. It is in no block and has no name yet.
MlirOperation buildEntry(Host *host, MlirOperation module, TypeList inputs, TypeList outputs);
MlirOperation buildFunction(Builder *body, ValueList results);
/// A tensor's memref has any strides if `isGiven`. Other types stay.
MlirType bufferTypeOf(MlirType type, bool isGiven);

// In overlap.c.

/// The pairs of positions among the inputs that may share memory, of which one is written.
typedef LIST(int) Pairs;
Pairs pairsThatMayOverlap(Arena *arena, ValueList inputs, MlirOperation planned);
/// A function that calls `entry` unless a pair overlaps, and else runs the loops of `original`, which it
/// empties.
MlirOperation guardEntry(Host *host, MlirOperation entry, MlirOperation original, Pairs pairs);

// In adopt.c.

/// Appends a private function to the host's module.
void adoptFunctionAs(Host *host, MlirOperation function, const char *name);
/// Lowers the kernels in `module`, and moves all that `entry` needs to the host, named after `prefix`.
bool adoptKernels(Host *host, MlirOperation module, MlirOperation entry, const char *prefix);

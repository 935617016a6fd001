// Emits a scheduled phase as scf loops over vectors.
//
// A term is emitted on first use, in the outermost open scope that binds all of its loops. It is a vector
// there if it varies with that scope's vector loop, and a scalar otherwise. A loop's op is made only once
// its body is complete, so whatever is hoisted meanwhile comes before it.
#pragma once

#include "pipeline/emit/pointers.h"
#include "pipeline/terms/access.h"
#include "pipeline/terms/phase.h"

/// A kernel's function is `void (void **arguments, char *scratch, int64_t firstTask, int64_t endTask)`.
/// Word 0 of `arguments` is the run's frame, and the operands of the launch follow it.
enum { PARAMETER_ARGUMENTS, PARAMETER_SCRATCH, PARAMETER_BEGIN, PARAMETER_END };
Builder beginKernelFunction(const Builder *outer);

/// The operands of a launch that come after its buffers.
typedef struct {
  int first;
  ExprList symbols;
} SizeOperands;

/// Computes `size` in a kernel's function, and adds those of its symbols that are new to the operands.
MlirValue loadSize(Builder *b, MlirValue arguments, SizeOperands *operands, Expr size);

void emitPhase(const Phase *phase, Builder *function, Externals *externals, SizeOperands *sizes);

typedef struct Scope Scope;

typedef struct {
  const Phase *phase;
  Terms *terms;
  const Machine *machine;
  int lanes;
  Externals *externals;
  SizeOperands *sizes;
  Scope *root;
  Table pointers;                 ///< From a Buffer to its address.
  MlirValue firstSlice, endSlice; ///< Of the task that is being emitted.
} Emitter;

struct Scope {
  Emitter *emitter;
  Scope *parent;
  Builder b;
  LoopSet binds;
  MlirValue counters[MAX_LOOPS]; ///< For the vector loop, the position of lane 0.
  Expr vector;                   ///< The vector loop around this scope, or null.
  int width;
  MlirValue remaining, mask; ///< In a tail: how many lanes are in range, as an i32, and which.
  const Table *reloads;
  Table values, splats, scalarIndices, vectorIndices[2];
};

// In values.c.

Scope *openScope(Scope *parent, Builder b);
Scope *scopeFor(Scope *scope, LoopSet loops);
static inline bool variesAcrossLanes(const Scope *scope, LoopSet loops) {
  return scope->vector && (loops & bitOf(scope->vector));
}

MlirValue valueOf(Scope *scope, Term term);
/// The same, broadcast to the scope's width if it is a scalar.
MlirValue vectorOf(Scope *scope, Term term);
/// An i64; for the vector loop, the index in lane 0.
MlirValue scalarIndex(Scope *scope, Expr index);
/// A vector of i32 if that holds the index, and else of i64.
MlirValue vectorIndex(Scope *scope, Expr index);
/// The same, but right only in the lanes that are inside the buffer, for which 32 bits may do.
MlirValue vectorOffset(Scope *scope, const Buffer *buffer, Expr offset);
MlirValue frameOf(Emitter *e);

// In vectors.c.

MlirType vectorType(int width, MlirType element);
int widthOf(MlirValue vector);
MlirValue splat(Builder *b, MlirValue scalar, int width);
/// Lane `i` is lane `first + i * step` of `x` and `y` laid end to end.
MlirValue pickLanes(Builder *b, MlirValue x, MlirValue y, int count, int first, int step);
MlirValue shuffle(Builder *b, MlirValue x, MlirValue y, int count, const int64_t *lanes);
/// Vectors of one type, laid end to end. It overwrites the list.
MlirValue joinLanes(Builder *b, ValueList vectors);
MlirValue laneOf(Builder *b, MlirValue vector, int64_t lane);
static inline MlirValue firstLane(Builder *b, MlirValue vector) { return laneOf(b, vector, 0); }
/// `0, 1, 2, ...`
MlirValue laneNumbers(Builder *b, int width, MlirType element);
/// True in the lanes below the i32 `count`.
MlirValue lanesBelow(Builder *b, MlirValue count, int width);
MlirValue anyLane(Builder *b, MlirValue mask);
/// A null mask is all true.
MlirValue bothMasks(Builder *b, MlirValue x, MlirValue y);
/// Ends the stay of every value in a vector register. Otherwise LLVM keeps the constants of an epilogue
/// there, and spills the accumulators of the loop before it.
void vacateRegisters(Builder *b, const Machine *machine);
/// LLVM then takes the loop's counter for any number. Its strength reduction is nearly half of the time to
/// compile, and pays only in an innermost loop that runs often.
void hideCounter(const Builder *body);
/// Neither the scope nor LLVM reuses what the scope has loaded so far.
void forgetLoads(Scope *scope);
/// Calls a function of registers on each register's worth of the operands.
MlirValue callByRegister(Emitter *e, Builder *b, const char *name, int lanes, Values operands,
                         Values trailing);
/// The widest vector of any type, and the widest that a strided access reads.
enum { MAX_WIDTH = 64, MAX_ACCESS_WIDTH = MAX_WIDTH * MAX_SHUFFLED_STRIDE };

// In masked.c.

/// Where a vector's elements are: at `base[indices]`, or side by side from `base` if there are no indices.
typedef struct {
  MlirValue base, indices;
} Lanes;
/// Without indices, a null mask is all true. Other lanes load as 0.
MlirValue loadLanes(Emitter *e, Builder *b, Lanes lanes, MlirType type, MlirValue mask);
void storeLanes(Emitter *e, Builder *b, Lanes lanes, MlirValue value, MlirValue mask);
/// The same for the first `count` lanes, an i32, which `mask` has.
void storeFirstLanes(Emitter *e, Builder *b, MlirValue base, MlirValue value, MlirValue count,
                     MlirValue mask);
void storeWhere(Builder *b, MlirValue condition, MlirValue address, MlirValue value);

// In gathers.c.
/// Lanes outside `mask` are 0.
MlirValue emitGather(Scope *scope, Term load, MlirValue mask);

// In memory.c.
MlirValue baseOf(Emitter *e, const Buffer *buffer);
MlirValue addressOf(Scope *scope, const Buffer *buffer, Expr offset);

MlirValue emitLoad(Scope *scope, Term load);
void emitStores(Scope *scope, StoreList stores);
void emitPrefetch(Scope *scope, const Prefetch *prefetch);
void emitTransposition(Scope *scope, const Transposition *transposition);

// In arithmetic.c. Operands are all scalars, or all vectors of one width.

MlirValue emitOp(Emitter *e, Builder *b, Term term, const MlirValue *operands);
MlirValue multiplyAdd(Builder *b, MlirValue x, MlirValue y, MlirValue z);

// In extremes.c.

bool isLooseExtreme(const char *name);
/// A step of any reduction.
MlirValue emitCombine(Builder *b, const char *name, MlirValue total, MlirValue element);
/// Null unless the term is a maximum or a minimum that has a form of its own.
MlirValue emitExtreme(Scope *scope, Term term);

// In dots.c.

/// Adds a DOT_PRODUCT of `left` and `right` to `total`.
MlirValue addDot(Emitter *e, Builder *b, Term dot, MlirValue left, MlirValue right, MlirValue total);
MlirValue joinHalves(Builder *b, MlirValue low, MlirValue high);
/// Gives a whole register, even from halves of one.
MlirValue zipLanes(Emitter *e, Builder *b, MlirValue x, MlirValue y, int zip);
MlirValue widenPair(Builder *b, MlirValue pairs, bool isSigned);

// In functions.c.

/// `arith.remf` of vectors, on a CPU with FMA.
MlirValue emitRemainder(Emitter *e, Builder *b, Term term, const MlirValue *operands);
/// An elementary function, inlined or from a library.
MlirValue emitFunction(Emitter *e, Builder *b, Term term, const MlirValue *operands);

// In loops.c.

/// Emits the loop of a reduction, with those that can share it, and records their values in `scope`.
void emitReduction(Scope *scope, Term reduction);

// A kernel as stores of terms, from the moment it is read to the schedule that is emitted.
#pragma once

#include "dialect/types.h"
#include "pipeline/machine/machine.h"
#include "pipeline/terms/term.h"

typedef struct {
  const Buffer *buffer;
  Expr offset;
  Term value;
  ExprList loops; ///< Its own loops, inside the shared ones.
} Store;
typedef LIST(Store) StoreList;

/// What the phases of one kernel have in common.
typedef struct {
  Terms terms;
  const Machine *machine;
  int lanes;         ///< The machine's.
  int argumentCount; ///< The kernel's operands, and then its temporaries.
  bool runsOnce;     ///< Compiling it then takes longer than running it, so short code is best.
  LIST(ValueType) temporaries;
} KernelContext;

typedef struct {
  KernelContext *kernel;
  ExprList shared; ///< The parallel loops of every store.
  StoreList stores;
  int loopCount; ///< The next free loop number.
  /// If they have been chosen; they are then innermost in each list.
  LoopSet vectorLoops;
  bool isChunk; ///< It reduces the chunks of another's long reduction.
  /// If set, a shared loop of attention. Its reductions over keys then cover only that share of them.
  Expr keyChunk;
  /// It scatters or scans. Its store must run once for each iteration, and in the order of its own loops.
  bool isOrdered;
} Program;
typedef LIST(Program) ProgramList;

Expr newLoop(Program *p, Expr extent);
/// Whether `count` more loops can be numbered, with enough left for scheduling.
bool hasSpareLoops(const Program *p, int count);
/// A buffer that one part of a kernel passes to another.
const Buffer *addTemporary(Program *p, MlirType element, Expr count);
/// Every term, inputs first.
TermList programTerms(const Program *p);
StoreList rewriteStores(Rewriter *r, StoreList stores);
void rewriteProgram(Program *p, Rewriter *r);
/// Whether there is no reduction, and no store with loops of its own.
bool isPointwise(const Program *p);
/// The loops that the extents of others depend on.
LoopSet boundingLoops(ExprList loops);
/// Whether `offset` moves by one element with each step of `loop`.
bool isContiguous(Expr offset, Expr loop);
/// The innermost shared loop if it is vectorized, or null.
Expr sharedVectorLoop(const Program *p);
/// Every loop, once.
ExprList programLoops(const Program *p);
double tripsOver(ExprList loops, LoopSet which);
static inline double tripsIn(ExprList loops) { return tripsOver(loops, ~(LoopSet)0); }
/// Does nothing for the constant 0 that stands for a loop of one iteration.
void appendLoop(Arena *arena, ExprList *loops, Expr loop);
ExprList followedBy(Arena *arena, ExprList loops, Expr last);
/// The row-major position in the loops, and how many there are.
Expr flatPosition(ExprPool *pool, ExprList loops);
Expr flatExtent(ExprPool *pool, ExprList loops);
bool containsLoop(ExprList loops, Expr loop);
ExprList withoutLoops(Arena *arena, ExprList loops, LoopSet removed);

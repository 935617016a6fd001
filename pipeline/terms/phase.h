// A scheduled program: loop nests with every choice made. The emitter turns each phase into a function.
#pragma once

#include "pipeline/terms/program.h"

/// The most registers that one iteration of a vector loop covers.
enum { MAX_UNROLL = 4 };

/// A block of `lanes` x `lanes` elements is loaded along `across`, and stored along `along` at `position`.
typedef struct {
  Term load;
  Expr across, along;
  const Buffer *tile;
  Expr position;
  int height;            ///< The tile's rows: one block, or several side by side.
  Expr ahead;            ///< From each line that is loaded to one that is prefetched, or null.
  bool staysInRegisters; ///< Nothing is stored. The same nest's loads from the tile get the rows.
} Transposition;

typedef struct {
  const Buffer *buffer;
  Expr offset;
  enum { FOR_READING, FOR_WRITING, FOR_LATER } purpose; ///< What is for later stays in the L2 cache.
} Prefetch;

typedef struct LoopNest LoopNest;
typedef LIST(LoopNest) NestList;

struct LoopNest {
  ExprList loops;
  int unroll;     ///< Vectors an iteration, if the last loop is vectorized. 0 means 1.
  NestList inner; ///< What each iteration runs first.
  TermList first; ///< Terms to compute next, in this order, so that their chains of dependences interleave.
  TermList reductions; ///< All over `loops`.
  StoreList stores;
  LIST(Transposition) transpositions;
  LIST(Prefetch) prefetches;
  bool needsRegisters; ///< Its accumulators take nearly all of them.
  /// Each unrolled part of its reductions makes its own loads, since no register is free to keep one for the
  /// next.
  bool loadsAnew;
  Table reloads; ///< From a term that an earlier nest stored to its load.
};

/// Threads share out the tasks. Each runs the packing, and then the rows' loops around the nests.
typedef struct {
  KernelContext *kernel;
  ExprList tasks, rows;
  int rowsUnroll;
  /// If set, the first of the rows' loops, which is cut into `slices` tasks wherever it stands. A thread that
  /// gets several in a row runs the packing once for them, so more tasks cost nothing.
  Expr sliced;
  int64_t slices; ///< 1 if no loop is sliced.
  NestList packing, nests;
  /// What a task computes, by the tasks' loops and any others, if the strategy says so.
  StoreList formula;
  /// Every reduction, with those that can share its loops. One that no nest lists is emitted on first use.
  NestList reductions;
  Expr block;          ///< If set, the last of the rows' loops, which ends up inside each nest.
  LoopSet vectorLoops; ///< Each is vectorized unless it is inside another.
  bool blocksSums;     ///< Whether long sums are added up in blocks.
  Expr scratchBytes, work;
} Phase;
typedef LIST(Phase) PhaseList;

Buffer *addScratch(Phase *phase, MlirType element, Expr count);
Expr newVectorLoop(Program *p, Phase *phase, Expr extent);
/// The result is valid until the list grows again.
LoopNest *appendNest(Arena *arena, NestList *nests, ExprList loops);
/// Adds a nest of one store.
void nestStore(Arena *arena, NestList *nests, ExprList loops, const Buffer *buffer, Expr offset, Term value);
void collectNestTerms(Arena *arena, const LoopNest *nest, Table *seen, TermList *terms);
/// The nest's reductions, and the scans that it stores.
TermList totalsOf(Arena *arena, const LoopNest *nest);
/// Whether two reductions are siblings, which one nest computes.
bool canShareLoops(Term a, Term b);

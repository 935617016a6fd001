// A kernel as stores of terms, from the moment it is read to the schedule that is emitted.
#pragma once

#include "pipeline/linalg/analysis.h"
#include "pipeline/target.h"
#include "pipeline/vectorize/term.h"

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
  const Target *target;
  int lanes;         ///< 32-bit elements in a register; every type uses this many.
  int argumentCount; ///< The kernel's operands, and then its temporaries.
  LIST(ValueType) temporaries;
} KernelContext;

typedef struct {
  KernelContext *kernel;
  ExprList shared; ///< The parallel loops of every store.
  StoreList stores;
  int loopCount; ///< The next free loop number.
  /// It scatters or scans. Its store must run once for each iteration, and in the order of its own loops.
  bool isOrdered;
} Program;
typedef LIST(Program) ProgramList;

/// Interprets the body of a `fuse.kernel` on buffers. Returns null, or why it cannot be vectorized.
const char *readKernel(Analysis *a, MlirOperation kernel, KernelContext *context, Program *program);

// In program.c.

Expr newLoop(Program *p, Expr extent);
/// Whether `count` more loops can be numbered, with enough left for scheduling.
bool hasSpareLoops(const Program *p, int count);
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
Expr sharedVectorLoop(const Program *p, LoopSet vectorLoops);
/// Every loop, once.
ExprList programLoops(const Program *p);
double tripsOver(ExprList loops, LoopSet which);
/// Does nothing for the constant 0 that stands for a loop of one iteration.
void appendLoop(Arena *arena, ExprList *loops, Expr loop);
ExprList followedBy(Arena *arena, ExprList loops, Expr last);
/// The row-major position whose digits are the loops, and how many there are.
Expr flatPosition(ExprPool *pool, ExprList loops);
Expr flatExtent(ExprPool *pool, ExprList loops);
bool containsLoop(ExprList loops, Expr loop);
ExprList withoutLoops(Arena *arena, ExprList loops, LoopSet removed);

/// Makes `loop` into `outer * length + inner` for a rewriter. The last tile may be short. Either part is
/// the constant 0 if it has one iteration.
typedef struct {
  Expr outer, inner;
} Tile;
Tile tileLoop(Program *p, Rewriter *r, Expr loop, Expr length);

// In reshape.c: changes that need no knowledge of the target.

/// Splits loops to remove divisions, merges those that run through memory as one, and sorts each list
/// so that strides fall.
void simplifyLoops(Program *p);
/// The loops in the order of falling `strides`, which are by loop number.
ExprList sortedBy(Arena *arena, ExprList loops, const double *strides);
/// Sorts each list of loops by stride, with those in `innermost` last.
void sortLoops(Program *p, LoopSet innermost);
/// Cuts loops where a concatenation changes its source, so that each piece reads one.
ProgramList cutAtSeams(Program p);

// In unroll.c.

/// Unrolls loops that only choose among values, so that what those values share is computed once.
void unrollChoices(Program *p);
/// Whether a short loop runs through the gaps that `offset` leaves along the vector loop.
bool fillsGaps(Expr offset, Expr loop, Expr vector);
/// The loops that the next function may unroll.
ExprList unrollableLoops(const Program *p);
/// Unrolls loops over the channels of a pixel and the like, so that whole vectors are read and written once.
void unrollInterleaved(Program *p, Expr vector);

/// A block of `lanes` x `lanes` elements is loaded along `across`, and stored along `along` at `position`.
typedef struct {
  Term load;
  Expr across, along;
  const Buffer *tile;
  Expr position;
  int height; ///< The tile's rows: one block, or several side by side.
} Transposition;

typedef struct {
  const Buffer *buffer;
  Expr offset;
  enum { FOR_READING, FOR_WRITING, FOR_LATER } purpose; ///< What is for later stays in the L2 cache.
} Prefetch;

typedef struct RowStage RowStage;
typedef LIST(RowStage) StageList;

/// One loop nest inside a row.
struct RowStage {
  ExprList loops;
  StageList inner;     ///< What each iteration runs first.
  TermList reductions; ///< All over `loops`.
  StoreList stores;
  LIST(Transposition) transpositions;
  LIST(Prefetch) prefetches;
  bool needsRegisters; ///< Its accumulators take nearly all of them.
  Table reloads;       ///< From a term that an earlier stage stored to its load.
};

/// One function. Threads share out the tasks; each runs the packing, then the rows' loops around the stages.
typedef struct {
  KernelContext *kernel;
  ExprList tasks, rows;
  StageList packing, stages;
  Expr block;          ///< If set, the last of the rows' loops, which ends up inside each stage.
  LoopSet vectorLoops; ///< Each is vectorized unless it is inside another.
  int unroll;          ///< Vectors an iteration; 0 to choose for each loop.
  bool blocksSums;     ///< Whether long sums are added up in blocks.
  TermList reductions; ///< Every one, so that siblings can share a loop.
  Expr scratchBytes, work;
} Phase;
typedef LIST(Phase) PhaseList;

/// In short_sizes.c. The symbols that the program would gain much from knowing; each has a hint.
ExprList findShortSymbols(Program p);

// In temporaries.c.

/// Threads share this many rows well enough, and one sweep reduces that many columns.
enum { FEW_ROWS = 8, SWEEP_LENGTH = 1024 };
/// The first reductions over the same loops that are too long for the few rows that there are.
TermList findLongReductions(const Program *p, LoopSet vectorLoops, double *rows);
/// Returns a program that reduces each chunk into a temporary, and leaves `p` to combine the chunks.
Program reduceInChunks(Program *p, TermList group, double rows);
/// Rows that are stored transposed become a pointwise program after their reductions, so that it can
/// transpose tiles. Any other program is returned alone.
ProgramList separateTurnedStores(Program p);

// In schedule.c.

PhaseList scheduleKernel(Program program);
/// Takes tasks from the front of `loops`, and leaves the others as rows.
void divideIntoTasks(Phase *phase, ExprList loops);

// In axes.c.

/// The loops to vectorize, by the cost of the accesses along each.
LoopSet chooseVectorLoops(const Program *p);
/// Whether `load` is contiguous across one loop, and far from it along the other.
bool isTransposable(const Program *p, Term load, Expr along, Expr across);
/// The longest stride that is read or written with whole vectors and a shuffle.
enum { MAX_SHUFFLED_STRIDE = 4 };
/// The most registers that one iteration of a vector loop covers.
enum { MAX_UNROLL = 4 };

// In stages.c.

Buffer *addScratch(Phase *phase, MlirType element, Expr count);
/// The result is valid until the list grows again.
RowStage *appendStage(Arena *arena, StageList *stages, ExprList loops);
RowStage *addPackingStage(Phase *phase, ExprList loops);
void collectStageTerms(Arena *arena, const RowStage *stage, Table *seen, TermList *terms);
/// Orders the reductions and stores of a row into stages, with row buffers between them.
void stageRows(const Program *p, Phase *phase);
/// The same where `column` is innermost in every stage, and reductions accumulate in scratch space.
void stageColumns(Program *p, Phase *phase, Expr column, int64_t tileLength);
/// Whether a stage has loops, and they are short enough for a row to stay in cache.
bool isBufferable(const RowStage *stage);
/// Adds stages for the stores, one for each list of loops.
void stageStores(Phase *phase, StoreList stores);
/// The cost of a term with all that it is computed from within `loops`.
double costWithin(Arena *arena, Term term, LoopSet loops);

// In row_blocks.c.

/// Whether a row's stages wait on one another, and are too short to hide that.
bool hasShortRows(const Program *p);
/// Returns false if it does not apply; otherwise it has filled in the phase's loops and stages.
bool scheduleRowBlocks(Program *p, Phase *phase);
/// Moves the phase's `block` into its stages, which then pass on their reductions through scratch space.
void loopOverBlock(Phase *phase);

// In prefetch.c.

void addPrefetches(Phase *phase);

// In contraction.c and tiles.c. A schedule returns false if it does not apply; otherwise it has filled in
// the phase's loops and stages.

bool scheduleContraction(Program *p, Phase *phase);
bool schedulePackedTiles(Program *p, Phase *phase, Expr vector);
bool scheduleTransposedRows(Program *p, Phase *phase);
/// The shared loop with which these two would transpose `load`, or null.
Expr transposedLoop(const Program *p, Term load, Expr vector);

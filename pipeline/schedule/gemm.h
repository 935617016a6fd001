// A contraction as a product of two matrices, whatever loops M, N and K are made of. The columns lie in
// panels that are one tile wide. Those are read in place if the operand already lies so, and are otherwise
// copied to scratch space. A task takes a block of rows, and one panel or all of them.
#pragma once

#include "pipeline/schedule/contraction.h"
#include "pipeline/schedule/epilogue.h"
#include "pipeline/schedule/register_tiles.h"

/// The knobs. docs/schedules.md describes them.
enum {
  PANELS,
  PACK,
  DOT,
  NR,
  MR,
  KC,
  KU,
  MC,
  EDGE,
  EDGE_PANEL,
  OUTER,
  INNER,
  EPILOGUE,
  MATRIX,
  PREFETCH_PANEL,
  PREFETCH_NEXT
};
enum { RIGHT_OPERAND, LEFT_OPERAND };
/// Panels are read in place, converted from where they lie, or gathered from any layout.
enum { IN_PLACE, CONVERT, GATHER };
enum { OUTER_BATCH, OUTER_M, OUTER_N };
/// A panel serves all the rows of a task, or each chunk of rows goes through all the panels.
enum { INNER_M, INNER_N };

typedef struct {
  Program *p;
  Term sum;      ///< As the program has it.
  Contraction c; ///< Over one block of K, with the factor that lies in panels on the right.
  ExprList batch, m, n, k;
  ExprList blocks; ///< The loops over the blocks of K.
  Term stream;     ///< The load of the right factor, unless its panels must be gathered.
  bool transposes; ///< Whether the epilogue has an access that is contiguous along M.
} Gemm;

/// In gemm_plan.c. Completes the schedule as a strategy does, and cuts the program's loops for it.
const char *planGemm(Program *p, Schedule *s, Gemm *g);
/// The least number of rows that is made of whole tiles, and of whole vectors if the epilogue needs them.
int64_t chunkRows(const Gemm *g, const Schedule *s);

/// What a task works on.
typedef struct {
  Gemm g;
  const int64_t *knobs;
  Phase *phase;
  int64_t rows, chunkRows;
  Block block, chunk, panel; ///< Of M, of the block's rows, and of N.
  Buffer *sums;
  Expr firstSum; ///< The row of `sums` at which the chunk starts.
} GemmTask;

/// In gemm_prefetch.c. Has the tiles fetch what the task, or the next one, will read after them. `right` is
/// the factor that they load.
void prefetchNext(const GemmTask *task, Tiles *tiles, Term right);
/// The same for the large operands of an epilogue in registers.
void prefetchResults(const GemmTask *task, Tiles *tiles);

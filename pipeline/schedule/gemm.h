// A contraction as a product of two matrices, whatever loops M, N and K are made of. A task takes a block of
// rows and a panel of columns that is one tile wide. The panel is read in place if the operand already lies
// so, and is otherwise copied to scratch space.
#pragma once

#include "pipeline/schedule/contraction.h"

/// The knobs. docs/schedules.md describes them.
enum { PANELS, PACK, DOT, NR, MR, KC, KU, MC, EDGE, OUTER, PREFETCH_PANEL, PREFETCH_NEXT };
enum { RIGHT_OPERAND, LEFT_OPERAND };
/// Panels are read in place, converted from where they lie, or gathered from any layout.
enum { IN_PLACE, CONVERT, GATHER };
enum { OUTER_BATCH, OUTER_M };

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

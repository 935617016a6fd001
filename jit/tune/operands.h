// Made-up operands for one kernel, at its hinted sizes.
#pragma once

#include "pipeline/linalg/function.h"

/// A buffer, or the value of a size.
typedef struct {
  char *data;
  size_t bytes; ///< Of one copy, in whole cache lines.
  int copies;
  DType dtype;
  int64_t size;
  bool isSize;
} Operand;

typedef struct {
  LIST(Operand) operands;
  int inputCount;
  char **first, **expected; ///< For each output, its contents before a run, and after that of the default.
} Operands;

/// The value of a size at its hints, or -1 if a symbol has none.
int64_t hintedSize(Expr size);
/// Memory for a value of a kernel's function. Returns false if its size is not known.
bool makeOperand(ExprPool *pool, MlirValue value, int copies, Operand *operand);

/// What the function reads in a call without having computed it there: inputs, weights and literals.
double outsideBytes(ExprPool *pool, MlirOperation function);
/// Inputs from outside get copies for runs to take in turn, so that they are as far from the core as when the
/// function reads `outside` bytes between two runs of the kernel.
bool makeOperands(ExprPool *pool, MlirOperation kernel, double outside, Operands *all);

void resetOutputs(const Operands *all);
void expectOutputs(const Operands *all);
/// To the bit, or else as closely as sums in another order are.
bool areOutputsExpected(const Operands *all, bool exactly);

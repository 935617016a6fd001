#include "pipeline/linalg/index.h"

#include <math.h>

static MlirValue buildQuotient(Builder *b, MlirType type, Expr e, MlirValue a, MlirValue divisor) {
  // A symbolic divisor is 0 only where a tensor is empty, and the quotient is then unused.
  if (e->operands[1]->low < 1) divisor = buildBinary(b, "arith.maxsi", divisor, buildInteger(b, type, 1));
  if (exprNeverNegative(e->operands[0])) return buildBinary(b, "arith.divui", a, divisor);
  // Size analysis reads indices back. Other types are final, and the LLVM lowering has no floordivsi.
  if (mlirTypeIsAIndex(type)) return buildBinary(b, "arith.floordivsi", a, divisor);
  MlirValue quotient = buildBinary(b, "arith.divsi", a, divisor);
  MlirValue roundedUp = compareIntegers(b, INT_SGT, buildBinary(b, "arith.muli", quotient, divisor), a);
  MlirValue below = buildBinary(b, "arith.subi", quotient, buildInteger(b, type, 1));
  return buildSelect(b, roundedUp, below, quotient);
}

MlirValue buildExpr(Builder *b, MlirType type, Expr e, OperandValue valueOf, void *data) {
  if (exprIsConstant(e)) return buildInteger(b, type, e->value);
  MlirValue result = {0};
  for (int i = 0; i < e->count; i++) {
    MlirValue operand = valueOf(e->operands[i], data);
    bool subtracts = e->kind == EXPR_SUM && e->factors[i] == -1 && i;
    if (e->kind == EXPR_SUM && e->factors[i] != 1 && !subtracts)
      operand = buildBinary(b, "arith.muli", operand, buildInteger(b, type, e->factors[i]));
    if (!i) result = operand;
    else if (e->kind == EXPR_FLOORDIV) result = buildQuotient(b, type, e, result, operand);
    else if (e->kind == EXPR_SUM)
      result = buildBinary(b, subtracts ? "arith.subi" : "arith.addi", result, operand);
    else if (e->kind == EXPR_PRODUCT) result = buildBinary(b, "arith.muli", result, operand);
    else result = buildBinary(b, e->kind == EXPR_MIN ? "arith.minsi" : "arith.maxsi", result, operand);
  }
  return e->kind == EXPR_SUM && e->value
             ? buildBinary(b, "arith.addi", result, buildInteger(b, type, e->value))
             : result;
}

double firstStride(Expr offset, Expr loop) {
  Expr byLoop[MAX_LOOPS];
  for (int i = 0; i < MAX_LOOPS; i++) byLoop[i] = exprConstant(offset->pool, 0);
  Expr origin = exprSubstitute(offset, ~(LoopSet)0, byLoop);
  byLoop[loop->value] = exprConstant(offset->pool, 1);
  return fabs(exprEstimate(exprSubtract(exprSubstitute(offset, ~(LoopSet)0, byLoop), origin)));
}

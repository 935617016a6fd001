// The value of a size, given those of its symbols.
#include "dialect/expr/expr.h"

static bool combine(Expr e, int position, int64_t operand, int64_t *value) {
  switch (e->kind) {
  case EXPR_SUM:
    return !__builtin_mul_overflow(operand, e->factors[position], &operand) &&
           !__builtin_add_overflow(*value, operand, value);
  case EXPR_PRODUCT: return !__builtin_mul_overflow(*value, operand, value);
  case EXPR_MIN: *value = operand < *value ? operand : *value; return true;
  case EXPR_MAX: *value = operand > *value ? operand : *value; return true;
  case EXPR_FLOORDIV:
    if (operand > 1)
      *value = *value / operand - (*value % operand < 0); // Compiled code divides by at least 1.
    return true;
  default: return false;
  }
}

bool exprEvaluate(Expr e, SymbolReader read, void *data, int64_t *value) {
  if (e->kind == EXPR_SYMBOL) return read(data, e->name, value);
  if (e->kind == EXPR_LOOP || e->kind == EXPR_OPAQUE) return false;
  *value = e->value;
  for (int i = 0; i < e->count; i++) {
    int64_t operand;
    if (!exprEvaluate(e->operands[i], read, data, &operand)) return false;
    if (i == 0 && e->kind != EXPR_SUM) *value = operand;
    else if (!combine(e, i, operand, value)) return false;
  }
  return true;
}

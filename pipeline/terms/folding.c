#include "pipeline/terms/folding.h"

#include <math.h>
#include <string.h>

static Term foldLogic(Terms *t, const char *name, int count, const Term *x) {
  if (count < 2) return NULL;
  bool selects = count == 3 && strcmp(name, "arith.select") == 0;
  if (selects && x[1]->kind == TERM_LOAD && x[1]->operands[0] == x[0] && x[2] == termZero(t, x[2]->type))
    return x[1];
  if (selects) return x[0] == t->never ? x[2] : x[0] == t->always || x[1] == x[2] ? x[1] : NULL;
  if (strcmp(name, "arith.xori") == 0 && x[1] == t->always)
    return x[0] == t->never ? t->always : x[0] == t->always ? t->never : NULL;
  if (strcmp(name, "arith.andi") != 0) return NULL;
  if (x[0] == t->never || x[1] == t->always || x[0] == x[1]) return x[0];
  return x[1] == t->never || x[0] == t->always ? x[1] : NULL;
}

/// The term as an index, if it follows from loops and sizes alone and sums of such cannot overflow.
static Expr smallIndex(Terms *t, Term term) {
  static const int64_t MOST = INT64_C(1) << 60;
  bool isIndex = term->kind == TERM_INDEX || (term->kind == TERM_CONSTANT &&
                                              mlirTypeEqual(term->type, mlirIntegerTypeGet(t->context, 64)));
  Expr index = isIndex ? termAsIndex(t, term) : NULL;
  return index && !index->hasOpaque && index->low > -MOST && index->high < MOST ? index : NULL;
}

/// Arithmetic on `arange` is that of indices. A gather at such positions is then a plain access, with no
/// check.
static Term foldIndices(Terms *t, const char *name, int predicate, int count, const Term *operands) {
  if (count != 2 || (operands[0]->kind != TERM_INDEX && operands[1]->kind != TERM_INDEX)) return NULL;
  Expr x = smallIndex(t, operands[0]), y = smallIndex(t, operands[1]);
  if (!x || !y) return NULL;
  if (strcmp(name, "arith.addi") == 0) return termIndex(t, exprAdd(x, y));
  if (strcmp(name, "arith.subi") == 0) return termIndex(t, exprSubtract(x, y));
  if (strcmp(name, "arith.muli") == 0 && (exprIsConstant(x) || exprIsConstant(y)) &&
      (fabs((double)x->low) + fabs((double)x->high) + 1) *
              (fabs((double)y->low) + fabs((double)y->high) + 1) <
          0x1p60)
    return termIndex(t, exprMultiply(x, y));
  bool isLess =
      predicate == INT_SLT || (predicate == INT_ULT && exprNeverNegative(x) && exprNeverNegative(y));
  if (strcmp(name, "arith.cmpi") != 0 || !isLess) return NULL;
  Expr gap = exprSubtract(x, y);
  return exprAlwaysNegative(gap) ? t->always : exprNeverNegative(gap) ? t->never : NULL;
}

Term foldOp(Terms *t, const char *name, int predicate, int count, const Term *operands) {
  Term folded = foldIndices(t, name, predicate, count, operands);
  return folded ? folded : foldLogic(t, name, count, operands);
}

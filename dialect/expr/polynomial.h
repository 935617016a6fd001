// The pieces that expressions are assembled from; for the files of this folder only.
#pragma once

#include "dialect/expr/expr.h"

/// `factor` times a product of atoms, or the constant `factor` if `product` is null.
typedef struct {
  int64_t factor;
  Expr product;
} Monomial;

int monomialCount(Expr e);
Monomial monomialAt(Expr e, int index);
Expr exprOfMonomial(ExprPool *pool, Monomial monomial);

/// The atoms of `product`, which may be null, an atom or an EXPR_PRODUCT.
int atomCount(Expr product);
Expr atomAt(Expr product, int index);

/// A total order that depends on structure alone, so that text is the same in every pool.
int exprCompare(Expr a, Expr b);

/// The shared node for a FLOORDIV, MIN or MAX that could not be simplified.
Expr exprBinaryAtom(ExprKind kind, Expr a, Expr b);

/// Fills in `low` and `high` from the operands' bounds.
void computeBounds(struct ExprNode *node);

int64_t floorQuotient(int64_t a, int64_t divisor);

// What the rules that turn a tensor op into generics share. A rule returns null if it cannot take the op.
#pragma once

#include "pipeline/prepare/scalars.h"
#include "pipeline/prepare/tensor_ops.h"

typedef struct {
  Function *f;
  Analysis *a;
  MlirOperation op;
  MlirType type;       ///< Of the result.
  const Shape *source; ///< Of the first operand, for the rules that need it.
  int nextOperand;     ///< The first dynamic size or offset that has not been read.
} Rewrite;

// In tensor_ops.c.

/// A nest for the rule's result, with a check that its type and `shape` agree. A size in `shape` may be null.
Nest beginChecked(Rewrite *r, Shape shape);
/// Reads a list that mixes constants in the attribute `name` with the next operands, which must be sizes
/// unless `allowsData`.
bool readMixed(Rewrite *r, const char *name, bool allowsData, Shape *list);
void assertUnlessKnown(Rewrite *r, Expr value, bool isEquality, const char *what);
/// The element at the nest's index if that lies inside `shape`, and `otherwise` elsewhere.
MlirValue readWithin(Nest *nest, MlirValue tensor, const Shape *shape, MlirValue otherwise);

// In slices.c.

MlirValue rewriteExtractSlice(Rewrite *r);
MlirValue rewriteInsertSlice(Rewrite *r);
MlirValue rewriteInsert(Rewrite *r);
MlirValue rewritePack(Rewrite *r);
MlirValue rewriteUnpack(Rewrite *r);
MlirValue rewriteGather(Rewrite *r);

// In elements.c.

MlirValue rewritePad(Rewrite *r);
MlirValue rewriteGenerate(Rewrite *r);
MlirValue rewriteFromElements(Rewrite *r);
MlirValue rewriteSplat(Rewrite *r);
MlirValue rewriteConstant(Rewrite *r);
MlirValue rewriteElementwise(Rewrite *r);
MlirValue rewriteBroadcastBranch(Rewrite *r);

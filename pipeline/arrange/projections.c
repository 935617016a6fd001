#include "pipeline/arrange/projections.h"

#include "dialect/marks.h"
#include "dialect/origins.h"

#include <string.h>

/// The one op that reads the tensor, if it is in the same block and computes element by element.
static const Structured *soleReader(Arranger *r, MlirValue tensor) {
  MlirOperation reader = {0};
  MlirBlock block = mlirOperationGetBlock(definerOf(tensor));
  for (MlirOpOperand use = mlirValueGetFirstUse(tensor); use.ptr; use = mlirOpOperandGetNextUse(use)) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    while (mlirOperationGetBlock(user).ptr != block.ptr) user = mlirOperationGetParentOperation(user);
    if (reader.ptr && reader.ptr != user.ptr) return NULL;
    reader = user;
  }
  const Structured *s = reader.ptr ? structuredOf(r->analysis, reader) : NULL;
  return s && !s->unsupported && !s->reduced && !s->hasAssertions && resultCount(reader) == 1 &&
                 !outermostRegion(reader).ptr
             ? s
             : NULL;
}

static bool readsOnlyFrozen(Arranger *r, Place p) {
  Access element;
  if (accessOf(r->analysis, p, &element)) return isFrozen(r, element.tensor);
  if (!isWithin(scopeOf(p.value), p.at->s->op)) return isFrozen(r, p.value);
  MlirOperation op = definerOf(p.value);
  if (!op.ptr) return stepBack(r->analysis, &p) && isFrozen(r, p.value);
  if (!opInDialect(op, "arith") && !opInDialect(op, "math")) return false;
  for (int i = 0; i < operandCount(op); i++)
    if (!readsOnlyFrozen(r, operandPlace(p, i))) return false;
  return true;
}

/// Whether the scalar is frozen, and the same in every row. It steps back over broadcasts, which have the
/// shape of the sums.
static bool takePerColumn(Arranger *r, const Projection *j, Place *p) {
  const Structured *s;
  Access element;
  while (accessOf(r->analysis, *p, &element) && (s = structuredSource(r, element.tensor)) &&
         (!s->reads.count || (isCopy(s) && !s->reads.items[0].guarded)) && stepBack(r->analysis, p)) {
  }
  return readsOnlyFrozen(r, *p) && !(loopsOfPlace(r->analysis, *p) & j->product.rows);
}

static bool isSums(Arranger *r, const Projection *j, Place p) {
  Access element;
  if (!accessOf(r->analysis, p, &element) || element.tensor.ptr != j->sums.tensor.ptr) return false;
  return memcmp((void *)element.index, (const void *)j->sums.index, (size_t)element.rank * sizeof(Expr)) == 0;
}

/// Adds the adjustments that lead from the sums to `p`.
static bool readChain(Arranger *r, Projection *j, Place p, int depth) {
  p = resolve(r->analysis, p);
  if (isSums(r, j, p)) return true;
  MlirOperation op = definerOf(p.value);
  bool commutes = opIs(op, "arith.addf") || opIs(op, "arith.mulf");
  if (!depth || (!commutes && !opIs(op, "arith.subf") && !opIs(op, "arith.divf"))) return false;
  for (int side = 0; side <= commutes; side++) {
    Adjustment step = {opName(op), operandPlace(p, !side)};
    if (!takePerColumn(r, j, &step.operand) || !readChain(r, j, operandPlace(p, side), depth - 1)) continue;
    PUSH(r->analysis->pool->arena, j->adjustments, step);
    j->scales |= opIs(op, "arith.mulf") || opIs(op, "arith.divf");
    return true;
  }
  return false;
}

/// Takes in the reader of the last op, if it adjusts the sums further.
static bool extend(Arranger *r, Projection *j, Adjustment start) {
  enum { MOST_ADJUSTMENTS = 8 };
  Analysis *a = r->analysis;
  const Structured *s = soleReader(r, resultAt(j->last, 0));
  if (!s || shapeOf(a, resultAt(s->op, 0))->rank != j->sums.rank ||
      memcmp((const void *)shapeOf(a, resultAt(s->op, 0))->sizes,
             (const void *)shapeOf(a, j->sums.tensor)->sizes, (size_t)j->sums.rank * sizeof(Expr)) != 0)
    return false;
  Projection longer = {j->product, j->sums, s->op,
                       .origin = originUnite(a->pool->arena, j->origin, locationOf(s->op))};
  Access own = j->sums;
  own.tensor = resultAt(s->op, 0);
  Place p = {operandAt(terminatorOf(s->op, 0), 0), visitAt(s, &own)};
  if (opIs(definerOf(p.value), "arith.truncf")) p = operandPlace(p, 0);
  if (start.name) PUSH(a->pool->arena, longer.adjustments, start);
  if (!readChain(r, &longer, p, MOST_ADJUSTMENTS)) return false;
  *j = longer;
  return true;
}

bool findProjection(Arranger *r, MlirOperation op, Projection *j) {
  *j = (Projection){.last = op, .origin = locationOf(op)};
  if (!findProduct(r, op, &j->product) || !isFrozen(r, j->product.right.tensor)) return false;
  const Structured *s = j->product.s;
  MlirValue element;
  if (s->hasAssertions || s->reads.count > 3 || !opIs(combinerOf(s, 0, &element), "arith.addf") ||
      !opIs(definerOf(element), "arith.mulf"))
    return false;
  j->sums = s->operands[s->inputCount];
  j->sums.tensor = resultAt(op, 0);
  Adjustment start = {"arith.addf", {argumentAt(blockOf(op, 0), s->inputCount), visitOf(s)}};
  if (resolvesToReal(r->analysis, start.operand, 0)) start.name = NULL;
  else if (!takePerColumn(r, j, &start.operand)) return false;
  else PUSH(r->analysis->pool->arena, j->adjustments, start);
  while (extend(r, j, start)) {
  }
  return true;
}

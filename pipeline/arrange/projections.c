#include "pipeline/arrange/projections.h"

#include "dialect/marks.h"
#include "dialect/origins.h"

#include <string.h>

enum { MOST_ADJUSTMENTS = 8 };

/// The one op that reads the tensor, if it is in the same block and computes element by element.
static const Structured *soleReader(Arranger *r, MlirValue tensor) {
  MlirOperation reader = {0};
  MlirBlock block = mlirOperationGetBlock(definerOf(tensor));
  for (MlirOpOperand use = mlirValueGetFirstUse(tensor); use.ptr; use = mlirOpOperandGetNextUse(use)) {
    MlirOperation user = ancestorIn(block, mlirOpOperandGetOwner(use));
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

/// Whether the scalar is frozen, and the same in every row.
static bool takePerColumn(Arranger *r, const Projection *j, Place *p) {
  *p = behindBroadcasts(r, *p);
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

/// Guesses where the reader puts each element of the last op's result. The chain that is read then confirms
/// it.
static Access placeInReader(Arranger *r, const Projection *j, const Structured *s) {
  const Shape *from = shapeOf(r->analysis, j->last.tensor), *to = shapeOf(r->analysis, resultAt(s->op, 0));
  Access own = {.tensor = resultAt(s->op, 0), .rank = to->rank};
  reshapeIndex(from->rank, from->sizes, j->last.index, to, own.index);
  EACH(read, s->reads) {
    if (read->tensor.ptr != j->last.tensor.ptr || !isPlain(r, read)) continue;
    for (int i = 0; i < own.rank; i++)
      for (int dim = 0; dim < read->rank; dim++)
        if (read->index[dim]->loops & s->operands[s->inputCount].index[i]->loops)
          own.index[i] = j->last.index[dim];
  }
  return own;
}

/// Takes in the reader of the last op, if it adjusts the sums further or only moves them.
static bool extend(Arranger *r, Projection *j, Adjustment start) {
  Analysis *a = r->analysis;
  const Structured *s = soleReader(r, j->last.tensor);
  if (!s || elementTotal(a->pool, shapeOf(a, resultAt(s->op, 0))) !=
                elementTotal(a->pool, shapeOf(a, j->sums.tensor)))
    return false;
  Projection longer = {j->product, j->sums, placeInReader(r, j, s),
                       .origin = originUnite(a->pool->arena, j->origin, locationOf(s->op))};
  Place p = {operandAt(terminatorOf(s->op, 0), 0), visitAt(s, &longer.last)};
  if (resolvesTo(a, &p, "arith.truncf")) p = operandPlace(p, 0);
  if (start.name) PUSH(a->pool->arena, longer.adjustments, start);
  if (!readChain(r, &longer, p, MOST_ADJUSTMENTS)) return false;
  *j = longer;
  return true;
}

static bool findSums(Analysis *a, MlirValue sums, Place p, int depth, Access *found) {
  p = resolve(a, p);
  if (accessOf(a, p, found)) return found->tensor.ptr == sums.ptr;
  MlirOperation op = definerOf(p.value);
  for (int i = 0; depth && op.ptr && isWithin(op, p.at->s->op) && i < operandCount(op); i++)
    if (findSums(a, sums, operandPlace(p, i), depth - 1, found)) return true;
  return false;
}

/// The element of the sums behind each of the last op's.
static bool readSource(Analysis *a, Projection *j) {
  const Shape *shape = shapeOf(a, j->last.tensor);
  j->source = j->last;
  for (int i = 0; i < shape->rank; i++) j->source.index[i] = exprLoop(i, shape->sizes[i]);
  if (j->last.tensor.ptr == j->sums.tensor.ptr) return true;
  const Structured *s = structuredOf(a, definerOf(j->last.tensor));
  Place p = {operandAt(terminatorOf(s->op, 0), 0), visitAt(s, &j->source)};
  return findSums(a, j->sums.tensor, p, MOST_ADJUSTMENTS + 1, &j->source);
}

bool findProjection(Arranger *r, MlirOperation op, Projection *j) {
  *j = (Projection){.origin = locationOf(op)};
  if (!matchContraction(r, op, &j->product) || !isFrozen(r, j->product.right.tensor) ||
      (!j->product.slides && isDecoded(r, j->product.right.tensor)))
    return false;
  const Structured *s = j->product.s;
  MlirValue element;
  if (s->hasAssertions || s->reads.count > 3 || !opIs(combinerOf(s, 0, &element), "arith.addf") ||
      !opIs(definerOf(element), "arith.mulf"))
    return false;
  j->sums = s->operands[s->inputCount];
  j->sums.tensor = resultAt(op, 0);
  j->last = j->sums;
  Adjustment start = {"arith.addf", {argumentAt(blockOf(op, 0), s->inputCount), visitOf(s)}};
  if (resolvesToReal(r->analysis, start.operand, 0)) start.name = NULL;
  else if (!takePerColumn(r, j, &start.operand)) return false;
  else PUSH(r->analysis->pool->arena, j->adjustments, start);
  for (Projection longer = *j; extend(r, &longer, start);)
    if (longer.adjustments.count > j->adjustments.count ||
        typeBytes(typeOf(longer.last.tensor)) < typeBytes(typeOf(j->last.tensor)))
      *j = longer;
  return readSource(r->analysis, j);
}

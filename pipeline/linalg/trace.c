#include "pipeline/linalg/trace.h"

const Visit *visitOf(const Structured *s) {
  Visit *visit = NEW(s->pool->arena, Visit, 1);
  visit->s = s;
  for (int loop = 0; loop < s->loopCount; loop++) visit->byLoop[loop] = exprLoop(loop, s->extents[loop]);
  return visit;
}

Visit *visitAt(const Structured *s, const Access *element) {
  Visit *visit = NEW(s->pool->arena, Visit, 1);
  visit->s = s;
  for (int loop = 0; loop < s->loopCount; loop++)
    if (!(s->reduced & loopBit(loop))) visit->byLoop[loop] = exprConstant(s->pool, 0);
  loopsAtResult(s, (int)mlirOpResultGetResultNumber(element->tensor), element->index, visit->byLoop);
  return visit;
}

const Visit *rebindVisit(const Visit *visit, const Expr *byLoop) {
  Visit *changed = COPY(visit->s->pool->arena, visit, 1);
  for (int loop = 0; loop < visit->s->loopCount; loop++)
    if (visit->byLoop[loop]) changed->byLoop[loop] = exprSubstitute(visit->byLoop[loop], ~(LoopSet)0, byLoop);
  return changed;
}

static bool isInside(Place p) { return isWithin(scopeOf(p.value), p.at->s->op); }

/// The operand that the value is the body's argument for, or null.
static const Access *operandFor(Place p) {
  bool isArgument = mlirValueIsABlockArgument(p.value) && scopeOf(p.value).ptr == p.at->s->op.ptr;
  return isArgument ? &p.at->s->operands[mlirBlockArgumentGetArgNumber(p.value)] : NULL;
}

bool accessOf(Analysis *a, Place p, Access *element) {
  MlirOperation op = definerOf(p.value);
  if (operandFor(p) && isTensor(operandFor(p)->tensor)) {
    *element = *operandFor(p);
  } else if (opIs(op, "tensor.extract") && shapeOf(a, operandAt(op, 0))) {
    *element = (Access){.tensor = operandAt(op, 0), .rank = operandCount(op) - 1};
    for (int i = 0; i < element->rank; i++)
      if ((element->index[i] = indexOf(a, operandAt(op, i + 1)))->hasOpaque) return false;
  } else {
    return false;
  }
  for (int i = 0; i < element->rank; i++)
    element->index[i] = exprSubstitute(element->index[i], ~(LoopSet)0, p.at->byLoop);
  return true;
}

bool stepBack(Analysis *a, Place *p) {
  Access element;
  if (operandFor(*p) && !isTensor(operandFor(*p)->tensor)) {
    p->value = operandFor(*p)->tensor;
    return true;
  }
  if (!accessOf(a, *p, &element) || !definerOf(element.tensor).ptr) return false;
  const Structured *s = structuredOf(a, definerOf(element.tensor));
  if (!s || s->unsupported || s->reduced || s->hasAssertions) return false;
  *p = (Place){operandAt(terminatorOf(s->op, 0), (int)mlirOpResultGetResultNumber(element.tensor)),
               visitAt(s, &element)};
  return true;
}

Place resolve(Analysis *a, Place p) {
  while (stepBack(a, &p)) {
  }
  return p;
}

bool resolvesTo(Analysis *a, Place *p, const char *name) {
  *p = resolve(a, *p);
  return opIs(definerOf(p->value), name);
}

bool resolvesToReal(Analysis *a, Place p, double value) {
  MlirAttribute constant = constantOf(resolve(a, p).value);
  return constant.ptr && mlirAttributeIsAFloat(constant) && mlirFloatAttrGetValueDouble(constant) == value;
}

static bool sameWithin(Analysis *a, Place p, Place q, int *budget) {
  Access x, y;
  p = resolve(a, p);
  q = resolve(a, q);
  bool same = p.value.ptr == q.value.ptr;
  for (int loop = 0; same && isInside(p) && loop < p.at->s->loopCount; loop++)
    same = p.at->byLoop[loop] == q.at->byLoop[loop];
  if (same || --*budget < 0) return same;
  if (accessOf(a, p, &x)) {
    same = accessOf(a, q, &y) && x.tensor.ptr == y.tensor.ptr;
    for (int i = 0; same && i < x.rank; i++) same = x.index[i] == y.index[i];
    return same;
  }
  MlirOperation op = definerOf(p.value), other = definerOf(q.value);
  if (!op.ptr || !opIs(other, opName(op)) || !mlirTypeEqual(typeOf(p.value), typeOf(q.value))) return false;
  if (opIs(op, "linalg.index"))
    return p.at->byLoop[integerOf(attributeOf(op, "dim"))] ==
           q.at->byLoop[integerOf(attributeOf(other, "dim"))];
  same = (opInDialect(op, "arith") || opInDialect(op, "math")) && resultCount(op) == 1 &&
         constantOf(p.value).ptr == constantOf(q.value).ptr &&
         attributeOf(op, "predicate").ptr == attributeOf(other, "predicate").ptr;
  for (int i = 0; same && i < operandCount(op); i++)
    same = sameWithin(a, operandPlace(p, i), operandPlace(q, i), budget);
  return same;
}

bool samePlace(Analysis *a, Place p, Place q) {
  enum { MOST_OPS = 200 };
  return sameWithin(a, p, q, &(int){MOST_OPS});
}

static LoopSet ownLoops(Analysis *a, Place p, Table *seen) {
  if (!isInside(p) || tableGet(seen, p.value.ptr)) return 0;
  tableSet(seen, p.value.ptr, p.value.ptr);
  if (operandFor(p)) return loopsOfAccess(operandFor(p));
  LoopSet loops = 0;
  OpList ops = opsWithin(seen->arena, definerOf(p.value));
  EACH(op, ops)
    if (opIs(*op, "linalg.index")) loops |= indexOf(a, resultAt(*op, 0))->loops;
  ValueList used = valuesUsedBy(seen->arena, definerOf(p.value));
  EACH(value, used) loops |= ownLoops(a, (Place){*value, p.at}, seen);
  return loops;
}

LoopSet loopsOfPlace(Analysis *a, Place p) {
  LoopSet own = ownLoops(a, p, &(Table){.arena = a->pool->arena}), loops = 0;
  EACH_LOOP(loop, own) loops |= p.at->byLoop[loop]->loops;
  return loops;
}

static MlirValue loopValue(Replay *r, MlirOperation index) {
  return indexValue(r->nest, r->at->byLoop[integerOf(attributeOf(index, "dim"))]);
}

static void replayOp(Replay *r, MlirOperation op) {
  MlirOperation copy = mlirOperationClone(op);
  OpList users = opsWithin(r->nest->b.arena, copy);
  EACH(user, users)
    for (int i = 0; i < operandCount(*user); i++)
      if (!isWithin(scopeOf(operandAt(*user, i)), copy))
        mlirOperationSetOperand(*user, i, replay(r, operandAt(*user, i)));
  EACH(inner, users) {
    if (!opIs(*inner, "linalg.index")) continue;
    mlirValueReplaceAllUsesOfWith(resultAt(*inner, 0), loopValue(r, *inner));
    mlirOperationDestroy(*inner);
  }
  insertOp(&r->nest->b, copy);
  tableSet(&r->built, op.ptr, copy.ptr);
  for (int i = 0; i < resultCount(op); i++) tableSet(&r->built, resultAt(op, i).ptr, resultAt(copy, i).ptr);
}

MlirValue replay(Replay *r, MlirValue value) {
  Place p = {value, r->at};
  Access element;
  if (!isInside(p)) return value;
  if (r->read && !tableGet(&r->built, value.ptr) && accessOf(r->a, p, &element))
    tableSet(&r->built, value.ptr, r->read(r, p, &element).ptr);
  if (tableGet(&r->built, value.ptr)) return (MlirValue){tableGet(&r->built, value.ptr)};
  if (operandFor(p))
    return accessOf(r->a, p, &element)
               ? readElement(r->nest, element.tensor, shapeOf(r->a, element.tensor), element.index)
               : operandFor(p)->tensor;
  if (opIs(definerOf(value), "linalg.index")) return loopValue(r, definerOf(value));
  replayOp(r, definerOf(value));
  return (MlirValue){tableGet(&r->built, value.ptr)};
}

Replay beginReplay(Analysis *a, Nest *nest, const Visit *at) {
  Replay r = {a, nest, at, .built = {.arena = nest->b.arena}};
  if (!at->s->hasAssertions) return r;
  EACH_OP(op, blockOf(at->s->op, 0))
    if (assertionsOf(nest->b.arena, op).count && !tableGet(&r.built, op.ptr)) replayOp(&r, op);
  return r;
}

MlirValue replayPlace(Analysis *a, Nest *nest, Place p) {
  Replay r = beginReplay(a, nest, p.at);
  return replay(&r, p.value);
}

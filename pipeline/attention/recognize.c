// Finds attention by following scalars back from its result. No op's name or shape matters.
#include "pipeline/attention/attention.h"

#include <float.h>
#include <math.h>

static Place withoutCasts(Analysis *a, Place p) {
  while (resolvesTo(a, &p, "arith.extf") || opIs(definerOf(p.value), "arith.truncf")) p = operandPlace(p, 0);
  return p;
}

static bool isOp(Analysis *a, Place *p, const char *name) {
  *p = withoutCasts(a, *p);
  return opIs(definerOf(p->value), name);
}

static double realAt(Analysis *a, Place p) {
  MlirAttribute constant = constantOf(withoutCasts(a, p).value);
  return constant.ptr && mlirAttributeIsAFloat(constant) ? mlirFloatAttrGetValueDouble(constant) : NAN;
}

typedef struct {
  MlirOperation combiner;
  Place element;
  double start;
} Reduction;

/// Reads an element of a reduction over one loop. That is `*loop`, which is made with `number` if it is null.
static bool readReduction(Analysis *a, const Access *access, int number, Expr *loop, Reduction *found) {
  const Structured *s = definerOf(access->tensor).ptr ? structuredOf(a, definerOf(access->tensor)) : NULL;
  if (!s || s->unsupported || s->hasAssertions || resultCount(s->op) != 1 ||
      __builtin_popcountll(s->reduced) != 1)
    return false;
  int own = __builtin_ctzll(s->reduced);
  if (!*loop) *loop = exprLoop(number, s->extents[own]);
  if ((*loop)->operands[0] != s->extents[own]) return false;
  Visit *visit = visitAt(s, access);
  visit->byLoop[own] = *loop;
  found->element.at = visit;
  found->combiner = combinerOf(s, 0, &found->element.value);
  found->start = realAt(a, (Place){argumentAt(blockOf(s->op, 0), s->inputCount), visit});
  return true;
}

static bool isReduction(Analysis *a, Place p, Expr keys, Reduction *found) {
  Access access;
  return accessOf(a, withoutCasts(a, p), &access) && readReduction(a, &access, 0, &keys, found);
}

static bool isSum(const Reduction *r) { return opIs(r->combiner, "arith.addf") && r->start == 0; }

/// Steps from `x == old ? replacement : x` to `x`.
static bool skipReplacement(Analysis *a, Place *p, double old, double replacement) {
  Place choice = *p;
  if (!isOp(a, &choice, "arith.select")) return false;
  Place test = operandPlace(choice, 0), x = operandPlace(choice, 2);
  bool matches = resolvesTo(a, &test, "arith.cmpf") &&
                 integerOf(attributeOf(definerOf(test.value), "predicate")) == FLOAT_OEQ &&
                 realAt(a, operandPlace(test, 1)) == old &&
                 realAt(a, operandPlace(choice, 1)) == replacement && samePlace(a, operandPlace(test, 0), x);
  if (matches) *p = x;
  return matches;
}

/// Reads `x / y` or `x * (1 / y)`.
static bool isQuotient(Analysis *a, Place p, Place *x, Place *y) {
  bool divides = isOp(a, &p, "arith.divf");
  for (int i = 0; i < 2 && (divides || opIs(definerOf(p.value), "arith.mulf")); i++) {
    *x = operandPlace(p, i);
    *y = operandPlace(p, !i);
    if (divides) return true;
    if (!isOp(a, y, "arith.divf") || realAt(a, operandPlace(*y, 0)) != 1) continue;
    *y = operandPlace(*y, 1);
    return true;
  }
  return false;
}

static bool isMaximum(MlirOperation op) { return opIs(op, "arith.maximumf") || opIs(op, "arith.maxnumf"); }

/// Whether the shift is the greatest score, or at least some number so low that it makes no difference.
static bool readShift(Analysis *a, Attention *m) {
  Place p = m->shift;
  m->shiftsSafely = skipReplacement(a, &p, -INFINITY, 0);
  p = withoutCasts(a, p);
  for (int i = 0; i < 2 && isMaximum(definerOf(p.value)); i++)
    if (realAt(a, operandPlace(p, i)) == -INFINITY) p = withoutCasts(a, operandPlace(p, !i));
  Reduction greatest;
  double lowest = mlirTypeIsAF32(typeOf(m->score.value)) ? -FLT_MAX : -DBL_MAX;
  return isReduction(a, p, m->keys, &greatest) && isMaximum(greatest.combiner) && greatest.start <= lowest &&
         samePlace(a, greatest.element, m->score);
}

static bool readWeight(Analysis *a, Place weight, Attention *m) {
  Place total = m->total, shifted;
  Reduction sum;
  m->replacesZero = skipReplacement(a, &total, 0, 1);
  if (!isOp(a, &weight, "math.exp") || !isReduction(a, total, m->keys, &sum) || !isSum(&sum) ||
      !samePlace(a, withoutCasts(a, sum.element), weight))
    return false;
  shifted = operandPlace(weight, 0);
  if (!isOp(a, &shifted, "arith.subf")) return false;
  m->score = operandPlace(shifted, 0);
  m->shift = operandPlace(shifted, 1);
  return readShift(a, m);
}

/// From the result back to the scores.
static bool readResult(Analysis *a, Attention *m) {
  const Structured *s = m->result;
  Access sums = {.tensor = resultAt(s->op, 0), .rank = m->shape->rank};
  for (int i = 0; i < sums.rank; i++) sums.index[i] = exprLoop(i, m->shape->sizes[i]);
  m->isNormalizedFirst = true;
  if (!s->reduced) {
    Place p = {operandAt(terminatorOf(s->op, 0), 0), visitAt(s, &sums)}, dividend;
    m->isNormalizedFirst = !isQuotient(a, p, &dividend, &m->total);
    if (!accessOf(a, withoutCasts(a, m->isNormalizedFirst ? p : dividend), &sums)) return false;
  }
  Reduction weighted;
  if (!readReduction(a, &sums, m->shape->rank, &m->keys, &weighted) || !isSum(&weighted) ||
      !opIs(definerOf(weighted.element.value), "arith.mulf") ||
      elementTotal(a->pool, shapeOf(a, sums.tensor)) != elementTotal(a->pool, m->shape))
    return false;
  for (int i = 0; i < 2; i++) {
    Place weight = operandPlace(weighted.element, i);
    m->value = operandPlace(weighted.element, !i);
    if ((!m->isNormalizedFirst || isQuotient(a, weight, &weight, &m->total)) && readWeight(a, weight, m))
      return true;
  }
  return false;
}

static bool readProduct(Analysis *a, const Access *access, Attention *m) {
  Reduction product;
  Expr depth = NULL;
  if (!readReduction(a, access, m->shape->rank + 1, &depth, &product) || !isSum(&product) ||
      !opIs(definerOf(product.element.value), "arith.mulf"))
    return false;
  for (int i = 0; i < 2; i++) {
    Place query = operandPlace(product.element, i), key = operandPlace(product.element, !i);
    if ((loopsOfPlace(a, query) & m->keys->loops) || !(loopsOfPlace(a, key) & m->keys->loops)) continue;
    m->query = query, m->key = key, m->depth = depth, m->product = *access;
    return true;
  }
  return false;
}

/// Any formula may lie between the products and the scores.
static bool matchContraction(Analysis *a, Place p, Attention *m, int *budget) {
  Access access;
  p = resolve(a, p);
  if (accessOf(a, p, &access)) return readProduct(a, &access, m);
  if (!definerOf(p.value).ptr || !isWithin(definerOf(p.value), p.at->s->op) || --*budget < 0) return false;
  ValueList used = valuesUsedBy(a->pool->arena, definerOf(p.value));
  EACH(value, used)
    if (matchContraction(a, (Place){*value, p.at}, m, budget)) return true;
  return false;
}

/// The kernel can give it if it has a value for each query, in the order of the result.
static bool isStatistic(Analysis *a, const Attention *m, MlirOperation op) {
  const Structured *s = structuredOf(a, op);
  if (!s || s->unsupported || s->reduced || s->hasAssertions || resultCount(op) != 1 || !m->shiftsSafely)
    return false;
  const Shape *shape = shapeOf(a, resultAt(op, 0));
  Access own = {.tensor = resultAt(op, 0), .rank = shape->rank};
  bool fits = shape->rank == m->shape->rank - 1 && !(m->rows & loopBit(shape->rank));
  for (int i = 0; fits && i < own.rank; i++) {
    own.index[i] = exprLoop(i, shape->sizes[i]);
    fits = shape->sizes[i] == m->shape->sizes[i] && isSubset(own.index[i]->loops, m->rows);
  }
  if (!fits) return false;
  Place sum = {operandAt(terminatorOf(op, 0), 0), visitAt(s, &own)};
  if (!opIs(definerOf(sum.value), "arith.addf")) return false;
  for (int i = 0; i < 2; i++) {
    Place logarithm = operandPlace(sum, i);
    if (resolvesTo(a, &logarithm, "math.log") && samePlace(a, operandPlace(logarithm, 0), m->total) &&
        samePlace(a, operandPlace(sum, !i), m->shift))
      return true;
  }
  return false;
}

static void addInner(Arena *arena, Attention *m, MlirOperation op) {
  if (tableGet(&m->isInner, op.ptr)) return;
  tableSet(&m->isInner, op.ptr, op.ptr);
  PUSH(arena, m->inner, op);
}

/// False if anything but the result and the statistic needs what follows from the products.
static bool collectInner(Analysis *a, Attention *m) {
  MlirBlock block = mlirOperationGetBlock(m->result->op);
  addInner(a->pool->arena, m, definerOf(m->product.tensor));
  for (int next = 0; next < m->inner.count; next++) {
    MlirOperation op = m->inner.items[next];
    const Structured *s = structuredOf(a, op);
    if (!s || s->hasAssertions || mlirOperationGetBlock(op).ptr != block.ptr ||
        !mlirOperationIsBeforeInBlock(op, m->result->op))
      return false;
    for (int i = 0; i < resultCount(op); i++) {
      for (MlirOpOperand use = mlirValueGetFirstUse(resultAt(op, i)); use.ptr;
           use = mlirOpOperandGetNextUse(use)) {
        MlirOperation user = ancestorIn(block, mlirOpOperandGetOwner(use));
        if (user.ptr == m->result->op.ptr || (m->statistic && user.ptr == m->statistic->op.ptr)) continue;
        if (!m->statistic && isStatistic(a, m, user)) m->statistic = structuredOf(a, user);
        else addInner(a->pool->arena, m, user);
      }
    }
  }
  return true;
}

bool recognizeAttention(Analysis *a, const Structured *result, Attention *m) {
  enum { MOST_SCORE_OPS = 200 };
  if (result->unsupported || result->hasAssertions || resultCount(result->op) != 1) return false;
  *m = (Attention){result, shapeOf(a, resultAt(result->op, 0)), .isInner = {.arena = a->pool->arena}};
  if (!readResult(a, m) || !matchContraction(a, m->score, m, &(int){MOST_SCORE_OPS})) return false;
  m->rows = loopsOfPlace(a, m->score) & ~m->keys->loops;
  MlirType type = typeOf(m->score.value);
  return typeBytes(type) >= 4 && mlirTypeEqual(type, typeOf(m->value.value)) &&
         mlirTypeEqual(type, typeOf(m->query.value)) &&
         typeBytes(typeOf(resultAt(result->op, 0))) <= typeBytes(type) && collectInner(a, m);
}

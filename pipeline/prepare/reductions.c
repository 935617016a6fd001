#include "pipeline/prepare/reductions.h"

#include "pipeline/passes.h"

#include <string.h>

Restatement *restate(Function *f, Analysis *a, const Structured *s, bool reduces) {
  Restatement *r = NEW(f->b.arena, Restatement, 1);
  Access element = {.tensor = resultAt(s->op, 0)};
  r->nest = beginNest(f, *shapeOf(a, element.tensor));
  memcpy(element.index, r->nest.index, sizeof element.index);
  r->at = *visitAt(s, &element);
  r->position = exprConstant(f->pool, 0);
  r->count = exprConstant(f->pool, 1);
  EACH_LOOP(loop, s->reduced) {
    r->count = exprMultiply(r->count, s->extents[loop]);
    if (!reduces) continue;
    r->at.byLoop[loop] = addReducedLoop(&r->nest, s->extents[loop]);
    r->position = exprAdd(exprMultiply(r->position, s->extents[loop]), r->at.byLoop[loop]);
  }
  return r;
}

MlirValue readResultLike(Restatement *r, MlirValue tensor) {
  return readElement(&r->nest, tensor, &r->nest.shape, r->nest.index);
}

Table findAccumulated(Arena *arena, const Structured *s) {
  Table sources = {.arena = arena};
  MlirBlock body = blockOf(s->op, 0);
  for (int i = s->inputCount; i < argumentCount(body); i++)
    tableSet(&sources, argumentAt(body, i).ptr, (void *)(uintptr_t)loopBit(i - s->inputCount));
  EACH_OP(op, body) {
    uintptr_t all = 0;
    ValueList used = valuesUsedBy(arena, op);
    EACH(value, used) all |= (uintptr_t)tableGet(&sources, value->ptr);
    for (int i = 0; all && i < resultCount(op); i++) tableSet(&sources, resultAt(op, i).ptr, (void *)all);
  }
  return sources;
}

/// Brings a step into the form `combiner(accumulator, element)`.
typedef struct {
  Builder b;
  Table accumulated;
  MlirValue accumulator;
  const char *combiner;
  int budget;
} Step;

static bool joinElement(Step *step, const char *combiner, MlirValue added, MlirValue *element) {
  if (tableGet(&step->accumulated, added.ptr) || (step->combiner && strcmp(step->combiner, combiner) != 0))
    return false;
  step->combiner = combiner;
  *element = element->ptr ? buildBinary(&step->b, combiner, *element, added) : added;
  return true;
}

/// `*element` is null if the value is the accumulator itself.
static bool findElement(Step *step, MlirValue value, MlirValue *element) {
  MlirOperation op = definerOf(value);
  Builder *b = &step->b;
  *element = (MlirValue){0};
  if (value.ptr == step->accumulator.ptr) return true;
  if (!op.ptr || !tableGet(&step->accumulated, value.ptr) || --step->budget < 0 || operandCount(op) < 2)
    return false;
  MlirValue x = operandAt(op, 0), y = operandAt(op, 1), other;
  bool isFirst = tableGet(&step->accumulated, x.ptr), isSecond = tableGet(&step->accumulated, y.ptr);
  if (isCombiner(opName(op)))
    return findElement(step, isFirst ? x : y, element) &&
           joinElement(step, opName(op), isFirst ? y : x, element);
  if (opIs(op, "arith.subf") && !isSecond)
    return findElement(step, x, element) &&
           joinElement(step, "arith.addf", buildUnary(b, "arith.negf", y), element);
  if (opIs(op, "arith.subi") && !isSecond)
    return findElement(step, x, element) &&
           joinElement(step, "arith.addi", buildBinary(b, "arith.subi", buildZero(b, typeOf(y)), y), element);
  if (opIs(op, "math.fma") && !isFirst && !isSecond)
    return findElement(step, operandAt(op, 2), element) &&
           joinElement(step, "arith.addf", buildBinary(b, "arith.mulf", x, y), element);
  if (!opIs(op, "arith.select") || isFirst || !findElement(step, y, element) ||
      !findElement(step, operandAt(op, 2), &other) || !step->combiner)
    return false;
  MlirValue none = buildConstant(b, typeOf(y), combinerIdentity(step->combiner, typeOf(y), true));
  *element = buildSelect(b, x, element->ptr ? *element : none, other.ptr ? other : none);
  return true;
}

static void reassociate(Arena *arena, const Structured *s) {
  enum { MOST_OPS = 64 };
  MlirOperation yield = terminatorOf(s->op, 0);
  for (int i = 0; i < resultCount(s->op); i++) {
    MlirValue element, accumulator = argumentAt(blockOf(s->op, 0), s->inputCount + i);
    if (combinerOf(s, i, &element).ptr) continue;
    Step step = {builderBefore(arena, yield), findAccumulated(arena, s), accumulator, NULL, MOST_OPS};
    step.b.origin = locationOf(s->op);
    if (findElement(&step, operandAt(yield, i), &element) && element.ptr)
      mlirOperationSetOperand(yield, i, buildBinary(&step.b, step.combiner, accumulator, element));
  }
}

static bool sumsNarrowFloats(const Structured *s) {
  MlirValue element;
  for (int i = 0; i < resultCount(s->op); i++) {
    MlirOperation combiner = combinerOf(s, i, &element);
    if (!(opIs(combiner, "arith.addf") || opIs(combiner, "arith.mulf")) || typeBytes(typeOf(element)) != 2)
      return false;
  }
  return true;
}

/// A product of 16-bit floats is exact in f32, as it would be inside an FMA.
static MlirValue widenedTotal(Function *f, Analysis *a, const Structured *s, int result) {
  MlirValue element;
  const char *combiner = opName(combinerOf(s, result, &element));
  MlirType wide = mlirF32TypeGet(f->b.context), narrow = typeOf(element);
  Restatement *r = restate(f, a, s, true);
  Replay body = beginReplay(a, &r->nest, &r->at);
  Builder *b = &r->nest.b;
  MlirOperation product = definerOf(element);
  bool isProduct = opIs(product, "arith.mulf") && strcmp(combiner, "arith.addf") == 0;
  MlirValue x =
      buildValue(b, "arith.extf", wide, VALUES(replay(&body, isProduct ? operandAt(product, 0) : element)));
  if (isProduct)
    x = buildBinary(b, "arith.mulf", x,
                    buildValue(b, "arith.extf", wide, VALUES(replay(&body, operandAt(product, 1)))));
  MlirValue start = operandAt(s->op, s->inputCount + result);
  MlirValue total = finishReduction(&r->nest, x, combiner, combinerIdentity(combiner, wide, true));

  r = restate(f, a, s, false);
  b = &r->nest.b;
  r->nest.type = typeOf(start);
  x = buildValue(b, "arith.extf", wide, VALUES(readResultLike(r, start)));
  x = buildBinary(b, combiner, x, readResultLike(r, total));
  return finishMap(&r->nest, buildValue(b, "arith.truncf", narrow, VALUES(x)));
}

static bool canRestate(const Structured *s) {
  if (!s || !s->reduced || __builtin_popcountll(s->reduced) > MAX_RANK ||
      (s->unsupported && !s->lacksCombiner))
    return false;
  for (int i = s->inputCount + 1; i < operandCount(s->op); i++)
    if (s->operands[i].rank != s->operands[s->inputCount].rank ||
        memcmp(s->operands[i].index, s->operands[s->inputCount].index, sizeof s->operands[i].index) != 0)
      return false;
  return true;
}

bool simplifyReductions(Arena *arena, MlirOperation function) {
  OpList steps = stepsOf(arena, function), replaced = {0};
  Analysis a = analysisOf(poolFor(arena, function), function);
  EACH(op, steps) {
    const Structured *s = structuredOf(&a, *op);
    if (!s || !s->lacksCombiner || resultCount(*op) > MAX_LOOPS) continue;
    reassociate(arena, s);
    PUSH(arena, replaced, *op);
  }
  EACH(op, replaced) eraseDeadOps(arena, *op);
  replaced.count = 0;
  a = analysisOf(a.pool, function);
  Function f = openFunction(a.pool, function);
  EACH(op, steps) {
    const Structured *s = structuredOf(&a, *op);
    if (!canRestate(s)) continue;
    f.b = builderBefore(arena, *op);
    MlirValue *results = NEW(arena, MlirValue, resultCount(*op));
    if (s->lacksCombiner ? !rebuildSelection(&f, &a, s, results) : !sumsNarrowFloats(s)) continue;
    for (int i = 0; i < resultCount(*op); i++)
      mlirValueReplaceAllUsesOfWith(resultAt(*op, i),
                                    s->lacksCombiner ? results[i] : widenedTotal(&f, &a, s, i));
    PUSH(arena, replaced, *op);
  }
  EACH(op, replaced) mlirOperationDestroy(*op);
  if (!closeFunction(&f)) return false;
  eraseDeadOps(arena, function);
  return true;
}

// Turns a contraction of two quantized operands into one of plain integers, in the types of the machine's dot
// instruction. With `a + p` and `b + q` for their levels, the sum is that of `a * b`, plus q times that of a,
// p times that of b, and p * q for each step. Those terms and the scales go to an op that follows.
#include "pipeline/arrange/levels.h"

#include <math.h>
#include <string.h>

typedef struct {
  Levels levels;
  DType dtype;    ///< As it is stored.
  int64_t center; ///< The level that is stored as 0.
  Interval shift; ///< Of p or q: the center and the addends.
  MlirValue tensor;
  Shape shape;
} Side;

typedef struct {
  Arranger *r;
  const ContractionOp *product;
  const DotInstruction *dot;
  Side sides[2];
  Expr step, paddedSteps; ///< The loop whose neighbours an instruction takes, and its new extent.
} IntegerProduct;

static bool isZero(Interval x) { return x.low == 0 && x.high == 0; }
static double magnitude(Interval x) { return fmax(-x.low, x.high); }

/// The first that takes the left levels as they are, or else the first with as many steps.
static const DotInstruction *chooseDot(const Machine *machine, Interval left) {
  const DotInstruction *best = NULL;
  EACH(dot, machine->dots) {
    if ((*dot)->sum != FUSE_I32 || (*dot)->isMatrix || (best && (*dot)->k < best->k)) continue;
    if (isWithinInterval(left, intervalOfDType((*dot)->left))) return *dot;
    if (!best) best = *dot;
  }
  return best;
}

/// Returns false if padding has no stored value.
static bool placeLevels(Arranger *r, Side *side, DType dtype) {
  Interval values = side->levels.values, addends = addendsOf(r, &side->levels), room = intervalOfDType(dtype);
  bool isConstant = addends.low == addends.high, isPadded = side->levels.guard.value.ptr;
  if (isPadded && !isConstant) return false;
  if (isPadded) values = (Interval){fmin(values.low, -addends.low), fmax(values.high, -addends.low)};
  bool absorbs =
      isConstant && isWithinInterval((Interval){values.low + addends.low, values.high + addends.low}, room);
  double center = absorbs ? -addends.low : isWithinInterval(values, room) ? 0 : values.low - room.low;
  side->dtype = dtype;
  side->center = (int64_t)center;
  side->shift = (Interval){addends.low + center, addends.high + center};
  side->levels.values = (Interval){values.low - center, values.high - center};
  return values.high - center <= room.high;
}

static bool chooseStep(IntegerProduct *q) {
  const Structured *s = q->product->s;
  EACH_LOOP(number, s->reduced) {
    Expr loop = exprLoop(number, s->extents[number]);
    if ((dimOf(q->r, &q->product->left, loop) >= 0 ||
         exprExactQuotient(s->extents[number], exprConstant(s->pool, q->dot->k))) &&
        (!q->step || exprEstimate(loop->operands[0]) > exprEstimate(q->step->operands[0])))
      q->step = loop;
  }
  if (!q->step) return false;
  q->paddedSteps =
      exprScale(exprCeilDivide(q->step->operands[0], exprConstant(s->pool, q->dot->k)), q->dot->k);
  return true;
}

static MlirValue buildLevel(Arranger *r, Nest *nest, const Side *side) {
  const Levels *levels = &side->levels;
  Builder *b = &nest->b;
  MlirType i32 = integerType(b, 32);
  Guard guard = {*b, {0}};
  MlirValue padding = {0}, level;
  if (levels->guard.value.ptr) {
    padding = buildInteger(b, i32, (int64_t)-side->shift.low);
    guard.condition = replayPlace(r->analysis, nest,
                                  (Place){levels->guard.value, rebindVisit(levels->guard.at, nest->index)});
    *b = builderInNewBlock(b, 0, NULL);
  }
  if (levels->level.value.ptr)
    level = replayPlace(r->analysis, nest,
                        (Place){levels->level.value, rebindVisit(levels->level.at, nest->index)});
  else
    level =
        readElement(nest, levels->operand.tensor, shapeOf(r->analysis, levels->operand.tensor), nest->index);
  if (!side->center && !guard.condition.ptr &&
      mlirTypeEqual(typeOf(level), dtypeStorage(b->context, side->dtype)))
    return level;
  level = !levels->level.value.ptr && levels->isUnsigned && typeBytes(typeOf(level)) < 4
              ? buildValue(b, "arith.extui", i32, VALUES(level))
              : convertWhole(b, level, i32);
  if (side->center) level = buildBinary(b, "arith.subi", level, buildInteger(b, i32, side->center));
  return convertWhole(b, endGuard(nest, guard, level, padding), dtypeStorage(b->context, side->dtype));
}

/// The stored levels, with zeros after the last step.
static void buildSide(IntegerProduct *q, Side *side) {
  Arranger *r = q->r;
  const Access *operand = &side->levels.operand;
  bool isPadded = q->paddedSteps != q->step->operands[0];
  int dim = isPadded ? dimOf(r, operand, q->step) : 0;
  MlirType element = dtypeStorage(r->function->b.context, side->dtype);
  side->shape = *shapeOf(r->analysis, operand->tensor);
  side->tensor = operand->tensor;
  if (!side->levels.level.value.ptr && !side->center && !isPadded &&
      mlirTypeEqual(elementOf(typeOf(side->tensor)), element) && side != q->sides)
    return;
  if (isPadded) side->shape.sizes[dim] = q->paddedSteps;
  Nest nest = beginNest(r->function, side->shape);
  MlirValue zero = buildZero(&nest.b, element);
  Guard inside = beginGuard(&nest, isPadded,
                            (Expr[]){exprSubtract(exprOffset(q->step->operands[0], -1), nest.index[dim])});
  side->tensor = noteNew(r, finishMap(&nest, endGuard(&nest, inside, buildLevel(r, &nest, side), zero)));
}

/// Padding reads out of step with the producer, whose kernel can then at least quantize, and store bytes.
static void storeBeforePadding(Arranger *r, const Levels *levels) {
  Place p = levels->level;
  Access element;
  if (!levels->guard.value.ptr) return;
  if (opIs(definerOf(p.value), "arith.sitofp") || opIs(definerOf(p.value), "arith.uitofp"))
    p = operandPlace(p, 0);
  for (const Structured *s; accessOf(r->analysis, p, &element) && (s = pointwiseSource(r, element.tensor));) {
    bool isQuantized = typeBytes(typeOf(element.tensor)) == 1 && !isCopy(s);
    if (isQuantized) storeOperand(r, element.tensor);
    if (isQuantized || !stepBack(r->analysis, &p)) return;
    if (definerOf(p.value).ptr && operandCount(definerOf(p.value)) == 1) p = operandPlace(p, 0);
  }
}

/// Products that read the same levels, as queries, keys and values do, share one copy.
static void storeLeft(IntegerProduct *q) {
  Arranger *r = q->r;
  Side *side = q->sides;
  const Structured *own = structuredSource(r, side->tensor);
  Access access = side->levels.operand;
  access.tensor = side->tensor;
  chooseLayout(r, &access, 0, q->step->loops);
  EACH(earlier, r->storedLevels) {
    const Structured *s = structuredSource(r, *earlier);
    if (mlirTypeEqual(typeOf(*earlier), typeOf(side->tensor)) &&
        mlirOperationGetBlock(s->op).ptr == mlirOperationGetBlock(own->op).ptr &&
        !memcmp((const void *)shapeOf(r->analysis, *earlier)->sizes, (const void *)side->shape.sizes,
                (size_t)side->shape.rank * sizeof(Expr)) &&
        attributeOf(s->op, ORDER_ATTRIBUTE).ptr == attributeOf(own->op, ORDER_ATTRIBUTE).ptr &&
        samePlace(r->analysis, (Place){operandAt(terminatorOf(s->op, 0), 0), visitOf(s)},
                  (Place){operandAt(terminatorOf(own->op, 0), 0), visitOf(own)})) {
      side->tensor = *earlier;
      return;
    }
  }
  PUSH(r->analysis->pool->arena, r->storedLevels, storeOperand(r, side->tensor));
}

typedef struct {
  MlirValue tensor;
  Shape shape;
} Sums;

static MlirValue readLevel(Nest *nest, const Side *side, const Expr *index) {
  MlirValue x = readElement(nest, side->tensor, &side->shape, index);
  MlirType i32 = integerType(&nest->b, 32);
  return side->dtype == FUSE_U8 ? buildValue(&nest->b, "arith.extui", i32, VALUES(x))
                                : convertWhole(&nest->b, x, i32);
}

/// Windows overlap, so their sums are made from one for each position.
static Side sumChannels(IntegerProduct *q, Side side) {
  int dim = q->product->slides ? dimOf(q->r, &side.levels.operand, q->step) : -1;
  if (dim < 0 || side.levels.operand.tensor.ptr != q->product->left.tensor.ptr) return side;
  Side sums = side;
  sums.shape.sizes[dim] = exprConstant(q->step->pool, 1);
  sums.levels.operand.index[dim] = exprConstant(q->step->pool, 0);
  sums.dtype = FUSE_I32;
  Nest nest = beginNest(q->r->function, sums.shape);
  nest.index[dim] = addReducedLoop(&nest, q->paddedSteps);
  MlirValue x = readLevel(&nest, &side, nest.index);
  sums.tensor = noteNew(q->r, finishReduction(&nest, x, "arith.addi", wrappedInteger(typeOf(x), 0)));
  return sums;
}

/// Sums the product of `count` sides. The result has a size of 1 where none of them varies.
static Sums buildSums(IntegerProduct *q, const Side *sides, int count) {
  const Structured *s = q->product->s;
  const Access *result = &s->operands[s->inputCount];
  Sums sums = {.shape = *shapeOf(q->r->analysis, result->tensor)};
  for (int dim = 0; count == 1 && dim < result->rank; dim++)
    if (!(result->index[dim]->loops & loopsOfAccess(&sides->levels.operand)))
      sums.shape.sizes[dim] = exprConstant(s->pool, 1);
  Nest nest = beginNest(q->r->function, sums.shape);
  MlirType i32 = integerType(&nest.b, 32);
  Expr byLoop[MAX_LOOPS], index[MAX_RANK];
  MlirValue element = {0};
  bindResult(s, nest.index, byLoop);
  EACH_LOOP(loop, s->reduced & ~(sides->dtype == FUSE_I32 ? q->step->loops : 0))
    byLoop[loop] = addReducedLoop(&nest, loop == q->step->value ? q->paddedSteps : s->extents[loop]);
  for (const Side *side = sides; side < sides + count; side++) {
    for (int dim = 0; dim < side->shape.rank; dim++)
      index[dim] = exprSubstitute(side->levels.operand.index[dim], ~(LoopSet)0, byLoop);
    MlirValue x = readLevel(&nest, side, index);
    element = element.ptr ? buildBinary(&nest.b, "arith.muli", element, x) : x;
  }
  sums.tensor = noteNew(q->r, finishReduction(&nest, element, "arith.addi", wrappedInteger(i32, 0)));
  return sums;
}

static MlirValue readSums(Nest *nest, const Sums *sums, MlirType type) {
  Expr index[MAX_RANK];
  for (int dim = 0; dim < sums->shape.rank; dim++)
    index[dim] = exprScale(nest->index[dim], !exprIs(sums->shape.sizes[dim], 1));
  return convertWhole(&nest->b, readElement(nest, sums->tensor, &sums->shape, index), type);
}

static MlirValue replayAt(Arranger *r, Nest *nest, Place p, const Expr *byLoop, MlirType type) {
  MlirValue x = replayPlace(r->analysis, nest, (Place){p.value, rebindVisit(p.at, byLoop)});
  if (!mlirTypeIsAFloat(typeOf(x)) || !mlirTypeIsAFloat(type) || mlirTypeEqual(typeOf(x), type))
    return convertWhole(&nest->b, x, type);
  return buildValue(&nest->b, typeBytes(typeOf(x)) < typeBytes(type) ? "arith.extf" : "arith.truncf", type,
                    VALUES(x));
}

static MlirValue apply(Builder *b, const char *op, MlirValue x, MlirValue y) {
  return buildBinary(b, arenaFormat(b->arena, "arith.%s%c", op, mlirTypeIsAFloat(typeOf(x)) ? 'f' : 'i'), x,
                     y);
}

static MlirValue buildShift(Arranger *r, Nest *nest, const Side *side, const Expr *byLoop, MlirType type) {
  Builder *b = &nest->b;
  MlirValue shift = convertWhole(b, buildInteger(b, integerType(b, 32), side->center), type);
  EACH(addend, side->levels.addends)
    shift =
        apply(b, addend->isSubtracted ? "sub" : "add", shift, replayAt(r, nest, addend->value, byLoop, type));
  return shift;
}

static Expr stepCount(const Structured *s) {
  Expr count = exprConstant(s->pool, 1);
  EACH_LOOP(loop, s->reduced) count = exprMultiply(count, s->extents[loop]);
  return count;
}

/// Whether the sum stays within an i32, with the shifts or without.
static bool fitsSum(const IntegerProduct *q, bool withShifts) {
  double most = (double)stepCount(q->product->s)->high;
  for (int i = 0; i < 2; i++)
    most *= magnitude(q->sides[i].levels.values) + (withShifts ? magnitude(q->sides[i].shift) : 0);
  return most <= INT32_MAX;
}

static MlirValue buildResult(IntegerProduct *q, const Sums *products) {
  Arranger *r = q->r;
  const Structured *s = q->product->s;
  Sums totals[2];
  for (int i = 0; i < 2; i++)
    if (!isZero(q->sides[!i].shift)) totals[i] = buildSums(q, (Side[]){sumChannels(q, q->sides[i])}, 1);
  Nest nest = beginNest(r->function, products->shape);
  Builder *b = &nest.b;
  nest.type = typeOf(resultAt(s->op, 0));
  MlirType element = elementOf(nest.type);
  MlirType exact =
      mlirTypeIsAFloat(element) && !fitsSum(q, true) ? mlirF64TypeGet(b->context) : integerType(b, 32);
  Expr byLoop[MAX_LOOPS];
  bindResult(s, nest.index, byLoop);
  MlirValue x = readSums(&nest, products, exact), shifts[2] = {0};
  for (int i = 0; i < 2; i++) {
    if (isZero(q->sides[i].shift)) continue;
    shifts[i] = buildShift(r, &nest, &q->sides[i], byLoop, exact);
    x = apply(b, "add", x, apply(b, "mul", shifts[i], readSums(&nest, &totals[!i], exact)));
  }
  if (shifts[0].ptr && shifts[1].ptr) {
    MlirValue count =
        buildValue(b, "arith.index_cast", integerType(b, 32), VALUES(indexValue(&nest, stepCount(s))));
    x = apply(b, "add", x,
              apply(b, "mul", apply(b, "mul", shifts[1], convertWhole(b, count, exact)), shifts[0]));
  }
  x = mlirTypeIsAF64(exact) && !mlirTypeIsAF64(element) ? buildValue(b, "arith.truncf", element, VALUES(x))
                                                        : convertWhole(b, x, element);
  for (int i = 0; i < 2; i++)
    EACH(scale, q->sides[i].levels.scales)
      x = apply(b, "mul", x, replayAt(r, &nest, *scale, byLoop, element));
  MlirValue start = readElement(&nest, s->operands[s->inputCount].tensor, &products->shape, nest.index);
  return finishMap(&nest, apply(b, "add", start, x));
}

static bool match(IntegerProduct *q) {
  Arranger *r = q->r;
  const Structured *s = q->product->s;
  MlirValue element;
  MlirOperation combiner = combinerOf(s, 0, &element), product = definerOf(element);
  bool isReal =
      opIs(combiner, "arith.addf") && opIs(product, "arith.mulf") && typeBytes(typeOf(element)) >= 4;
  bool isWhole =
      opIs(combiner, "arith.addi") && opIs(product, "arith.muli") && typeBytes(typeOf(element)) == 4;
  if (!(isReal || isWhole) || s->hasAssertions || tripsOfLoops(s, q->product->columns) < MIN_COLUMNS)
    return false;
  // One row reads its weights once, where they lie. The schedule then finds the instruction.
  if (isWhole && !q->product->rows && !isFrozen(r, q->product->right.tensor) &&
      typeBytes(typeOf(q->product->right.tensor)) == 1)
    return false;
  for (int i = 0; i < 2; i++) {
    Levels levels;
    if (!readLevels(r, q->product, operandAt(product, i), &levels)) return false;
    q->sides[levels.operand.tensor.ptr == q->product->right.tensor.ptr].levels = levels;
  }
  return q->sides[0].levels.operand.tensor.ptr && q->sides[1].levels.operand.tensor.ptr &&
         (q->dot = chooseDot(r->machine, q->sides[0].levels.values)) && chooseStep(q) &&
         placeLevels(r, &q->sides[0], q->dot->left) && placeLevels(r, &q->sides[1], FUSE_I8) &&
         (isWhole || fitsSum(q, false));
}

bool useIntegers(Arranger *r, const ContractionOp *product) {
  IntegerProduct q = {.r = r, .product = product};
  if (!match(&q)) return false;
  storeBeforePadding(r, &q.sides[0].levels);
  buildSide(&q, &q.sides[0]);
  storeLeft(&q);
  buildSide(&q, &q.sides[1]);
  Sums products = buildSums(&q, q.sides, 2);
  MlirValue result = buildResult(&q, &products);
  mlirValueReplaceAllUsesOfWith(resultAt(product->s->op, 0), result);
  ContractionOp plain;
  r->function->b = builderBefore(r->function->b.arena, definerOf(products.tensor));
  if (matchContraction(r, definerOf(products.tensor), &plain)) {
    plain.dot = q.dot;
    arrangeContraction(r, &plain);
  }
  noteLayout(r, definerOf(result), false);
  return true;
}

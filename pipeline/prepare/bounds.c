#include "pipeline/prepare/bounds.h"

#include <mlir-c/AffineExpr.h>

#define UNCHECKED_ATTRIBUTE "fuse.unchecked"

typedef struct {
  Analysis a;
  Function f;
} Checker;

static Checker openChecker(Arena *arena, MlirOperation function) {
  ExprPool *pool = poolFor(arena, function);
  return (Checker){analysisOf(pool, function), openFunction(pool, function)};
}

static void markExtract(MlirOperation op) {
  setAttribute(op, UNCHECKED_ATTRIBUTE, mlirUnitAttrGet(mlirOperationGetContext(op)));
}

void markExtracts(Arena *arena, MlirOperation function) {
  OpList ops = opsWithin(arena, function);
  EACH(op, ops)
    if (opIs(*op, "tensor.extract") && operandCount(*op) > 1) markExtract(*op);
}

/// Requires `value >= 0` of sizes before `place`.
static void require(Checker *c, MlirOperation place, MlirOperation cause, Expr value, FuseStatusCode code,
                    const char *message) {
  if (exprNeverNegative(value) || tableGet(&c->f.facts, value) == mlirOperationGetBlock(place).ptr) return;
  tableSet(&c->f.facts, value, mlirOperationGetBlock(place).ptr);
  c->f.b = builderBefore(c->f.b.arena, place);
  c->f.b.origin = locationOf(cause);
  assertSize(&c->f, value, false, code, message);
}

/// The least value over all iterations, if there are any; null unless it is linear in the loops.
static Expr leastOverLoops(Expr value) {
  ExprList loops = {0};
  if (value->hasOpaque) return NULL;
  exprCollect(value, EXPR_LOOP, &loops);
  EACH(loop, loops) {
    Expr stride = exprStride(value, *loop);
    if (!stride || stride->loops) return NULL;
    Expr fall = exprMultiply(exprMin(stride, exprScale(stride, 0)), exprOffset((*loop)->operands[0], -1));
    value = exprAdd(exprSubtract(value, exprMultiply(stride, *loop)), fall);
  }
  return value;
}

static Expr roomAbove(Expr position, Expr size) { return exprSubtract(exprOffset(size, -1), position); }

bool isSettled(Expr position, Expr size) {
  return leastOverLoops(position) ||
         (exprNeverNegative(position) && exprNeverNegative(roomAbove(position, size)));
}

/// For a settled position that every iteration of `s` reads or writes.
static void requireInside(Checker *c, const Structured *s, MlirOperation cause, Expr position, Expr size,
                          FuseStatusCode code, const char *message) {
  for (int side = 0; side < 2; side++) {
    Expr room = side ? roomAbove(position, size) : position;
    if (exprNeverNegative(room)) continue;
    room = leastOverLoops(room);
    for (int loop = 0; loop < s->loopCount; loop++)
      if (s->extents[loop]->low < 1) room = exprMax(room, exprScale(s->extents[loop], -1));
    require(c, s->op, cause, room, code, message);
  }
}

void operandIndex(const Structured *s, int operand, Expr *index) {
  Expr loops[MAX_NEST_LOOPS];
  MlirAffineMap map = indexingMapOf(s->op, operand);
  for (int loop = 0; loop < s->loopCount; loop++) loops[loop] = exprLoop(loop, s->extents[loop]);
  for (int dim = 0; dim < mlirAffineMapGetNumResults(map); dim++)
    index[dim] = readAffineExpr(s->pool, mlirAffineMapGetResult(map, dim), loops, NULL);
}

/// Has the body fetch an input's element itself, so that each position is checked before it is read.
static void readInBody(Arena *arena, const Structured *s, int operand) {
  MlirBlock body = blockOf(s->op, 0);
  MlirAffineMap map = indexingMapOf(s->op, operand);
  Builder b = builderBefore(arena, mlirBlockGetFirstOperation(body));
  ValueList loops = {0}, operands = {0};
  b.origin = locationOf(s->op);
  for (int loop = 0; loop < s->loopCount; loop++)
    PUSH(arena, loops,
         buildValueWith(&b, "linalg.index", indexType(&b), (Values){0},
                        FIELDS({"dim", integerAttribute(&b, loop)})));
  PUSH(arena, operands, operandAt(s->op, operand));
  for (intptr_t dim = 0; dim < mlirAffineMapGetNumResults(map); dim++)
    PUSH(arena, operands,
         buildValueWith(&b, "affine.apply", indexType(&b), (Values)ALL(loops),
                        FIELDS({"map", mlirAffineMapAttrGet(mlirAffineMapGetSubMap(map, 1, &dim))})));
  MlirValue element =
      buildValue(&b, "tensor.extract", typeOf(argumentAt(body, operand)), (Values)ALL(operands));
  markExtract(definerOf(element));
  mlirValueReplaceAllUsesOfWith(argumentAt(body, operand), element);
}

static void checkOperand(Checker *c, const Structured *s, int operand) {
  Arena *arena = c->f.b.arena;
  const Shape *shape = shapeOf(&c->a, operandAt(s->op, operand));
  Expr index[MAX_RANK] = {0};
  bool settles = true;
  operandIndex(s, operand, index);
  for (int dim = 0; dim < shape->rank; dim++) {
    MlirAffineExpr position = mlirAffineMapGetResult(indexingMapOf(s->op, operand), dim);
    Expr size = shape->sizes[dim];
    if (mlirAffineExprIsADim(position)) {
      Expr extent = s->extents[mlirAffineDimExprGetPosition(position)];
      c->f.b = builderBefore(arena, s->op);
      if (extent != size)
        assertSize(&c->f, exprSubtract(size, extent), true, FUSE_ERROR_ARGUMENT,
                   arenaFormat(arena, "%s: the sizes %s and %s must be equal", opName(s->op),
                               exprString(size), exprString(extent)));
    } else if (index[dim] && isSettled(index[dim], size)) {
      requireInside(c, s, s->op, index[dim], size, FUSE_ERROR_ARGUMENT,
                    arenaFormat(arena, "%s: the loops reach outside dimension %d of operand %d, of size %s",
                                opName(s->op), dim, operand, exprString(size)));
    } else {
      settles = false;
    }
  }
  if (!settles && operand < s->inputCount && isUsed(argumentAt(blockOf(s->op, 0), operand)))
    readInBody(arena, s, operand);
}

bool checkOperands(Arena *arena, MlirOperation function) {
  OpList steps = stepsOf(arena, function);
  Checker c = openChecker(arena, function);
  EACH(op, steps) {
    const Shape *shape = opIs(*op, "tensor.empty") ? shapeOf(&c.a, resultAt(*op, 0)) : NULL;
    for (int dim = 0; shape && dim < shape->rank; dim++)
      require(&c, *op, *op, shape->sizes[dim], FUSE_ERROR_ARGUMENT,
              arenaFormat(arena, "the size %s is negative", exprString(shape->sizes[dim])));
    const Structured *s = structuredOf(&c.a, *op);
    for (int i = 0; s && s->operands && i < operandCount(*op); i++)
      if (isTensor(operandAt(*op, i))) checkOperand(&c, s, i);
  }
  return closeFunction(&c.f);
}

/// Whether `value >= 0` follows from a condition that has the outcome `holds`.
static bool follows(Analysis *a, Expr value, MlirValue condition, bool holds, int depth) {
  enum { MAX_DEPTH = 16 };
  MlirOperation op = definerOf(condition);
  Expr known;
  bool isEquality;
  if (depth < MAX_DEPTH && opIs(op, holds ? "arith.andi" : "arith.ori"))
    return follows(a, value, operandAt(op, 0), holds, depth + 1) ||
           follows(a, value, operandAt(op, 1), holds, depth + 1);
  if (!readComparison(a, condition, &known, &isEquality) || isEquality) return false;
  return exprNeverNegative(exprSubtract(value, holds ? known : exprOffset(exprScale(known, -1), -1)));
}

static bool holdsAt(Analysis *a, Expr value, MlirOperation op) {
  for (MlirOperation parent; opIs(parent = mlirOperationGetParentOperation(op), "scf.if"); op = parent)
    if (follows(a, value, operandAt(parent, 0), mlirOperationGetBlock(op).ptr == blockOf(parent, 0).ptr, 0))
      return true;
  return exprNeverNegative(value);
}

static bool holdsSteps(const Checker *c, MlirOperation op) {
  return op.ptr == c->f.op.ptr || layoutsOf(op).ptr;
}

static void checkExtract(Checker *c, MlirOperation op) {
  static const char *const MESSAGE = "tensor.extract: an index is out of range";
  MlirOperation parent = mlirOperationGetParentOperation(op), holder = parent;
  while (opIs(holder, "scf.if") && !holdsSteps(c, holder)) holder = mlirOperationGetParentOperation(holder);
  const Structured *s = structuredOf(&c->a, holder);
  const Shape *shape = shapeOf(&c->a, operandAt(op, 0));
  if (!shape || (s ? s->unsupported != NULL : !holdsSteps(c, parent))) return;
  for (int dim = 0; dim < shape->rank; dim++) {
    MlirValue value = operandAt(op, 1 + dim);
    Expr position = indexOf(&c->a, value), size = shape->sizes[dim];
    if (holdsAt(&c->a, position, op) && holdsAt(&c->a, roomAbove(position, size), op)) continue;
    if (s && parent.ptr == holder.ptr && leastOverLoops(position)) {
      requireInside(c, s, op, position, size, FUSE_ERROR_INDEX, MESSAGE);
      continue;
    }
    Builder b = c->f.b = builderBefore(c->f.b.arena, op);
    buildAssert(&b, compareIntegers(&b, INT_ULT, value, sizeValue(&c->f, size)), FUSE_ERROR_INDEX, MESSAGE);
  }
}

/// Sums and products wrap to the right value; comparisons and quotients of what has wrapped would be misread.
static void checkOverflow(Checker *c, MlirOperation op) {
  static const double ANY_SIZE = 0x1p40;
  if (opIs(op, "arith.addi") || opIs(op, "arith.subi") || opIs(op, "arith.muli") || operandCount(op) != 2)
    return;
  for (int i = 0; i < 2 && mlirTypeIsAIndex(typeOf(operandAt(op, i))); i++) {
    Expr value = indexOf(&c->a, operandAt(op, i));
    if (value->hasOpaque || exprIsConstant(value) || exprMagnitude(value, ANY_SIZE, ANY_SIZE) < 0x1p63)
      continue;
    Expr bound = exprAbsoluteBound(value);
    if (tableGet(&c->f.facts, bound)) continue;
    tableSet(&c->f.facts, bound, bound);
    // It always holds, but a call cannot evaluate it without noticing an overflow.
    c->f.b = builderBefore(c->f.b.arena, mlirOperationGetNextInBlock(c->f.sizesEnd));
    c->f.b.origin = locationOf(op);
    assertSize(&c->f, bound, false, FUSE_ERROR_ARGUMENT, "an index overflows 64 bits");
  }
}

bool checkIndices(Arena *arena, MlirOperation function) {
  OpList ops = opsWithin(arena, function);
  Checker c = openChecker(arena, function);
  EACH(op, ops) {
    if (opInDialect(*op, "arith")) checkOverflow(&c, *op);
    if (!attributeOf(*op, UNCHECKED_ATTRIBUTE).ptr) continue;
    setAttribute(*op, UNCHECKED_ATTRIBUTE, (MlirAttribute){0});
    checkExtract(&c, *op);
  }
  return closeFunction(&c.f);
}

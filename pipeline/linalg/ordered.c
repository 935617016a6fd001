#include "pipeline/linalg/ordered.h"

const Structured *orderedStructure(Analysis *a, MlirOperation op, LoopSet *inOrder) {
  const Shape *shape = shapeOf(a, orderedValues(op));
  bool isScan = opIs(op, "fuse.scan");
  DType dtype;
  if (!shape || !shapeOf(a, resultAt(op, 0)) || !dtypeOf(elementOf(typeOf(orderedValues(op))), &dtype))
    return NULL;
  Structured *s = NEW(a->pool->arena, Structured, 1);
  *s = (Structured){.op = op, .loopCount = shape->rank};
  Access read = {.rank = shape->rank};
  for (int i = 0; i < shape->rank; i++) read.index[i] = exprLoop(i, s->extents[i] = shape->sizes[i]);
  for (int i = !isScan; i < (isScan ? 1 : operandCount(op)); i++) {
    read.tensor = operandAt(op, i);
    PUSH(a->pool->arena, s->reads, read);
  }
  MlirAttribute dims = attributeOf(op, "ordered");
  *inOrder = isScan ? loopBit((int)integerOf(attributeOf(op, "dim"))) : 0;
  for (intptr_t i = 0; !isScan && i < mlirDenseArrayGetNumElements(dims); i++)
    *inOrder |= loopBit((int)mlirDenseI64ArrayGetElement(dims, i));
  return s;
}

static MlirValue extract(Builder *b, MlirValue tensor, Values index) {
  ValueList operands = {0};
  PUSH(b->arena, operands, tensor);
  EACH(position, index) PUSH(b->arena, operands, *position);
  return buildValue(b, "tensor.extract", elementOf(typeOf(tensor)), (Values)ALL(operands));
}

static MlirValue insert(Builder *b, MlirValue element, MlirValue tensor, Values index) {
  ValueList operands = {0};
  PUSH(b->arena, operands, element);
  PUSH(b->arena, operands, tensor);
  EACH(position, index) PUSH(b->arena, operands, *position);
  return buildValue(b, "tensor.insert", typeOf(tensor), (Values)ALL(operands));
}

typedef struct {
  MlirOperation op;
  const char *combiner;
  int rank;
  int *dims;        ///< The loops, outermost first.
  MlirValue *index; ///< By dimension.
} Expansion;

static MlirValue sizeAlong(Builder *b, MlirValue tensor, int dim) {
  return buildValue(b, "tensor.dim", indexType(b), VALUES(tensor, buildInteger(b, indexType(b), dim)));
}

/// How many keys of its row come before the one at `e->index`. Counting takes quadratic time, and is plainly
/// right.
static MlirValue rankOfKey(Builder *b, const Expansion *e, MlirValue key) {
  MlirValue keys = orderedValues(e->op), *other = COPY(b->arena, e->index, e->rank),
            here = e->index[e->rank - 1];
  MlirValue zero = buildInteger(b, indexType(b), 0), one = buildInteger(b, indexType(b), 1);
  Builder body = builderInNewBlock(b, 2, (MlirType[]){indexType(b), indexType(b)});
  other[e->rank - 1] = argumentAt(body.block, 0);
  MlirValue otherKey = extract(&body, keys, (Values){e->rank, other}), count = argumentAt(body.block, 1);
  MlirValue isEarlier = compareIntegers(&body, INT_SLT, other[e->rank - 1], here);
  MlirValue isAtMost = compareIntegers(&body, INT_SLE, otherKey, key);
  MlirValue precedes =
      buildSelect(&body, isEarlier, isAtMost, compareIntegers(&body, INT_SLT, otherKey, key));
  count = buildSelect(&body, precedes, buildBinary(&body, "arith.addi", count, one), count);
  buildOp(&body, "scf.yield", (OpParts){.operands = VALUES(count)});
  Values bounds = VALUES(zero, sizeAlong(b, keys, e->rank - 1), one, zero);
  return resultAt(buildOp(b, "scf.for", (OpParts){bounds, TYPES(indexType(b)), {0}, BLOCKS(body.block)}), 0);
}

static MlirValue placeKey(Builder *b, const Expansion *e, MlirValue key, MlirValue positions) {
  MlirValue *place = COPY(b->arena, e->index, e->rank), rank = place[e->rank - 1] = rankOfKey(b, e, key);
  MlirValue isKept = compareIntegers(b, INT_SLT, rank, sizeAlong(b, positions, e->rank - 1));
  Builder kept = builderInNewBlock(b, 0, NULL), dropped = builderInNewBlock(b, 0, NULL);
  MlirValue position = buildValue(&kept, "arith.index_cast", typeOf(key), VALUES(e->index[e->rank - 1]));
  buildOp(&kept, "scf.yield",
          (OpParts){.operands = VALUES(insert(&kept, position, positions, (Values){e->rank, place}))});
  buildOp(&dropped, "scf.yield", (OpParts){.operands = VALUES(positions)});
  OpParts parts = {VALUES(isKept), TYPES(typeOf(positions)), {0}, BLOCKS(kept.block, dropped.block)};
  return resultAt(buildOp(b, "scf.if", parts), 0);
}

/// `carried` holds the tensor that is being made and, for a scan, the running total.
static void buildElement(Builder *b, const Expansion *e, MlirValue *carried) {
  Values index = {e->rank, e->index};
  MlirValue element = extract(b, orderedValues(e->op), index);
  if (isSort(e->op)) {
    carried[0] = placeKey(b, e, element, carried[0]);
    return;
  }
  if (opIs(e->op, "fuse.scan")) {
    MlirValue zero = buildInteger(b, indexType(b), 0),
              total = buildBinary(b, e->combiner, carried[1], element);
    carried[1] = element =
        buildSelect(b, compareIntegers(b, INT_EQ, e->index[e->dims[e->rank - 1]], zero), element, total);
    MlirType stored = elementOf(typeOf(carried[0]));
    if (typeBytes(typeOf(element)) == 8 && typeBytes(stored) == 2)
      element = buildValue(b, "arith.truncf", mlirF32TypeGet(b->context), VALUES(element));
    if (!mlirTypeEqual(stored, typeOf(element)))
      element = buildValue(b, "arith.truncf", stored, VALUES(element));
  } else {
    ValueList position = {0};
    for (int i = 2; i < operandCount(e->op); i++)
      PUSH(b->arena, position, extract(b, operandAt(e->op, i), index));
    index = (Values)ALL(position);
    if (e->combiner) element = buildBinary(b, e->combiner, extract(b, carried[0], index), element);
  }
  carried[0] = insert(b, element, carried[0], index);
}

static void buildLoops(Builder *b, const Expansion *e, int depth, int count, MlirValue *carried) {
  if (depth == e->rank) {
    buildElement(b, e, carried);
    return;
  }
  MlirValue zero = buildInteger(b, indexType(b), 0), one = buildInteger(b, indexType(b), 1);
  MlirValue operands[] = {zero, sizeAlong(b, orderedValues(e->op), e->dims[depth]), one, carried[0],
                          carried[1]};
  MlirType types[] = {indexType(b), typeOf(carried[0]), typeOf(carried[count - 1])};
  Builder body = builderInNewBlock(b, 1 + count, types);
  e->index[e->dims[depth]] = argumentAt(body.block, 0);
  for (int i = 0; i < count; i++) carried[i] = argumentAt(body.block, 1 + i);
  buildLoops(&body, e, depth + 1, count, carried);
  buildOp(&body, "scf.yield", (OpParts){.operands = {count, carried}});
  MlirOperation loop =
      buildOp(b, "scf.for", (OpParts){{3 + count, operands}, {count, types + 1}, {0}, BLOCKS(body.block)});
  for (int i = 0; i < count; i++) carried[i] = resultAt(loop, i);
}

static void expand(Arena *arena, MlirOperation op) {
  Builder b = builderBefore(arena, op);
  MlirType element = elementOf(typeOf(orderedValues(op)));
  int rank = (int)mlirShapedTypeGetRank(typeOf(orderedValues(op)));
  bool isScan = opIs(op, "fuse.scan");
  Expansion e = {op, stringOf(attributeOf(op, "combiner")), rank, NEW(arena, int, rank + 1),
                 NEW(arena, MlirValue, rank + 1)};
  int innermost = isScan ? (int)integerOf(attributeOf(op, "dim")) : rank - 1;
  for (int i = 0; i < rank; i++) e.dims[i] = i == rank - 1 ? innermost : i + (i >= innermost);
  MlirValue carried[] = {operandAt(op, isScan || isSort(op)), {0}};
  if (isScan) carried[1] = buildZero(&b, element);
  buildLoops(&b, &e, 0, 1 + isScan, carried);
  mlirValueReplaceAllUsesOfWith(resultAt(op, 0), carried[0]);
  mlirOperationDestroy(op);
}

void expandOrderedOps(Arena *arena, MlirOperation root) {
  OpList ops = opsWithin(arena, root);
  EACH(op, ops)
    if (isOrdered(*op) || isSort(*op)) expand(arena, *op);
}

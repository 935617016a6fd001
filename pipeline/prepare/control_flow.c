#include "pipeline/prepare/control_flow.h"

#include "pipeline/prepare/scalars.h"
#include "pipeline/prepare/tensor_ops.h"

static bool canBeCarried(MlirType type) {
  DType dtype;
  if (mlirTypeIsARankedTensor(type) && mlirShapedTypeGetRank(type) <= MAX_RANK) type = elementOf(type);
  return dtypeOf(type, &dtype) && dtype != FUSE_HANDLE;
}

bool isCoarseControlFlow(Arena *arena, MlirOperation op) {
  if (!opIs(op, "scf.for") && !opIs(op, "scf.while") && !opIs(op, "scf.if")) return false;
  bool isCoarse = false;
  OpList ops = opsWithin(arena, op);
  EACH(inner, ops) {
    bool makesTensor = resultCount(*inner) && isTensor(resultAt(*inner, 0)) && operandCount(*inner);
    isCoarse |= makesTensor && !opInDialect(*inner, "scf") && !opIs(*inner, "tensor.insert") &&
                !opIs(*inner, "tensor.empty");
  }
  for (int i = 0; i < resultCount(op); i++)
    if (!canBeCarried(typeOf(resultAt(op, i)))) return false;
  return isCoarse && resultCount(op);
}

static MlirType boxType(const Builder *b, MlirType type) {
  if (mlirTypeIsATensor(type)) return type;
  return builtinTensorType(mlirTypeIsAIndex(type) ? integerType(b, 64) : type, &(Shape){0});
}

static MlirValue box(Function *f, MlirValue value) {
  MlirType type = boxType(&f->b, typeOf(value));
  if (mlirTypeIsAIndex(typeOf(value)))
    value = buildValue(&f->b, "arith.index_cast", elementOf(type), VALUES(value));
  return isTensor(value) ? value : buildFill(f, value, &(Shape){0}, type);
}

static MlirValue unbox(Builder *b, MlirValue value, MlirType type) {
  if (mlirTypeIsATensor(type)) return value;
  value = buildValue(b, "tensor.extract", elementOf(typeOf(value)), VALUES(value));
  return mlirTypeIsAIndex(type) ? buildValue(b, "arith.index_cast", type, VALUES(value)) : value;
}

static ValueList boxAll(Function *f, ValueList values) {
  EACH(value, values) *value = box(f, *value);
  return values;
}

/// The same scalar, read from a tensor.
static MlirValue stored(Function *f, MlirValue scalar) {
  return unbox(&f->b, box(f, scalar), typeOf(scalar));
}

/// Starts a block whose arguments are boxes of `types`, and gives their contents.
static ValueList beginBlock(Function *f, TypeList types) {
  ValueList values = {NEW(f->b.arena, MlirValue, types.count), types.count, types.count};
  f->b = builderInNewBlock(&f->b, 0, NULL);
  for (int i = 0; i < types.count; i++) {
    MlirValue argument = mlirBlockAddArgument(f->b.block, boxType(&f->b, types.items[i]), f->b.origin);
    values.items[i] = unbox(&f->b, argument, types.items[i]);
  }
  return values;
}

static MlirBlock endBlock(Function *f, ValueList yielded) {
  yielded = boxAll(f, yielded);
  buildOp(&f->b, "scf.yield", (OpParts){.operands = ALL(yielded)});
  return f->b.block;
}

static MlirOperation convertIf(Function *f, MlirOperation op) {
  Builder outer = f->b;
  MlirValue condition = stored(f, operandAt(op, 0));
  MlirBlock blocks[2];
  for (int i = 0; i < 2; i++) {
    beginBlock(f, (TypeList){0});
    blocks[i] = endBlock(f, inlineBlock(&f->b, blockOf(op, i), (Values){0}));
  }
  f->b = outer;
  TypeList types = typesOf(f->b.arena, operandsOf(f->b.arena, mlirBlockGetTerminator(blocks[0])));
  return buildOp(&f->b, "scf.if", (OpParts){VALUES(condition), ALL(types), {0}, {2, blocks}});
}

/// What the loop carries next. The first item of each list is a counter, or whether to go on.
static ValueList advance(Builder *b, MlirOperation op, ValueList carried) {
  ValueList next = {0};
  if (opIs(op, "scf.while")) {
    ValueList yielded = inlineBlock(b, blockOf(op, 1), (Values){carried.count - 1, carried.items + 1});
    return inlineBlock(b, blockOf(op, 0), (Values)ALL(yielded));
  }
  ValueList yielded = inlineBlock(b, blockOf(op, 0), (Values)ALL(carried));
  PUSH(b->arena, next, buildBinary(b, "arith.addi", carried.items[0], operandAt(op, 2)));
  EACH(value, yielded) PUSH(b->arena, next, *value);
  return next;
}

/// The test of an `scf.while` may compute what the body gets, so it runs before the loop and after each step.
static ValueList enter(Builder *b, MlirOperation op) {
  ValueList operands = operandsOf(b->arena, op);
  if (opIs(op, "scf.for")) {
    operands.items[2] = operands.items[0];
    return (ValueList){operands.items + 2, operands.count - 2, operands.count - 2};
  }
  MlirOperation copy = mlirOperationClone(op);
  ValueList first = inlineBlock(b, blockOf(copy, 0), (Values)ALL(operands));
  mlirOperationDestroy(copy);
  return first;
}

static MlirOperation convertLoop(Function *f, MlirOperation op) {
  Arena *arena = f->b.arena;
  Builder outer = f->b;
  ValueList start = enter(&f->b, op), passed = {0};
  TypeList types = typesOf(arena, start);
  start = boxAll(f, start);

  MlirValue goesOn = beginBlock(f, types).items[0];
  MlirBlock test = f->b.block;
  if (opIs(op, "scf.for"))
    goesOn = stored(f, compareIntegers(&f->b, attributeOf(op, "unsignedCmp").ptr ? INT_ULT : INT_SLT, goesOn,
                                       operandAt(op, 1)));
  PUSH(arena, passed, goesOn);
  for (int i = 0; i < types.count; i++) PUSH(arena, passed, argumentAt(test, i));
  buildOp(&f->b, "scf.condition", (OpParts){.operands = ALL(passed)});

  ValueList carried = beginBlock(f, types);
  MlirBlock step = endBlock(f, advance(&f->b, op, carried));
  f->b = outer;
  types = typesOf(arena, start);
  return buildOp(&f->b, "scf.while", (OpParts){ALL(start), ALL(types), {0}, BLOCKS(test, step)});
}

OpList convertControlFlow(Function *f, MlirOperation op) {
  OpList added = {0};
  f->b = builderBefore(f->b.arena, op);
  MlirOperation marker = definerOf(buildInteger(&f->b, indexType(&f->b), 0));
  MlirOperation converted = opIs(op, "scf.if") ? convertIf(f, op) : convertLoop(f, op);
  int skipped = resultCount(converted) - resultCount(op);
  for (int i = 0; i < resultCount(op); i++)
    mlirValueReplaceAllUsesOfWith(resultAt(op, i),
                                  unbox(&f->b, resultAt(converted, skipped + i), typeOf(resultAt(op, i))));
  for (; marker.ptr != converted.ptr; marker = mlirOperationGetNextInBlock(marker))
    PUSH(f->b.arena, added, marker);
  PUSH(f->b.arena, added, converted);
  return added;
}

void storeDeepScalars(Function *f) {
  enum { MAX_DEPTH = 256 };
  Table depths = {.arena = f->b.arena};
  OpList ops = opsWithin(f->b.arena, f->op);
  EACH(op, ops) {
    MlirOperation parent = mlirOperationGetParentOperation(*op);
    bool isBetweenTensors =
        parent.ptr == f->op.ptr || (tableGet(&depths, parent.ptr) && opInDialect(parent, "scf"));
    intptr_t depth = 0;
    for (int i = 0; isBetweenTensors && i < operandCount(*op); i++) {
      MlirValue operand = operandAt(*op, i);
      intptr_t own = isTensor(operand) || !definerOf(operand).ptr
                         ? 0
                         : (intptr_t)tableGet(&depths, definerOf(operand).ptr);
      if (own >= MAX_DEPTH && canBeCarried(typeOf(operand))) {
        f->b = builderBefore(f->b.arena, *op);
        mlirOperationSetOperand(*op, i, stored(f, operand));
      } else if (own > depth) {
        depth = own;
      }
    }
    if (isBetweenTensors) tableSet(&depths, op->ptr, (const void *)(depth + 1));
  }
}

bool placeAssertions(Arena *arena, MlirOperation function) {
  Analysis a = analysisOf(poolFor(arena, function), function);
  Function f = openFunction(a.pool, function);
  OpList steps = stepsOf(arena, function);
  EACH(step, steps) {
    Expr value;
    bool isEquality;
    if (!opIs(*step, "cf.assert") || (mlirOperationGetParentOperation(*step).ptr == function.ptr &&
                                      readComparison(&a, operandAt(*step, 0), &value, &isEquality)))
      continue;
    f.b = builderBefore(arena, *step);
    Nest nest = beginNest(&f, (Shape){0});
    insertOp(&nest.b, mlirOperationClone(*step));
    setAttribute(definerOf(finishMap(&nest, operandAt(*step, 0))), CHECK_ATTRIBUTE,
                 mlirUnitAttrGet(f.b.context));
    mlirOperationDestroy(*step);
  }
  return closeFunction(&f);
}

static bool yieldsItsLayouts(Analysis *a, MlirOperation op, MlirOperation yield) {
  for (int i = 0; opIs(yield, "scf.yield") && i < operandCount(yield); i++) {
    const Shape *given = shapeOf(a, operandAt(yield, i)), *wanted = shapeOf(a, resultAt(op, i));
    for (int dim = 0; dim < wanted->rank; dim++)
      if (!given || given->sizes[dim] != wanted->sizes[dim]) return false;
  }
  return true;
}

bool keepsShapes(Arena *arena, MlirOperation function) {
  Analysis a = analysisOf(poolFor(arena, function), function);
  OpList steps = stepsOf(arena, function);
  if (findInseparable(&a, blockOf(function, 0)).ptr) return false;
  EACH(step, steps) {
    for (int region = 0; layoutsOf(*step).ptr && region < 2; region++)
      if (findInseparable(&a, blockOf(*step, region)).ptr ||
          !yieldsItsLayouts(&a, *step, terminatorOf(*step, region)))
        return false;
  }
  return true;
}

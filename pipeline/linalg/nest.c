#include "pipeline/linalg/nest.h"

#include "pipeline/linalg/index.h"

#include <mlir-c/AffineExpr.h>
#include <string.h>

Nest beginNest(Function *f, Shape shape) {
  Nest nest = {.b = builderInNewBlock(&f->b, 0, NULL),
               .function = f,
               .shape = shape,
               .loopCount = shape.rank,
               .indexValues = {.arena = f->b.arena}};
  nest.body = nest.b.block;
  for (int i = 0; i < shape.rank; i++) {
    nest.extents[i] = shape.sizes[i];
    nest.index[i] = exprLoop(i, shape.sizes[i]);
  }
  return nest;
}

Expr addReducedLoop(Nest *nest, Expr extent) {
  if (exprIs(extent, 1)) return exprConstant(extent->pool, 0);
  nest->extents[nest->loopCount] = extent;
  return exprLoop(nest->loopCount++, extent);
}

static MlirValue operandIndex(Expr operand, void *nest) { return indexValue(nest, operand); }

MlirValue indexValue(Nest *nest, Expr index) {
  if (index->kind == EXPR_OPAQUE) return (MlirValue){index->source};
  if (!index->loops && !index->hasOpaque && !exprIsConstant(index)) return sizeValue(nest->function, index);
  MlirValue value = {tableGet(&nest->indexValues, index)};
  if (value.ptr) return value;
  // Outside any guard, so that all later ops of the body can use it.
  Builder b = builderAtEnd(nest->b.arena, nest->body, nest->b.origin);
  if (index->kind == EXPR_LOOP) {
    Field dim = {"dim", integerAttribute(&b, index->value)};
    value = buildValueWith(&b, "linalg.index", indexType(&b), (Values){0}, FIELDS(dim));
  } else {
    value = buildExpr(&b, indexType(&b), index, operandIndex, nest);
  }
  tableSet(&nest->indexValues, index, value.ptr);
  return value;
}

Expr dataIndex(Nest *nest, MlirValue value) { return exprOpaque(nest->function->pool, value.ptr, 0); }

static MlirValue addInput(Nest *nest, NestInput input) {
  for (int i = 0; i < nest->inputs.count; i++) {
    const NestInput *known = &nest->inputs.items[i];
    if (known->tensor.ptr == input.tensor.ptr && memcmp(known->loops, input.loops, sizeof input.loops) == 0)
      return argumentAt(nest->body, i);
  }
  PUSH(nest->b.arena, nest->inputs, input);
  return mlirBlockAddArgument(nest->body, elementOf(typeOf(input.tensor)), nest->b.origin);
}

MlirValue readElement(Nest *nest, MlirValue tensor, const Shape *shape, const Expr *index) {
  NestInput input = {.tensor = tensor, .rank = shape->rank};
  bool direct = true;
  for (int i = 0; i < shape->rank; i++) {
    bool whole = index[i]->kind == EXPR_LOOP && index[i]->operands[0] == shape->sizes[i];
    direct &= whole || (exprIs(index[i], 0) && exprIs(shape->sizes[i], 1));
    input.loops[i] = whole ? (int)index[i]->value : -1;
  }
  if (direct) return addInput(nest, input);
  ValueList operands = {0};
  PUSH(nest->b.arena, operands, tensor);
  for (int i = 0; i < shape->rank; i++) PUSH(nest->b.arena, operands, indexValue(nest, index[i]));
  return buildValue(&nest->b, "tensor.extract", elementOf(typeOf(tensor)), (Values)ALL(operands));
}

Guard beginGuard(Nest *nest, int count, const Expr *conditions) {
  Guard guard = {nest->b, {0}};
  for (int i = 0; i < count; i++) {
    if (exprNeverNegative(conditions[i])) continue;
    MlirValue value = indexValue(nest, conditions[i]);
    MlirValue holds =
        compareIntegers(&nest->b, INT_SGE, value, indexValue(nest, exprScale(conditions[i], 0)));
    guard.condition =
        guard.condition.ptr ? buildBinary(&nest->b, "arith.andi", guard.condition, holds) : holds;
  }
  if (guard.condition.ptr) nest->b = builderInNewBlock(&nest->b, 0, NULL);
  return guard;
}

Guard beginBoundsGuard(Nest *nest, const Shape *shape, const Expr *index) {
  Expr conditions[2 * MAX_RANK];
  int count = 0;
  for (int i = 0; i < shape->rank; i++) {
    conditions[count++] = index[i];
    conditions[count++] = exprSubtract(exprOffset(shape->sizes[i], -1), index[i]);
  }
  return beginGuard(nest, count, conditions);
}

MlirValue endGuard(Nest *nest, Guard guard, MlirValue value, MlirValue otherwise) {
  if (!guard.condition.ptr) return value;
  Builder taken = nest->b, skipped = builderInNewBlock(&nest->b, 0, NULL);
  buildOp(&taken, "scf.yield", (OpParts){.operands = VALUES(value)});
  buildOp(&skipped, "scf.yield", (OpParts){.operands = VALUES(otherwise)});
  nest->b = guard.outer;
  OpParts parts = {VALUES(guard.condition), TYPES(typeOf(value)), {0}, BLOCKS(taken.block, skipped.block)};
  return resultAt(buildOp(&nest->b, "scf.if", parts), 0);
}

static MlirAttribute indexingMap(const Nest *nest, const NestInput *input) {
  MlirContext context = nest->b.context;
  MlirAffineExpr results[MAX_NEST_LOOPS];
  for (int i = 0; i < input->rank; i++)
    results[i] = input->loops[i] < 0 ? mlirAffineConstantExprGet(context, 0)
                                     : mlirAffineDimExprGet(context, input->loops[i]);
  return mlirAffineMapAttrGet(mlirAffineMapGet(context, nest->loopCount, 0, input->rank, results));
}

/// Linalg takes each loop's extent from an operand, so a loop that indexes none gets an empty tensor.
static void spanReducedLoops(Nest *nest) {
  LoopSet spanned = 0;
  EACH(input, nest->inputs)
    for (int i = 0; i < input->rank; i++)
      if (input->loops[i] >= 0) spanned |= loopBit(input->loops[i]);
  NestInput window = {0};
  Shape shape = {0};
  for (int loop = nest->shape.rank; loop < nest->loopCount; loop++) {
    if (spanned & loopBit(loop)) continue;
    window.loops[window.rank++] = loop;
    shape.sizes[shape.rank++] = nest->extents[loop];
  }
  if (!window.rank) return;
  window.tensor = emptyTensor(nest->function, builtinTensorType(integerType(&nest->b, 1), &shape), &shape);
  addInput(nest, window);
}

static MlirOperation buildGeneric(Nest *nest, Values destinations, Values elements) {
  Builder *b = &nest->function->b;
  TypeList results = {0};
  buildOp(&nest->b, "linalg.yield", (OpParts){.operands = elements});
  EACH(destination, destinations) {
    PUSH(b->arena, nest->inputs, (NestInput){*destination, nest->shape.rank, {0, 1, 2, 3, 4, 5, 6, 7}});
    PUSH(b->arena, results, typeOf(*destination));
  }
  ValueList operands = {0};
  AttributeList maps = {0}, iterators = {0};
  EACH(input, nest->inputs) {
    PUSH(b->arena, operands, input->tensor);
    PUSH(b->arena, maps, indexingMap(nest, input));
  }
  MlirAttribute kind = {0};
  for (int loop = 0; loop < nest->loopCount; loop++) {
    if (loop == nest->shape.rank) kind = parseAttribute(b, "#linalg.iterator_type<reduction>");
    else if (loop == 0) kind = parseAttribute(b, "#linalg.iterator_type<parallel>");
    PUSH(b->arena, iterators, kind);
  }
  Fields fields =
      FIELDS({"indexing_maps", arrayAttribute(b, maps)}, {"iterator_types", arrayAttribute(b, iterators)},
             segmentsField(b, 2, (int32_t[]){operands.count - results.count, results.count}));
  return buildOp(b, "linalg.generic", (OpParts){ALL(operands), ALL(results), fields, BLOCKS(nest->body)});
}

MlirOperation finishMaps(Nest *nest, Values elements) {
  ValueList destinations = {0};
  EACH(element, elements) {
    mlirBlockAddArgument(nest->body, typeOf(*element), nest->b.origin);
    MlirType type = nest->type.ptr ? nest->type : builtinTensorType(typeOf(*element), &nest->shape);
    PUSH(nest->b.arena, destinations, emptyTensor(nest->function, type, &nest->shape));
  }
  return buildGeneric(nest, (Values)ALL(destinations), elements);
}

MlirValue finishMap(Nest *nest, MlirValue element) { return resultAt(finishMaps(nest, VALUES(element)), 0); }

MlirValue finishReduction(Nest *nest, MlirValue element, const char *combiner, MlirAttribute identity) {
  spanReducedLoops(nest);
  Nest fill = beginNest(nest->function, nest->shape);
  MlirValue start = finishMap(&fill, buildConstant(&fill.b, typeOf(element), identity));
  MlirValue accumulator = mlirBlockAddArgument(nest->body, typeOf(element), nest->b.origin);
  MlirValue total = buildBinary(&nest->b, combiner, accumulator, element);
  if (opIs(definerOf(total), "arith.maximumf") || opIs(definerOf(total), "arith.minimumf"))
    setAttribute(definerOf(total), "fastmath", parseAttribute(&nest->b, "#arith.fastmath<nsz>"));
  return resultAt(buildGeneric(nest, VALUES(start), VALUES(total)), 0);
}

Nest beginTyped(Function *f, Shape shape, MlirType type) {
  for (int i = 0; i < shape.rank; i++) {
    if (mlirShapedTypeIsDynamicDim(type, i)) continue;
    shape.sizes[i] = exprConstant(f->pool, mlirShapedTypeGetDimSize(type, i));
  }
  Nest nest = beginNest(f, shape);
  nest.type = type;
  return nest;
}

MlirValue buildCopy(Function *f, MlirValue tensor, const Shape *shape, MlirType type) {
  Nest nest = beginTyped(f, *shape, type);
  return finishMap(&nest, readElement(&nest, tensor, &nest.shape, nest.index));
}

MlirValue buildFill(Function *f, MlirValue scalar, const Shape *shape, MlirType type) {
  Nest nest = beginTyped(f, *shape, type);
  return finishMap(&nest, scalar);
}

#include "pipeline/prepare/tensor_ops.h"

#include "pipeline/lower/lowering.h"

typedef struct {
  Function *f;
  Analysis *a;
  MlirOperation op;
  MlirType type;       ///< Of the result.
  const Shape *source; ///< Of the first operand.
  int nextOperand;     ///< The first dynamic size or offset that has not been read.
} Rewrite;

static Nest beginTyped(Function *f, Shape shape, MlirType type) {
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

/// Reads a list that mixes constants in the attribute `name` with the next operands.
static bool readMixed(Rewrite *r, const char *name, Shape *list) {
  MlirAttribute constants = attributeOf(r->op, name);
  list->rank = (int)mlirDenseArrayGetNumElements(constants);
  if (list->rank > MAX_RANK) return false;
  for (int i = 0; i < list->rank; i++) {
    int64_t value = mlirDenseI64ArrayGetElement(constants, i);
    list->sizes[i] = mlirShapedTypeIsDynamicSize(value) ? sizeOf(r->a, operandAt(r->op, r->nextOperand++))
                                                        : exprConstant(r->f->pool, value);
    if (!list->sizes[i]) return false;
  }
  return true;
}

static void assertUnlessKnown(Rewrite *r, Expr value, bool isEquality, const char *what) {
  if (isEquality ? exprIs(value, 0) : exprNeverNegative(value)) return;
  assertSize(r->f, value, isEquality, FUSE_ERROR_ARGUMENT,
             arenaFormat(r->f->b.arena, "%s: %s", opName(r->op), what));
}

static MlirValue reshapeTo(Rewrite *r, Shape shape) {
  ExprPool *pool = r->f->pool;
  Nest nest = beginTyped(r->f, shape, r->type);
  assertUnlessKnown(r, exprSubtract(elementTotal(pool, &nest.shape), elementTotal(pool, r->source)), true,
                    "the old and new numbers of elements differ");
  Expr index[MAX_RANK];
  reshapeIndex(nest.shape.rank, nest.shape.sizes, nest.index, r->source, index);
  return finishMap(&nest, readElement(&nest, operandAt(r->op, 0), r->source, index));
}

static MlirValue rewriteCollapse(Rewrite *r) {
  MlirAttribute groups = attributeOf(r->op, "reassociation");
  Shape shape = {elementCount(groups), {0}};
  for (int i = 0, next = 0; i < shape.rank; next += elementCount(elementAt(groups, i++)))
    shape.sizes[i] = exprProduct(r->f->pool, elementCount(elementAt(groups, i)), r->source->sizes + next);
  return reshapeTo(r, shape);
}

static MlirValue rewriteExpand(Rewrite *r) {
  Shape shape;
  return readMixed(r, "static_output_shape", &shape) ? reshapeTo(r, shape) : (MlirValue){0};
}

typedef struct {
  Shape offsets, sizes, steps;
  int partDim[MAX_RANK]; ///< The dimension of the part for each of the whole; -1 if it was dropped.
} Slice;

static bool readSlice(Rewrite *r, const Shape *whole, MlirType part, Slice *slice) {
  if (!readMixed(r, "static_offsets", &slice->offsets) || !readMixed(r, "static_sizes", &slice->sizes) ||
      !readMixed(r, "static_strides", &slice->steps))
    return false;
  if (slice->offsets.rank != whole->rank || slice->sizes.rank != whole->rank ||
      slice->steps.rank != whole->rank)
    return false;
  for (int i = 0; i < whole->rank; i++)
    if (!slice->steps.sizes[i] || slice->steps.sizes[i]->low < 1) return false;
  int rank = (int)mlirShapedTypeGetRank(part);
  for (int i = 0, next = 0; i < whole->rank; i++) {
    Expr size = slice->sizes.sizes[i], offset = slice->offsets.sizes[i];
    bool mayDrop = exprIs(size, 1) && whole->rank - i > rank - next;
    slice->partDim[i] = mayDrop && (next == rank || mlirShapedTypeGetDimSize(part, next) != 1) ? -1 : next++;
    Expr last = exprAdd(offset, exprMultiply(exprOffset(size, -1), slice->steps.sizes[i]));
    Expr room = exprMin(offset, exprSubtract(exprOffset(whole->sizes[i], -1), last));
    assertUnlessKnown(r, exprMax(room, exprScale(size, -1)), false, "the slice reaches outside the tensor");
  }
  return true;
}

static MlirValue rewriteExtractSlice(Rewrite *r) {
  Slice slice = {0};
  if (!readSlice(r, r->source, r->type, &slice)) return (MlirValue){0};
  Shape shape = {0};
  for (int i = 0; i < r->source->rank; i++)
    if (slice.partDim[i] >= 0) shape.sizes[shape.rank++] = slice.sizes.sizes[i];
  Nest nest = beginTyped(r->f, shape, r->type);
  Expr *index = slice.offsets.sizes;
  for (int i = 0; i < r->source->rank; i++)
    if (slice.partDim[i] >= 0)
      index[i] = exprAdd(index[i], exprMultiply(nest.index[slice.partDim[i]], slice.steps.sizes[i]));
  return finishMap(&nest, readElement(&nest, operandAt(r->op, 0), r->source, index));
}

static MlirValue rewriteInsertSlice(Rewrite *r) {
  const Shape *whole = shapeOf(r->a, operandAt(r->op, 1));
  Slice slice = {0};
  r->nextOperand = 2;
  if (!whole || !readSlice(r, whole, typeOf(operandAt(r->op, 0)), &slice)) return (MlirValue){0};
  Nest nest = beginTyped(r->f, *whole, r->type);
  MlirValue old = readElement(&nest, operandAt(r->op, 1), whole, nest.index);
  Expr conditions[3 * MAX_RANK], index[MAX_RANK];
  int count = 0;
  for (int i = 0; i < whole->rank; i++) {
    Expr distance = exprSubtract(nest.index[i], slice.offsets.sizes[i]);
    Expr position = exprFloorDivide(distance, slice.steps.sizes[i]);
    conditions[count++] = distance;
    conditions[count++] = exprSubtract(exprOffset(slice.sizes.sizes[i], -1), position);
    conditions[count++] = exprScale(exprModulo(distance, slice.steps.sizes[i]), -1);
    if (slice.partDim[i] < 0) continue;
    index[slice.partDim[i]] = position;
    assertUnlessKnown(r, exprSubtract(r->source->sizes[slice.partDim[i]], slice.sizes.sizes[i]), true,
                      "the source and the slice have different sizes");
  }
  Guard inside = beginGuard(&nest, count, conditions);
  return finishMap(&nest,
                   endGuard(&nest, inside, readElement(&nest, operandAt(r->op, 0), r->source, index), old));
}

static MlirValue readWithin(Nest *nest, MlirValue tensor, const Shape *shape, MlirValue otherwise) {
  Guard inside = beginBoundsGuard(nest, shape, nest->index);
  return endGuard(nest, inside, readElement(nest, tensor, shape, nest->index), otherwise);
}

static MlirValue rewritePad(Rewrite *r) {
  MlirValue margin = operandAt(terminatorOf(r->op, 0), 0);
  Shape low, high, shape = *r->source;
  if (!readMixed(r, "static_low", &low) || !readMixed(r, "static_high", &high) ||
      (isWithin(scopeOf(margin), r->op) && !constantOf(margin).ptr))
    return (MlirValue){0};
  for (int i = 0; i < shape.rank; i++)
    shape.sizes[i] = exprAdd(shape.sizes[i], exprAdd(low.sizes[i], high.sizes[i]));
  Nest nest = beginTyped(r->f, shape, r->type);
  if (constantOf(margin).ptr) margin = buildConstant(&nest.b, typeOf(margin), constantOf(margin));
  for (int i = 0; i < shape.rank; i++) nest.index[i] = exprSubtract(nest.index[i], low.sizes[i]);
  return finishMap(&nest, readWithin(&nest, operandAt(r->op, 0), r->source, margin));
}

static MlirValue rewriteConcat(Rewrite *r) {
  int dim = (int)integerOf(attributeOf(r->op, "dim"));
  Shape shape = *r->source;
  DType dtype;
  for (int i = 1; i < operandCount(r->op); i++) {
    const Shape *piece = shapeOf(r->a, operandAt(r->op, i));
    if (!piece) return (MlirValue){0};
    shape.sizes[dim] = exprAdd(shape.sizes[dim], piece->sizes[dim]);
  }
  if (!dtypeOf(elementOf(r->type), &dtype)) return (MlirValue){0};
  Nest nest = beginTyped(r->f, shape, r->type);
  MlirValue element = (isFloat(dtype) ? buildReal(&nest.b, elementOf(r->type), 0)
                                      : buildInteger(&nest.b, elementOf(r->type), 0));
  for (int i = 0; i < operandCount(r->op); i++) {
    const Shape *piece = shapeOf(r->a, operandAt(r->op, i));
    for (int other = 0; other < shape.rank; other++)
      if (other != dim)
        assertUnlessKnown(r, exprSubtract(piece->sizes[other], nest.shape.sizes[other]), true,
                          "sizes beside the joined dimension differ");
    element = readWithin(&nest, operandAt(r->op, i), piece, element);
    nest.index[dim] = exprSubtract(nest.index[dim], piece->sizes[dim]);
  }
  return finishMap(&nest, element);
}

static MlirValue rewriteCast(Rewrite *r) { return buildCopy(r->f, operandAt(r->op, 0), r->source, r->type); }

static MlirValue rewriteSoftmax(Rewrite *r) {
  Tensor input = {.value = operandAt(r->op, 0), .shape = *r->source};
  if (!dtypeOf(elementOf(r->type), &input.dtype) || !isFloat(input.dtype) ||
      !mlirTypeEqual(r->type, typeOf(input.value)))
    return (MlirValue){0};
  Lowering l = {.function = r->f, .pool = r->f->pool};
  return softmax(&l, &input, (int)integerOf(attributeOf(r->op, "dimension")), r->type).value;
}

/// A splat constant, or a tensor made of one scalar.
static MlirValue rewriteUniform(Rewrite *r) {
  const Shape *shape = shapeOf(r->a, resultAt(r->op, 0));
  MlirAttribute elements = constantOf(resultAt(r->op, 0));
  if (!shape) return (MlirValue){0};
  if ((opIs(r->op, "tensor.splat") || opIs(r->op, "tensor.from_elements")) && operandCount(r->op) == 1)
    return buildFill(r->f, operandAt(r->op, 0), shape, r->type);
  if (!elements.ptr || !mlirAttributeIsADenseElements(elements) || !mlirDenseElementsAttrIsSplat(elements) ||
      mlirTypeIsAComplex(elementOf(r->type)))
    return (MlirValue){0};
  MlirValue scalar =
      buildConstant(&r->f->b, elementOf(r->type), mlirDenseElementsAttrGetSplatValue(elements));
  return buildFill(r->f, scalar, shape, r->type);
}

MlirValue rewriteTensorOp(Function *f, Analysis *a, MlirOperation op) {
  static const struct {
    const char *name;
    MlirValue (*rewrite)(Rewrite *r);
  } RULES[] = {{"tensor.collapse_shape", rewriteCollapse},
               {"tensor.expand_shape", rewriteExpand},
               {"tensor.extract_slice", rewriteExtractSlice},
               {"tensor.insert_slice", rewriteInsertSlice},
               {"tensor.pad", rewritePad},
               {"tensor.concat", rewriteConcat},
               {"tensor.cast", rewriteCast},
               {"linalg.softmax", rewriteSoftmax}};
  if (resultCount(op) != 1) return (MlirValue){0};
  Rewrite r = {f, a, op, typeOf(resultAt(op, 0)), NULL, 1};
  if (!mlirTypeIsARankedTensor(r.type) || mlirShapedTypeGetRank(r.type) > MAX_RANK) return (MlirValue){0};
  for (int i = 0; i < LENGTH(RULES); i++) {
    if (!opIs(op, RULES[i].name)) continue;
    r.source = shapeOf(a, operandAt(op, 0));
    return r.source ? RULES[i].rewrite(&r) : (MlirValue){0};
  }
  return rewriteUniform(&r);
}

// The table of rules, and those that reshape, join and copy.
#include "pipeline/lower/lowering.h"
#include "pipeline/prepare/rewrite.h"

bool readMixed(Rewrite *r, const char *name, bool allowsData, Shape *list) {
  MlirAttribute constants = attributeOf(r->op, name);
  list->rank = (int)mlirDenseArrayGetNumElements(constants);
  if (list->rank > MAX_RANK) return false;
  for (int i = 0; i < list->rank; i++) {
    int64_t value = mlirDenseI64ArrayGetElement(constants, i);
    list->sizes[i] = mlirShapedTypeIsDynamicSize(value)
                         ? (allowsData ? indexOf : sizeOf)(r->a, operandAt(r->op, r->nextOperand++))
                         : exprConstant(r->f->pool, value);
    if (!list->sizes[i]) return false;
  }
  return true;
}

void assertUnlessKnown(Rewrite *r, Expr value, bool isEquality, const char *what) {
  if (isEquality ? exprIs(value, 0) : exprNeverNegative(value)) return;
  assertSize(r->f, value, isEquality, FUSE_ERROR_ARGUMENT,
             arenaFormat(r->f->b.arena, "%s: %s", opName(r->op), what));
}

Nest beginChecked(Rewrite *r, Shape shape) {
  Nest nest = beginTyped(r->f, shape, r->type);
  for (int i = 0; i < shape.rank; i++)
    if (shape.sizes[i])
      assertUnlessKnown(r, exprSubtract(shape.sizes[i], nest.shape.sizes[i]), true,
                        "the result's size is not that of its type");
  return nest;
}

static MlirValue reshapeTo(Rewrite *r, Shape shape) {
  ExprPool *pool = r->f->pool;
  Nest nest = beginChecked(r, shape);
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
  MlirAttribute groups = attributeOf(r->op, "reassociation");
  if (!readMixed(r, "static_output_shape", false, &shape)) return (MlirValue){0};
  // The total settles the last group.
  for (int i = 0, next = 0; i + 1 < elementCount(groups); next += elementCount(elementAt(groups, i++)))
    assertUnlessKnown(
        r,
        exprSubtract(exprProduct(r->f->pool, elementCount(elementAt(groups, i)), shape.sizes + next),
                     r->source->sizes[i]),
        true, "the old and new numbers of elements differ");
  return reshapeTo(r, shape);
}

MlirValue readWithin(Nest *nest, MlirValue tensor, const Shape *shape, MlirValue otherwise) {
  Guard inside = beginBoundsGuard(nest, shape, nest->index);
  return endGuard(nest, inside, readElement(nest, tensor, shape, nest->index), otherwise);
}

/// The sizes are the elements of a second operand.
static MlirValue rewriteReshape(Rewrite *r) {
  Shape shape = {(int)mlirShapedTypeGetRank(r->type), {0}};
  for (int i = 0; i < shape.rank; i++) {
    shape.sizes[i] = followListedSize(r->f, r->a, operandAt(r->op, 1), i);
    if (!shape.sizes[i] && mlirShapedTypeIsDynamicDim(r->type, i)) return (MlirValue){0};
  }
  return reshapeTo(r, shape);
}

static MlirValue rewriteConcat(Rewrite *r) {
  int dim = (int)integerOf(attributeOf(r->op, "dim"));
  Shape shape = *r->source;
  for (int i = 1; i < operandCount(r->op); i++) {
    const Shape *piece = shapeOf(r->a, operandAt(r->op, i));
    if (!piece) return (MlirValue){0};
    shape.sizes[dim] = exprAdd(shape.sizes[dim], piece->sizes[dim]);
  }
  Nest nest = beginChecked(r, shape);
  MlirValue element = buildZero(&nest.b, elementOf(r->type));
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

static MlirValue rewriteAllocation(Rewrite *r) {
  if (segmentSize(r->op, 1)) return operandAt(r->op, segmentSize(r->op, 0));
  return buildValue(&r->f->b, "tensor.empty", r->type,
                    (Values){segmentSize(r->op, 0), operandsOf(r->f->b.arena, r->op).items});
}

static void requireSameSizes(Rewrite *r, MlirValue other) {
  const Shape *shape = shapeOf(r->a, other);
  for (int i = 0; shape && i < shape->rank; i++)
    assertUnlessKnown(r, exprSubtract(shape->sizes[i], r->source->sizes[i]), true,
                      "the operands' sizes differ");
}

static MlirValue rewriteMaterialization(Rewrite *r) {
  requireSameSizes(r, operandAt(r->op, 1));
  return rewriteCast(r);
}

static MlirValue rewriteSoftmax(Rewrite *r) {
  Tensor input = {.value = operandAt(r->op, 0), .shape = *r->source};
  if (!dtypeOf(elementOf(r->type), &input.dtype) || !isFloat(input.dtype) ||
      !mlirTypeEqual(r->type, typeOf(input.value)))
    return (MlirValue){0};
  requireSameSizes(r, operandAt(r->op, 1));
  Lowering l = {.function = r->f, .pool = r->f->pool};
  return softmax(&l, &input, (int)integerOf(attributeOf(r->op, "dimension")), r->type).value;
}

MlirValue rewriteTensorOp(Function *f, Analysis *a, MlirOperation op) {
  static const struct {
    const char *name;
    MlirValue (*rewrite)(Rewrite *r);
    bool hasSource;
  } RULES[] = {{"tensor.collapse_shape", rewriteCollapse, true},
               {"tensor.expand_shape", rewriteExpand, true},
               {"tensor.reshape", rewriteReshape, true},
               {"tensor.extract_slice", rewriteExtractSlice, true},
               {"tensor.insert_slice", rewriteInsertSlice, true},
               {"tensor.gather", rewriteGather, true},
               {"tensor.pad", rewritePad, true},
               {"tensor.concat", rewriteConcat, true},
               {"tensor.cast", rewriteCast, true},
               {"tensor.bitcast", rewriteElementwise, true},
               {"linalg.pack", rewritePack, true},
               {"linalg.unpack", rewriteUnpack, true},
               {"linalg.softmax", rewriteSoftmax, true},
               {"bufferization.materialize_in_destination", rewriteMaterialization, true},
               {"bufferization.alloc_tensor", rewriteAllocation, false},
               {"tensor.insert", rewriteInsert, false},
               {"tensor.generate", rewriteGenerate, false},
               {"tensor.from_elements", rewriteFromElements, false},
               {"tensor.splat", rewriteSplat, false},
               {"arith.constant", rewriteConstant, false},
               {"scf.if", rewriteBroadcastBranch, false}};
  if (resultCount(op) != 1) return (MlirValue){0};
  Rewrite r = {f, a, op, typeOf(resultAt(op, 0)), NULL, 1};
  DType dtype;
  if (!mlirTypeIsARankedTensor(r.type) || mlirShapedTypeGetRank(r.type) > MAX_RANK ||
      !dtypeOf(elementOf(r.type), &dtype))
    return (MlirValue){0};
  for (int i = 0; i < LENGTH(RULES); i++) {
    if (!opIs(op, RULES[i].name)) continue;
    r.source = RULES[i].hasSource ? shapeOf(a, operandAt(op, 0)) : NULL;
    return r.source || !RULES[i].hasSource ? RULES[i].rewrite(&r) : (MlirValue){0};
  }
  return opInDialect(op, "arith") || opInDialect(op, "math") ? rewriteElementwise(&r) : (MlirValue){0};
}

// Rules for the tensor ops that take or replace part of a tensor, or cut it into tiles.
#include "pipeline/lower/lowering.h"
#include "pipeline/prepare/normalize.h"
#include "pipeline/prepare/rewrite.h"

typedef struct {
  Shape offsets, sizes, steps;
  int partDim[MAX_RANK]; ///< The dimension of the part for each of the whole; -1 if it was dropped.
  bool isMovable;        ///< Some offset is known only at run time.
} Slice;

static bool readSlice(Rewrite *r, const Shape *whole, MlirType part, Slice *slice) {
  if (!readMixed(r, "static_offsets", true, &slice->offsets) ||
      !readMixed(r, "static_sizes", false, &slice->sizes) ||
      !readMixed(r, "static_strides", false, &slice->steps))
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
    slice->isMovable |= offset->hasOpaque;
    if (offset->hasOpaque) continue;
    Expr last = exprAdd(offset, exprMultiply(exprOffset(size, -1), slice->steps.sizes[i]));
    Expr room = exprMin(offset, exprSubtract(exprOffset(whole->sizes[i], -1), last));
    assertUnlessKnown(r, exprMax(room, exprScale(size, -1)), false, "the slice reaches outside the tensor");
  }
  return true;
}

static void assertInside(const Rewrite *r, Nest *nest, Expr position, Expr size) {
  MlirValue value = indexValue(nest, position), limit = indexValue(nest, size);
  buildAssert(&nest->b, compareIntegers(&nest->b, INT_ULT, value, limit), FUSE_ERROR_INDEX,
              arenaFormat(nest->b.arena, "%s: an index is out of range", opName(r->op)));
}

/// A nest over the part, which fills in the index of each element in the whole.
static Nest beginPart(Rewrite *r, const Slice *slice, const Shape *whole, MlirType part, Expr *index) {
  Shape shape = {0};
  for (int i = 0; i < whole->rank; i++)
    if (slice->partDim[i] >= 0) shape.sizes[shape.rank++] = slice->sizes.sizes[i];
  Nest nest = beginTyped(r->f, shape, part);
  for (int i = 0; i < whole->rank; i++) {
    Expr offset = slice->offsets.sizes[i], step = slice->steps.sizes[i];
    index[i] =
        slice->partDim[i] < 0 ? offset : exprAdd(offset, exprMultiply(nest.index[slice->partDim[i]], step));
    if (!offset->hasOpaque) continue;
    // One check of the offset serves every element.
    Expr room = exprSubtract(whole->sizes[i], exprMultiply(exprOffset(slice->sizes.sizes[i], -1), step));
    assertInside(r, &nest, offset, exprMax(room, exprScale(room, 0)));
  }
  return nest;
}

MlirValue rewriteExtractSlice(Rewrite *r) {
  Slice slice = {0};
  Expr index[MAX_RANK];
  if (!readSlice(r, r->source, r->type, &slice)) return (MlirValue){0};
  Nest nest = beginPart(r, &slice, r->source, r->type, index);
  return finishMap(&nest, readElement(&nest, operandAt(r->op, 0), r->source, index));
}

/// A loop that fills a tensor slice by slice must not copy all of it each time.
static MlirValue insertInPlace(Rewrite *r, const Slice *slice, const Shape *whole) {
  Tensor destination = {.value = operandAt(r->op, 1), .shape = *whole};
  Expr index[MAX_RANK];
  if (!dtypeOf(elementOf(r->type), &destination.dtype)) return (MlirValue){0};
  Nest nest = beginPart(r, slice, whole, typeOf(operandAt(r->op, 0)), index);
  nest.type = (MlirType){0};
  Scalar element = {readElement(&nest, operandAt(r->op, 0), r->source, nest.index), destination.dtype};
  return scatterResult(&nest, &destination, index, element, 0, NULL).value;
}

MlirValue rewriteInsertSlice(Rewrite *r) {
  const Shape *whole = shapeOf(r->a, operandAt(r->op, 1));
  Slice slice = {0};
  r->nextOperand = 2;
  if (!whole || !readSlice(r, whole, typeOf(operandAt(r->op, 0)), &slice)) return (MlirValue){0};
  for (int i = 0; i < whole->rank; i++)
    if (slice.partDim[i] >= 0)
      assertUnlessKnown(r, exprSubtract(r->source->sizes[slice.partDim[i]], slice.sizes.sizes[i]), true,
                        "the source and the slice have different sizes");
  bool isPart = elementTotal(r->f->pool, &slice.sizes) != elementTotal(r->f->pool, whole);
  if (slice.isMovable || (isPart && attributeOf(r->op, IN_PLACE_ATTRIBUTE).ptr))
    return insertInPlace(r, &slice, whole);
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
    if (slice.partDim[i] >= 0) index[slice.partDim[i]] = position;
  }
  Guard inside = beginGuard(&nest, count, conditions);
  return finishMap(&nest,
                   endGuard(&nest, inside, readElement(&nest, operandAt(r->op, 0), r->source, index), old));
}

MlirValue rewriteInsert(Rewrite *r) {
  const Shape *whole = shapeOf(r->a, operandAt(r->op, 1));
  if (!whole) return (MlirValue){0};
  Tensor destination = {.value = operandAt(r->op, 1), .shape = *whole};
  dtypeOf(elementOf(r->type), &destination.dtype);
  Nest nest = beginNest(r->f, (Shape){0});
  Expr index[MAX_RANK];
  for (int i = 0; i < whole->rank; i++)
    assertInside(r, &nest, index[i] = indexOf(r->a, operandAt(r->op, 2 + i)), whole->sizes[i]);
  return scatterResult(&nest, &destination, index, (Scalar){operandAt(r->op, 0), destination.dtype}, 0, NULL)
      .value;
}

typedef struct {
  Expr tiles[MAX_RANK]; ///< By plain dimension; null if it is not cut.
  int outer[MAX_RANK],
      inner[MAX_RANK]; ///< By plain dimension, the packed ones that have its tile and its place there.
} Tiling;

static bool readTiling(Rewrite *r, int rank, Tiling *tiling) {
  MlirAttribute cut = attributeOf(r->op, "inner_dims_pos"), order = attributeOf(r->op, "outer_dims_perm");
  bool isPermuted = order.ptr && mlirDenseArrayGetNumElements(order);
  Shape tiles;
  if (!readMixed(r, "static_inner_tiles", false, &tiles)) return false;
  for (int i = 0; i < rank; i++) tiling->outer[isPermuted ? mlirDenseI64ArrayGetElement(order, i) : i] = i;
  for (int i = 0; i < tiles.rank; i++) {
    tiling->tiles[mlirDenseI64ArrayGetElement(cut, i)] = tiles.sizes[i];
    tiling->inner[mlirDenseI64ArrayGetElement(cut, i)] = rank + i;
  }
  return true;
}

static void requireTiles(Rewrite *r, const Tiling *tiling, const Shape *plain, const Shape *packed) {
  for (int i = 0; i < plain->rank; i++) {
    Expr tile = tiling->tiles[i], count = packed->sizes[tiling->outer[i]];
    assertUnlessKnown(r, exprSubtract(tile ? exprMultiply(count, tile) : count, plain->sizes[i]), !tile,
                      "the tiles do not cover the tensor");
    if (tile)
      assertUnlessKnown(r, exprSubtract(packed->sizes[tiling->inner[i]], tile), true,
                        "a tile has another size");
  }
}

MlirValue rewritePack(Rewrite *r) {
  const Shape *packed = shapeOf(r->a, operandAt(r->op, 1));
  bool isPadded = segmentSize(r->op, 2);
  Tiling tiling = {0};
  r->nextOperand = 2 + isPadded;
  if (!packed || !readTiling(r, r->source->rank, &tiling)) return (MlirValue){0};
  requireTiles(r, &tiling, r->source, packed);
  Nest nest = beginTyped(r->f, *packed, r->type);
  Expr index[MAX_RANK];
  for (int i = 0; i < r->source->rank; i++) {
    index[i] = nest.index[tiling.outer[i]];
    if (tiling.tiles[i])
      index[i] = exprAdd(exprMultiply(index[i], tiling.tiles[i]), nest.index[tiling.inner[i]]);
  }
  for (int i = 0; i < r->source->rank; i++) nest.index[i] = index[i];
  MlirValue margin = isPadded ? operandAt(r->op, 2) : buildZero(&nest.b, elementOf(r->type));
  return finishMap(&nest, readWithin(&nest, operandAt(r->op, 0), r->source, margin));
}

MlirValue rewriteUnpack(Rewrite *r) {
  const Shape *plain = shapeOf(r->a, operandAt(r->op, 1));
  Tiling tiling = {0};
  r->nextOperand = 2;
  if (!plain || !readTiling(r, plain->rank, &tiling)) return (MlirValue){0};
  requireTiles(r, &tiling, plain, r->source);
  Nest nest = beginTyped(r->f, *plain, r->type);
  Expr index[MAX_RANK];
  for (int i = 0; i < plain->rank; i++) {
    Expr tile = tiling.tiles[i];
    index[tiling.outer[i]] = tile ? exprFloorDivide(nest.index[i], tile) : nest.index[i];
    if (tile) index[tiling.inner[i]] = exprModulo(nest.index[i], tile);
  }
  return finishMap(&nest, readElement(&nest, operandAt(r->op, 0), r->source, index));
}

/// The last dimension of the second operand has a position for each of `gather_dims`.
MlirValue rewriteGather(Rewrite *r) {
  const Shape *list = shapeOf(r->a, operandAt(r->op, 1));
  MlirAttribute dims = attributeOf(r->op, "gather_dims");
  if (!list) return (MlirValue){0};
  int batch = list->rank - 1, count = (int)mlirDenseArrayGetNumElements(dims), from[MAX_RANK];
  bool keepsRank = mlirShapedTypeGetRank(r->type) == batch + r->source->rank;
  Shape shape = *list;
  shape.rank = batch;
  for (int i = 0, next = 0; i < r->source->rank; i++) {
    bool isGathered = next < count && mlirDenseI64ArrayGetElement(dims, next) == i;
    from[i] = isGathered ? -++next : shape.rank;
    if (!isGathered || keepsRank)
      shape.sizes[shape.rank++] = isGathered ? exprConstant(r->f->pool, 1) : r->source->sizes[i];
  }
  Nest nest = beginTyped(r->f, shape, r->type);
  Expr index[MAX_RANK], item[MAX_RANK];
  for (int i = 0; i < batch; i++) item[i] = nest.index[i];
  for (int i = 0; i < r->source->rank; i++) {
    if (from[i] >= 0) {
      index[i] = nest.index[from[i]];
      continue;
    }
    item[batch] = exprConstant(r->f->pool, -from[i] - 1);
    MlirValue position = readElement(&nest, operandAt(r->op, 1), list, item);
    if (!mlirTypeIsAIndex(typeOf(position)))
      position = buildValue(&nest.b, "arith.index_cast", indexType(&nest.b), VALUES(position));
    index[i] = dataIndex(&nest, position);
    assertInside(r, &nest, index[i], r->source->sizes[i]);
  }
  return finishMap(&nest, readElement(&nest, operandAt(r->op, 0), r->source, index));
}

#include "dialect/types.h"

#include "dialect/glue.h"

Expr readSize(ExprPool *pool, MlirAttribute attribute) {
  if (!attribute.ptr) return NULL;
  if (isI64(attribute)) return exprConstant(pool, integerOf(attribute));
  if (!mlirAttributeIsAString(attribute)) return NULL;
  MlirStringRef text = mlirStringAttrGetValue(attribute);
  return exprParse(pool, text.data, text.length);
}

MlirAttribute writeSize(MlirContext context, Expr size) {
  return exprIsConstant(size) ? mlirIntegerAttrGet(mlirIntegerTypeGet(context, 64), size->value)
                              : mlirStringAttrGet(context, stringRef(exprString(size)));
}

MlirAttribute writeSizes(MlirContext context, int count, const Expr *sizes) {
  MlirAttribute *items = count ? NEW(sizes[0]->pool->arena, MlirAttribute, count) : NULL;
  for (int i = 0; i < count; i++) items[i] = writeSize(context, sizes[i]);
  return mlirArrayAttrGet(context, count, items);
}

typedef struct {
  MlirContext context;
  MlirStringRef text;
  MlirAttribute size;
} SizeText;

static void canonicalizeSize(Arena *arena, void *data) {
  SizeText *job = data;
  Expr size = exprParse(exprPoolCreate(arena), job->text.data, job->text.length);
  if (size) job->size = writeSize(job->context, size);
}

MlirAttribute parseSizeAttribute(MlirContext context, MlirStringRef text) {
  SizeText job = {context, text, {0}};
  withArena(canonicalizeSize, &job);
  return job.size;
}

const char *whyInvalidTensorType(MlirAttribute sizes, MlirType element, MlirAttribute strides) {
  DType dtype;
  if (!dtypeOf(element, &dtype) || dtype == FUSE_HANDLE || mlirTypeIsAIndex(element))
    return "the element type must be f32, f64, f16, bf16, i8, i16, i32, i64, ui8 or i1";
  if (elementCount(sizes) > MAX_RANK) return "the rank must be at most 8";
  if (strides.ptr && elementCount(strides) != elementCount(sizes))
    return "there must be a stride for each size";
  int64_t bytes = dtypeBytes(dtype), reach = 0;
  for (int i = 0; i < elementCount(sizes); i++) {
    int64_t size = integerOf(elementAt(sizes, i)), step = 0;
    if (size < 0) return "a size must not be negative";
    if (size && __builtin_mul_overflow(bytes, size, &bytes)) return "the size in bytes overflows 64 bits";
    if (strides.ptr && (__builtin_mul_overflow(size, integerOf(elementAt(strides, i)), &step) ||
                        __builtin_mul_overflow(step, step < 0 ? -8 : 8, &step) ||
                        __builtin_add_overflow(reach, step, &reach)))
      return "the strides overflow 64 bits";
  }
  return NULL;
}

static void rowMajorStrides(const Shape *shape, Expr *strides) {
  for (int i = shape->rank - 1; i >= 0; i--)
    strides[i] = i == shape->rank - 1 ? exprConstant(shape->sizes[i]->pool, 1)
                                      : exprMultiply(strides[i + 1], shape->sizes[i + 1]);
}

ValueType denseType(DType dtype, Shape shape) {
  ValueType type = {.dtype = dtype, .shape = shape};
  rowMajorStrides(&shape, type.strides);
  return type;
}

void setStrides(ValueType *type, const Expr *strides) {
  Expr rowMajor[MAX_RANK] = {0};
  rowMajorStrides(&type->shape, rowMajor);
  type->hasStrides = false;
  for (int i = 0; i < type->shape.rank; i++) {
    type->strides[i] = strides[i];
    type->hasStrides |= strides[i] != rowMajor[i];
  }
}

bool readType(ExprPool *pool, MlirType type, ValueType *result) {
  MlirAttribute sizes, strides;
  MlirType element;
  *result = (ValueType){.dtype = FUSE_I64};
  if (!glueTensorTypeParts(type, &sizes, &element, &strides)) {
    result->value = readSize(pool, glueSizeTypeValue(type));
    bool known = result->value || dtypeOf(type, &result->dtype);
    result->isScalar = result->dtype != FUSE_HANDLE;
    return known;
  }
  dtypeOf(element, &result->dtype);
  result->shape.rank = elementCount(sizes);
  Expr given[MAX_RANK] = {0};
  for (int i = 0; i < result->shape.rank; i++) {
    result->shape.sizes[i] = readSize(pool, elementAt(sizes, i));
    if (strides.ptr) given[i] = readSize(pool, elementAt(strides, i));
    if (!result->shape.sizes[i] || (strides.ptr && !given[i])) return false;
  }
  if (strides.ptr) setStrides(result, given);
  else rowMajorStrides(&result->shape, result->strides);
  return true;
}

bool isGraphTensor(MlirType type) {
  MlirAttribute sizes, strides;
  MlirType element;
  return glueTensorTypeParts(type, &sizes, &element, &strides);
}

bool givesOnlyTensors(MlirOperation node) {
  for (int i = 0; i < resultCount(node); i++)
    if (!isGraphTensor(typeOf(resultAt(node, i)))) return false;
  return true;
}

ValueType valueType(ExprPool *pool, MlirType type) {
  ValueType result;
  readType(pool, type, &result);
  return result;
}

MlirType writeType(MlirContext context, const ValueType *type) {
  if (type->value) return glueSizeTypeGet(writeSize(context, type->value));
  MlirType element = dtypeElement(context, type->dtype);
  if (type->isScalar || type->dtype == FUSE_HANDLE) return element;
  MlirAttribute sizes = writeSizes(context, type->shape.rank, type->shape.sizes);
  MlirAttribute strides = {0};
  if (type->hasStrides) strides = writeSizes(context, type->shape.rank, type->strides);
  return glueTensorTypeGet(sizes, element, strides);
}

bool haveSameLayout(ExprPool *pool, MlirType a, MlirType b) {
  ValueType first = valueType(pool, a), second = valueType(pool, b);
  for (int i = 0; i < first.shape.rank; i++)
    if (first.shape.sizes[i] != exprConstant(pool, 1) && first.strides[i] != second.strides[i]) return false;
  return true;
}

Expr elementTotal(ExprPool *pool, const Shape *shape) { return exprProduct(pool, shape->rank, shape->sizes); }

Expr byteSpan(ExprPool *pool, const ValueType *type) {
  int order[MAX_RANK];
  Expr total = elementTotal(pool, &type->shape);
  if (memoryOrder(type, order)) return exprScale(total, dtypeBytes(type->dtype));
  Expr span = exprConstant(pool, 1);
  for (int i = 0; i < type->shape.rank; i++)
    span = exprAdd(span, exprMultiply(exprOffset(type->shape.sizes[i], -1), type->strides[i]));
  return exprScale(exprMax(span, exprConstant(pool, 0)), dtypeBytes(type->dtype));
}

bool memoryOrder(const ValueType *type, int *order) {
  int rank = type->shape.rank;
  for (int i = 0; i < rank; i++) order[i] = i;
  if (!type->hasStrides || rank <= 0) return true;
  for (int i = 1; i < rank; i++) {
    for (int j = i;
         j > 0 && exprEstimate(type->strides[order[j - 1]]) < exprEstimate(type->strides[order[j]]); j--) {
      int outer = order[j];
      order[j] = order[j - 1];
      order[j - 1] = outer;
    }
  }
  Expr expected = exprConstant(type->strides[0]->pool, 1);
  for (int i = rank - 1; i >= 0; i--) {
    Expr size = type->shape.sizes[order[i]];
    if (!exprIs(size, 1) && type->strides[order[i]] != expected) return false;
    expected = exprMultiply(expected, size);
  }
  return true;
}

Expr linearIndex(ExprPool *pool, int rank, const Expr *index, const Expr *strides) {
  Expr sum = exprConstant(pool, 0);
  for (int i = 0; i < rank; i++) sum = exprAdd(sum, exprMultiply(index[i], strides[i]));
  return sum;
}

Expr flattenIndex(ExprPool *pool, const Shape *shape, const Expr *index) {
  Expr strides[MAX_RANK] = {0};
  rowMajorStrides(shape, strides);
  return linearIndex(pool, shape->rank, index, strides);
}

void unflattenIndex(const Shape *shape, Expr position, Expr *index) {
  Expr strides[MAX_RANK] = {0};
  rowMajorStrides(shape, strides);
  Expr outer = exprConstant(position->pool, 0);
  for (int i = 0; i < shape->rank; i++) {
    Expr quotient = exprIs(shape->sizes[i], 1) ? outer : exprFloorDivide(position, strides[i]);
    index[i] = exprSubtract(quotient, exprMultiply(outer, shape->sizes[i]));
    outer = quotient;
  }
}

void reshapeIndex(int count, const Expr *extents, const Expr *digits, const Shape *shape, Expr *index) {
  for (int from = 0, to = 0; to < shape->rank;) {
    ExprPool *pool = shape->sizes[to]->pool;
    Expr position = exprConstant(pool, 0), have = exprConstant(pool, 1), want = shape->sizes[to];
    Shape group = {1, {want}};
    while (have != want && (from < count || to + group.rank < shape->rank)) {
      bool needsDigit =
          to + group.rank == shape->rank || (from < count && exprEstimate(have) < exprEstimate(want));
      if (needsDigit) {
        position = exprAdd(exprMultiply(position, extents[from]), digits[from]);
        have = exprMultiply(have, extents[from++]);
      } else {
        group.sizes[group.rank] = shape->sizes[to + group.rank];
        want = exprMultiply(want, group.sizes[group.rank++]);
      }
    }
    // Sizes that are equal only at run time may leave digits over, and the last group takes them.
    for (; to + group.rank == shape->rank && from < count; from++)
      position = exprAdd(exprMultiply(position, extents[from]), digits[from]);
    unflattenIndex(&group, position, index + to);
    to += group.rank;
  }
}

MlirType builtinTensorType(MlirType element, const Shape *shape) {
  int64_t sizes[MAX_RANK];
  for (int i = 0; i < shape->rank; i++)
    sizes[i] = exprIsConstant(shape->sizes[i]) ? shape->sizes[i]->value : mlirShapedTypeGetDynamicSize();
  return mlirRankedTensorTypeGet(shape->rank, sizes, element, (MlirAttribute){0});
}

const char *sizesString(Arena *arena, int count, const Expr *sizes) {
  Text text = {.arena = arena};
  textFormat(&text, "[");
  for (int i = 0; i < count; i++) textFormat(&text, "%s%s", i ? ", " : "", exprString(sizes[i]));
  textFormat(&text, "]");
  return textString(&text);
}

const char *shapeString(Arena *arena, const Shape *shape) {
  return sizesString(arena, shape->rank, shape->sizes);
}

void addSymbolsOfType(const ValueType *type, ExprList *symbols) {
  if (type->value) exprCollect(type->value, EXPR_SYMBOL, symbols);
  for (int i = 0; i < type->shape.rank; i++) {
    exprCollect(type->shape.sizes[i], EXPR_SYMBOL, symbols);
    exprCollect(type->strides[i], EXPR_SYMBOL, symbols);
  }
}

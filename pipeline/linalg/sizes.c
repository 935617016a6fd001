// Shapes and indices.
#include "dialect/glue.h"
#include "pipeline/linalg/analysis.h"

#include <mlir-c/AffineExpr.h>

/// Index arithmetic that is nested deeper than this is read as data.
enum { MAX_INDEX_DEPTH = 256 };

Analysis analysisOf(ExprPool *pool, MlirOperation function) {
  Table empty = {.arena = pool->arena};
  return (Analysis){pool, function, empty, empty, empty, 0};
}

/// The value outside a kernel that an argument of its body stands for.
static MlirValue outsideKernel(MlirValue value) {
  if (!mlirValueIsABlockArgument(value) || !opIs(scopeOf(value), "fuse.kernel")) return (MlirValue){0};
  return operandAt(scopeOf(value), (int)mlirBlockArgumentGetArgNumber(value));
}

/// A value that must have the same shape, or null.
static MlirValue tiedValue(MlirValue value) {
  MlirOperation op = definerOf(value);
  if (!op.ptr) return outsideKernel(value);
  if (opIs(op, "tensor.insert") || opIs(op, "fuse.scan") || opIs(op, "fuse.order")) return operandAt(op, 1);
  if (opIs(op, "fuse.insert")) return operandAt(op, 0);
  if (!opInDialect(op, "linalg") && !opIs(op, "fuse.kernel") && !opIs(op, "scf.for")) return (MlirValue){0};
  int position = operandCount(op) - resultCount(op) + (int)mlirOpResultGetResultNumber(value);
  bool isLast = position >= 0 && mlirTypeEqual(typeOf(operandAt(op, position)), typeOf(value));
  return isLast && !opIs(op, "linalg.pack") && !opIs(op, "linalg.unpack") ? operandAt(op, position)
                                                                          : (MlirValue){0};
}

MlirType declaredType(const Analysis *a, MlirValue value) {
  MlirOperation op = definerOf(value);
  if (!mlirTypeIsATensor(typeOf(value)) && !mlirTypeIsAIndex(typeOf(value))) return typeOf(value);
  if (opIs(op, "fuse.call_out") && callSignature(op).ptr)
    return mlirFunctionTypeGetResult(callSignature(op), mlirOpResultGetResultNumber(value));
  MlirType layouts = layoutsOf(op.ptr ? op : scopeOf(value));
  if (layouts.ptr)
    return mlirFunctionTypeGetResult(layouts, op.ptr ? mlirOpResultGetResultNumber(value)
                                                     : mlirBlockArgumentGetArgNumber(value));
  if (!op.ptr && scopeOf(value).ptr == a->function.ptr)
    return mlirFunctionTypeGetInput(signatureOf(a->function), mlirBlockArgumentGetArgNumber(value));
  return (MlirType){0};
}

static bool readOwnShape(Analysis *a, MlirValue value, Shape *shape) {
  MlirType type = typeOf(value), declared = declaredType(a, value);
  ValueType described;
  if (declared.ptr && readType(a->pool, declared, &described)) {
    *shape = described.shape;
    return true;
  }
  if (!mlirTypeIsARankedTensor(type) || mlirShapedTypeGetRank(type) > MAX_RANK) return false;
  shape->rank = (int)mlirShapedTypeGetRank(type);
  MlirOperation op = definerOf(value);
  for (int i = 0, next = 0; i < shape->rank; i++) {
    shape->sizes[i] = mlirShapedTypeIsStaticDim(type, i)
                          ? exprConstant(a->pool, mlirShapedTypeGetDimSize(type, i))
                      : opIs(op, "tensor.empty") ? sizeOf(a, operandAt(op, next++))
                                                 : NULL;
    if (!shape->sizes[i]) return false;
  }
  return true;
}

const Shape *shapeOf(Analysis *a, MlirValue tensor) {
  for (MlirValue value = tensor; value.ptr; value = tiedValue(value)) {
    const Shape *known = tableGet(&a->shapes, value.ptr);
    Shape shape;
    if (!known && readOwnShape(a, value, &shape)) known = COPY(a->pool->arena, &shape, 1);
    if (!known) continue;
    tableSet(&a->shapes, tensor.ptr, known);
    return known;
  }
  return NULL;
}

Expr readAffineExpr(ExprPool *pool, MlirAffineExpr affine, const Expr *dims, const Expr *symbols) {
  if (mlirAffineExprIsAConstant(affine)) return exprConstant(pool, mlirAffineConstantExprGetValue(affine));
  if (mlirAffineExprIsADim(affine)) return dims[mlirAffineDimExprGetPosition(affine)];
  if (mlirAffineExprIsASymbol(affine)) return symbols[mlirAffineSymbolExprGetPosition(affine)];
  Expr left = readAffineExpr(pool, mlirAffineBinaryOpExprGetLHS(affine), dims, symbols);
  Expr right = readAffineExpr(pool, mlirAffineBinaryOpExprGetRHS(affine), dims, symbols);
  if (mlirAffineExprIsAAdd(affine)) return exprAdd(left, right);
  if (mlirAffineExprIsAMul(affine)) return exprMultiply(left, right);
  if (mlirAffineExprIsAMod(affine)) return exprModulo(left, right);
  return mlirAffineExprIsAFloorDiv(affine) ? exprFloorDivide(left, right) : exprCeilDivide(left, right);
}

static Expr readAffineApply(Analysis *a, MlirOperation op) {
  MlirAffineMap map = mlirAffineMapAttrGetValue(attributeOf(op, "map"));
  Expr *operands = NEW(a->pool->arena, Expr, operandCount(op));
  for (int i = 0; i < operandCount(op); i++) operands[i] = indexOf(a, operandAt(op, i));
  return readAffineExpr(a->pool, mlirAffineMapGetResult(map, 0), operands,
                        operands + mlirAffineMapGetNumDims(map));
}

static bool isSumOfData(Expr e) { return e->hasOpaque && (e->kind == EXPR_SUM || e->kind == EXPR_PRODUCT); }

static Expr readArithmetic(Analysis *a, MlirOperation op) {
  static const struct {
    const char *name;
    Expr (*combine)(Expr, Expr);
    bool divides, truncates;
  } FORMS[] = {{"arith.addi", exprAdd, false, false},
               {"arith.subi", exprSubtract, false, false},
               {"arith.muli", exprMultiply, false, false},
               {"arith.minsi", exprMin, false, false},
               {"arith.maxsi", exprMax, false, false},
               {"arith.floordivsi", exprFloorDivide, true, false},
               {"arith.ceildivsi", exprCeilDivide, true, false},
               {"arith.ceildivui", exprCeilDivide, true, true},
               {"arith.divui", exprFloorDivide, true, true},
               {"arith.divsi", exprFloorDivide, true, true},
               {"arith.remui", exprModulo, true, true},
               {"arith.remsi", exprModulo, true, true}};
  enum { WRAPPING_FORMS = 3 };
  for (int i = 0; i < LENGTH(FORMS); i++) {
    if (!opIs(op, FORMS[i].name)) continue;
    Expr x = indexOf(a, operandAt(op, 0));
    Expr y = indexOf(a, operandAt(op, 1));
    // Sums and products of data wrap as they should, but say nothing of their own order.
    if (i >= WRAPPING_FORMS && (isSumOfData(x) || isSumOfData(y))) return NULL;
    if (!FORMS[i].divides) return FORMS[i].combine(x, y);
    if (y->low < 0 || y->high < 1 || y->loops || y->hasOpaque ||
        (FORMS[i].truncates && !exprNeverNegative(x)))
      return NULL;
    // Writing the quotient adds such a guard again.
    bool guarded = y->kind == EXPR_MAX && exprIs(y->operands[0], 1) && FORMS[i].combine == exprFloorDivide;
    return FORMS[i].combine(x, guarded ? y->operands[1] : y);
  }
  return NULL;
}

static Expr readDimension(Analysis *a, MlirOperation op) {
  const Shape *shape = shapeOf(a, operandAt(op, 0));
  Expr dim = indexOf(a, operandAt(op, 1));
  return shape && exprIsConstant(dim) && dim->value >= 0 && dim->value < shape->rank
             ? shape->sizes[dim->value]
             : NULL;
}

static Expr readLoopIndex(Analysis *a, MlirOperation op) {
  const Structured *s = structuredOf(a, mlirOperationGetParentOperation(op));
  int loop = (int)integerOf(attributeOf(op, "dim"));
  return s && loop < s->loopCount && s->extents[loop] ? exprLoop(loop, s->extents[loop]) : NULL;
}

/// Whether it would be beyond any position in a tensor at modest sizes, as a hash is.
static bool isMeantToWrap(Expr index) {
  static const double SOME_SIZE = 8, SOME_ITERATIONS = 0x1p24;
  return index->kind > EXPR_OPAQUE &&
         exprMagnitude(index, SOME_SIZE, SOME_ITERATIONS) >= (index->loops ? 0x1p56 : 0x1p62);
}

/// Null if the value is opaque. Casts let an index pass through an i64.
static Expr readIndexValue(Analysis *a, MlirValue value) {
  MlirOperation op = definerOf(value);
  MlirType type = typeOf(value);
  if (outsideKernel(value).ptr) return sizeOf(a, outsideKernel(value));
  if (!op.ptr || opIs(op, "fuse.size")) {
    MlirType declared = declaredType(a, value);
    return declared.ptr ? readSize(a->pool, glueSizeTypeValue(declared)) : NULL;
  }
  bool isIndex = mlirTypeIsAIndex(type);
  if (!isIndex && !(mlirTypeIsAInteger(type) && mlirIntegerTypeGetWidth(type) == 64)) return NULL;
  if (constantOf(value).ptr) return exprConstant(a->pool, integerOf(constantOf(value)));
  if (opIs(op, "arith.index_cast")) {
    Expr source = indexOf(a, operandAt(op, 0));
    return source->hasOpaque ? NULL : source;
  }
  if (!isIndex) return NULL;
  if (opIs(op, "tensor.dim")) return readDimension(a, op);
  if (opIs(op, "linalg.index")) return readLoopIndex(a, op);
  bool hadOverflowed = a->pool->overflowed;
  Expr index = opIs(op, "affine.apply") ? readAffineApply(a, op) : readArithmetic(a, op);
  bool wraps = a->pool->overflowed != hadOverflowed || (index && isMeantToWrap(index));
  a->pool->overflowed = hadOverflowed;
  return wraps ? NULL : index;
}

Expr indexOf(Analysis *a, MlirValue value) {
  Expr index = tableGet(&a->indices, value.ptr);
  if (index) return index;
  if (a->depth < MAX_INDEX_DEPTH) {
    a->depth++;
    index = readIndexValue(a, value);
    a->depth--;
  }
  if (!index) index = exprOpaque(a->pool, value.ptr, 0);
  tableSet(&a->indices, value.ptr, index);
  return index;
}

Expr sizeOf(Analysis *a, MlirValue value) {
  Expr index = indexOf(a, value);
  return index->loops || index->hasOpaque ? NULL : index;
}

bool readComparison(Analysis *a, MlirValue condition, Expr *value, bool *isEquality) {
  MlirOperation op = definerOf(condition);
  if (!opIs(op, "arith.cmpi")) return false;
  Expr x = indexOf(a, operandAt(op, 0));
  Expr y = indexOf(a, operandAt(op, 1));
  int64_t predicate = integerOf(attributeOf(op, "predicate"));
  if (x->hasOpaque || y->hasOpaque ||
      !(mlirTypeIsAIndex(typeOf(operandAt(op, 0))) || (!x->loops && !y->loops)))
    return false;
  if (predicate >= INT_ULT && (x->low < 0 || y->low < 0)) return false;
  if (predicate >= INT_ULT) predicate -= INT_ULT - INT_SLT;
  *isEquality = predicate == INT_EQ;
  bool hadOverflowed = a->pool->overflowed;
  *value = predicate == INT_SLT || predicate == INT_SLE ? exprSubtract(y, x) : exprSubtract(x, y);
  if (predicate == INT_SLT || predicate == INT_SGT) *value = exprOffset(*value, -1);
  // Integers that are too far apart to subtract can still be compared, as data.
  bool isExact = a->pool->overflowed == hadOverflowed;
  a->pool->overflowed = hadOverflowed;
  return isExact && predicate != INT_NE;
}

bool findSplit(Expr e, Expr *loop, Expr *factor) {
  ExprList quotients = {0};
  exprCollect(e, EXPR_FLOORDIV, &quotients);
  EACH(quotient, quotients) {
    ExprList loops = {0};
    exprCollect((*quotient)->operands[0], EXPR_LOOP, &loops);
    EACH(candidate, loops) {
      Expr stride = exprStride((*quotient)->operands[0], *candidate), extent = (*candidate)->operands[0];
      if (!stride || stride->loops || extent->loops || (*quotient)->operands[1]->loops) continue;
      *loop = *candidate;
      *factor =
          exprExactQuotient((*quotient)->operands[1], stride->high < 0 ? exprScale(stride, -1) : stride);
      if (*factor && !exprIs(*factor, 1) && *factor != extent && exprExactQuotient(extent, *factor))
        return true;
    }
  }
  return false;
}

// The loops and accesses of a structured op, and whether the vectorizer can take it.
#include "pipeline/linalg/analysis.h"
#include "pipeline/linalg/scalar_ops.h"

#include <mlir-c/AffineExpr.h>
#include <mlir-c/Dialect/Linalg.h>

/// A parallel loop shorter than this gives too little reuse to make a contraction.
enum { CONTRACTION_REUSE = 2 };
/// A multiplication and an addition, with a conversion of each factor.
static const double PRODUCT_COST = 4;
/// The vectorizer recurses along a chain of values.
enum { MAX_BODY_VALUES = 4096 };

typedef struct {
  Analysis *analysis;
  Structured *s;
  Table
      varies; ///< From a value of the body to the loops that it varies with, shifted left and with bit 0 set.
} Reader;

static bool refuse(Structured *s, const char *reason) {
  if (!s->unsupported) s->unsupported = reason;
  return false;
}

static bool readExtents(Analysis *a, Structured *s, MlirAttribute maps) {
  // Last operand first: the results' own sizes are then the extents of the parallel loops.
  for (int i = operandCount(s->op) - 1; i >= 0; i--) {
    MlirValue operand = operandAt(s->op, i);
    MlirAffineMap map = mlirAffineMapAttrGetValue(elementAt(maps, i));
    if (mlirAffineMapGetNumDims(map) > MAX_NEST_LOOPS || mlirAffineMapGetNumSymbols(map))
      return refuse(s, "it has more than 16 loops, or symbols in its indexing maps");
    s->loopCount = (int)mlirAffineMapGetNumDims(map);
    if (!mlirTypeIsAShaped(typeOf(operand))) continue;
    const Shape *shape = isTensor(operand) ? shapeOf(a, operand) : NULL;
    if (!shape)
      return refuse(s, "an operand is not a tensor whose sizes follow from the function's arguments");
    for (int dim = 0; dim < shape->rank; dim++) {
      MlirAffineExpr result = mlirAffineMapGetResult(map, dim);
      if (!mlirAffineExprIsADim(result)) continue;
      Expr *extent = &s->extents[mlirAffineDimExprGetPosition(result)];
      if (!*extent) *extent = shape->sizes[dim];
    }
  }
  for (int loop = 0; loop < s->loopCount; loop++)
    if (!s->extents[loop]) return refuse(s, "no operand gives the extent of one of its loops");
  return true;
}

LoopSet loopsOfAccess(const Access *access) {
  LoopSet loops = 0;
  for (int i = 0; i < access->rank; i++) loops |= access->index[i]->loops;
  return loops;
}

static bool isSupportedType(MlirType type) {
  DType dtype;
  return dtypeOf(elementOf(type), &dtype) && !mlirTypeIsAVector(type);
}

static bool readOperands(Analysis *a, Structured *s, MlirAttribute maps) {
  Expr loops[MAX_NEST_LOOPS];
  LoopSet all = 0;
  for (int loop = 0; loop < s->loopCount; loop++)
    all |= (loops[loop] = exprLoop(loop, s->extents[loop]))->loops;
  s->operands = NEW(a->pool->arena, Access, operandCount(s->op));
  for (int i = 0; i < operandCount(s->op); i++) {
    MlirAffineMap map = mlirAffineMapAttrGetValue(elementAt(maps, i));
    Access *access = &s->operands[i];
    *access = (Access){.tensor = operandAt(s->op, i), .rank = (int)mlirAffineMapGetNumResults(map)};
    if (!isSupportedType(typeOf(access->tensor)))
      return refuse(s, "an operand has an unsupported element type");
    for (int dim = 0; dim < access->rank; dim++)
      access->index[dim] = readAffineExpr(a->pool, mlirAffineMapGetResult(map, dim), loops, NULL);
    if (i < s->inputCount) continue;
    const Shape *shape = shapeOf(a, access->tensor);
    LoopSet written = 0;
    for (int dim = 0; dim < access->rank; dim++) {
      Expr position = access->index[dim];
      bool whole = position->kind == EXPR_LOOP ? !(written & position->loops)
                                               : exprIs(position, 0) && exprIs(shape->sizes[dim], 1);
      s->isPartial = !whole;
      if (!whole) return refuse(s, "it does not write each element of a result exactly once");
      written |= position->loops;
    }
    if (i > s->inputCount && s->reduced != (all & ~written))
      return refuse(s, "its results have different loops");
    s->reduced = all & ~written;
  }
  return true;
}

static LoopSet variesWith(const Reader *reader, MlirValue value) {
  return (uintptr_t)tableGet(&reader->varies, value.ptr) >> 1;
}

static void setVaries(Reader *reader, MlirValue value, LoopSet loops) {
  tableSet(&reader->varies, value.ptr, (const void *)(uintptr_t)(loops << 1 | 1));
}

static Expr markOpaque(Expr atom, void *reader) {
  if (atom->kind != EXPR_OPAQUE) return NULL;
  return exprOpaque(atom->pool, atom->source, variesWith(reader, (MlirValue){atom->source}));
}

static void readExtract(Reader *reader, MlirOperation op, bool guarded) {
  Access access = {operandAt(op, 0), operandCount(op) - 1, {0}, guarded};
  if (!shapeOf(reader->analysis, access.tensor) || isWithin(scopeOf(access.tensor), reader->s->op)) {
    refuse(reader->s, "its body reads a tensor of unknown sizes");
    return;
  }
  for (int i = 0; i < access.rank; i++)
    access.index[i] = exprRewrite(indexOf(reader->analysis, operandAt(op, i + 1)), markOpaque, reader);
  PUSH(reader->analysis->pool->arena, reader->s->reads, access);
}

/// Whether the op's result is known as an expression, so that the op itself is never emitted.
static bool isIndexArithmetic(Analysis *a, MlirOperation op) {
  Expr value;
  bool isEquality;
  if (resultCount(op) != 1) return false;
  MlirValue result = resultAt(op, 0);
  if (mlirTypeIsAIndex(typeOf(result))) return indexOf(a, result)->source != result.ptr;
  return readComparison(a, result, &value, &isEquality);
}

/// Whether the op joins one more comparison of indices to a guard's condition.
static bool combinesConditions(Analysis *a, MlirOperation op) {
  return opIs(op, "arith.andi") && opIs(definerOf(operandAt(op, 1)), "arith.cmpi") &&
         isIndexArithmetic(a, definerOf(operandAt(op, 1)));
}

static void readCaptured(Reader *reader, MlirValue value);

static LoopSet readBodyOp(Reader *reader, MlirOperation op, bool guarded) {
  Structured *s = reader->s;
  const ScalarOp *scalar = findScalarOp(opName(op));
  bool isIndex = isIndexArithmetic(reader->analysis, op);
  LoopSet loops = opIs(op, "linalg.index") ? indexOf(reader->analysis, resultAt(op, 0))->loops : 0;
  for (int i = 0; i < operandCount(op); i++) {
    readCaptured(reader, operandAt(op, i));
    loops |= variesWith(reader, operandAt(op, i));
  }
  s->hasAssertions |= opIs(op, "cf.assert");
  if (opIs(op, "scf.if")) {
    for (int region = 0; region < 2 && blockOf(op, region).ptr; region++)
      EACH_OP(inner, blockOf(op, region)) loops |= readBodyOp(reader, inner, true);
  } else if (opIs(op, "tensor.extract")) {
    readExtract(reader, op, guarded);
  } else if (scalar && !isIndex) {
    if (!combinesConditions(reader->analysis, op)) s->cost += scalar->cost;
  } else if (!isIndex && !opIs(op, "cf.assert") && !opIs(op, "linalg.yield") && !opIs(op, "scf.yield")) {
    refuse(s, arenaFormat(reader->varies.arena, "its body has '%s'", opName(op)));
  }
  for (int i = 0; i < resultCount(op); i++) {
    if (!isSupportedType(typeOf(resultAt(op, i))) || isTensor(resultAt(op, i)))
      refuse(s, "its body computes with an unsupported type");
    setVaries(reader, resultAt(op, i), loops);
  }
  return loops;
}

/// A scalar that is computed outside the op counts as part of its body, unless it is a size.
static void readCaptured(Reader *reader, MlirValue value) {
  MlirOperation op = definerOf(value);
  if (!op.ptr || isTensor(value) || tableGet(&reader->varies, value.ptr) || sizeOf(reader->analysis, value))
    return;
  setVaries(reader, value, 0);
  readBodyOp(reader, op, false);
}

static void readBody(Analysis *a, Structured *s) {
  Reader reader = {a, s, {.arena = a->pool->arena}};
  MlirBlock body = blockOf(s->op, 0);
  for (int i = 0; i < argumentCount(body); i++) {
    const Access *access = &s->operands[i];
    setVaries(&reader, argumentAt(body, i), loopsOfAccess(access));
    if (!isUsed(argumentAt(body, i))) continue;
    if (isTensor(access->tensor)) PUSH(a->pool->arena, s->reads, *access);
    else readCaptured(&reader, access->tensor);
  }
  EACH_OP(op, body) readBodyOp(&reader, op, false);
  s->valueCount = (int)reader.varies.count;
  if (s->valueCount > MAX_BODY_VALUES) refuse(s, "its body has more than 4096 values");
}

static bool hasOneUse(MlirValue value) {
  return isUsed(value) && !mlirOpOperandGetNextUse(mlirValueGetFirstUse(value)).ptr;
}

MlirOperation combinerOf(const Structured *s, int result, MlirValue *element) {
  MlirBlock body = blockOf(s->op, 0);
  if (argumentCount(body) != operandCount(s->op)) return (MlirOperation){0};
  MlirValue accumulator = argumentAt(body, s->inputCount + result);
  MlirValue combined = operandAt(mlirBlockGetTerminator(body), result);
  MlirOperation op = definerOf(combined);
  if (!op.ptr || !isCombiner(opName(op)) || !hasOneUse(accumulator) || !hasOneUse(combined))
    return (MlirOperation){0};
  for (int side = 0; side < 2; side++) {
    *element = operandAt(op, 1 - side);
    if (operandAt(op, side).ptr == accumulator.ptr) return op;
  }
  return (MlirOperation){0};
}

MlirAffineMap indexingMapOf(MlirOperation op, int operand) {
  return mlirAffineMapAttrGetValue(elementAt(mlirLinalgGetIndexingMapsAttribute(op), operand));
}

const Structured *structuredOf(Analysis *a, MlirOperation op) {
  Structured *s = tableGet(&a->structured, op.ptr);
  if (s || !opInDialect(op, "linalg") || regionCount(op) != 1) return s;
  MlirAttribute maps = mlirLinalgGetIndexingMapsAttribute(op);
  if (!maps.ptr) return NULL;
  s = NEW(a->pool->arena, Structured, 1);
  *s = (Structured){.op = op, .pool = a->pool, .inputCount = operandCount(op) - resultCount(op)};
  tableSet(&a->structured, op.ptr, s);
  if (!resultCount(op)) refuse(s, "it works on buffers");
  if (s->unsupported || !readExtents(a, s, maps) || !readOperands(a, s, maps)) return s;
  readBody(a, s);
  MlirValue element;
  for (int i = 0; s->reduced && i < resultCount(op); i++)
    s->lacksCombiner |= !s->unsupported && !combinerOf(s, i, &element).ptr;
  if (s->lacksCombiner) refuse(s, "it does not reduce with one associative op for each result");
  return s;
}

bool isCopy(const Structured *s) { return !s->reduced && s->cost == 0 && s->reads.count == 1; }

static bool reusesStreams(const Structured *s) {
  LoopSet reusable = 0, seen = 0;
  for (int loop = 0; loop < s->loopCount; loop++)
    if (!(s->reduced & loopBit(loop)) && exprEstimate(s->extents[loop]) >= CONTRACTION_REUSE)
      reusable |= loopBit(loop);
  int streams = 0;
  EACH(read, s->reads) {
    LoopSet loops = loopsOfAccess(read);
    if (!(loops & s->reduced)) continue;
    streams++;
    seen |= reusable & ~loops;
  }
  return streams >= 2 && seen;
}

bool isShortReduction(const Structured *s) {
  int64_t total = 1;
  EACH_LOOP(loop, s->reduced) {
    if (!exprIsConstant(s->extents[loop]) || s->extents[loop]->value > SHORT_EXTENT) return false;
    total *= s->extents[loop]->value;
  }
  // A convolution's window is short too, but its tiles share loads.
  return total <= SHORT_EXTENT || (total <= SHORT_TOTAL && !(s->cost <= PRODUCT_COST && reusesStreams(s)));
}

bool isContraction(const Structured *s) { return !isShortReduction(s) && reusesStreams(s); }

void loopsAtResult(const Structured *s, int result, const Expr *index, Expr *byLoop) {
  const Access *written = &s->operands[s->inputCount + result];
  for (int dim = 0; dim < written->rank; dim++)
    if (written->index[dim]->kind == EXPR_LOOP) byLoop[written->index[dim]->value] = index[dim];
}

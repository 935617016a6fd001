// Lowerings of scalar arithmetic and of run-time checks. A scalar that is not known before the graph runs is
// a tensor of rank 0, so it fuses like any other.
#include "dialect/scalars.h"
#include "pipeline/lower/structure.h"

static Nest beginScalar(Lowering *l) { return beginNest(l->function, (Shape){0}); }

static Scalar readOnly(Lowering *l, Nest *nest, MlirValue original, DType as) {
  Expr zeros[MAX_RANK];
  for (int i = 0; i < MAX_RANK; i++) zeros[i] = exprConstant(l->pool, 0);
  return readAt(nest, loweredValue(l, original), zeros, as);
}

static void finishCheck(Nest *nest, Scalar holds, FuseStatusCode code, const char *message) {
  buildAssert(&nest->b, holds.value, code, message);
  setAttribute(definerOf(finishMap(nest, holds.value)), CHECK_ATTRIBUTE, mlirUnitAttrGet(nest->b.context));
}

void requireSize(Lowering *l, const Requirement *requirement) {
  if (l->function->b.block.ptr == blockOf(l->function->op, 0).ptr) {
    assertSize(l->function, requirement->value, requirement->isEquality, requirement->code,
               requirement->message);
    return;
  }
  Nest nest = beginScalar(l);
  Scalar value = readIndex(&nest, requirement->value, FUSE_I64), zero = scalarInteger(&nest.b, FUSE_I64, 0);
  finishCheck(&nest, (requirement->isEquality ? scalarEqual : scalarAtLeast)(&nest.b, value, zero),
              requirement->code, requirement->message);
}

static Scalar computeScalar(Lowering *l, Nest *nest, MlirOperation op, DType dtype) {
  if (opIs(op, "fuse.item")) return readOnly(l, nest, operandAt(op, 0), dtype);
  ArithKind kind = arithKind(stringOf(attributeOf(op, "kind")));
  MlirValue first = operandAt(op, 0), second = operandAt(op, operandCount(op) - 1);
  Scalar x = readOnly(l, nest, first, loweredValue(l, first)->dtype);
  Scalar y = readOnly(l, nest, second, loweredValue(l, second)->dtype);
  return scalarCast(&nest->b, computeArith(&nest->b, kind, x, y), dtype);
}

/// The value of a size or of an integer constant that is safe to subtract from one; else null.
static Expr knownInteger(Lowering *l, MlirValue original) {
  const Tensor *scalar = loweredValue(l, original);
  Expr known = scalar->constant.ptr && scalar->dtype == FUSE_I64
                   ? exprConstant(l->pool, integerOf(scalar->constant))
                   : scalar->size;
  return known && exprIsConstant(known) && (known->value > INT64_MAX / 4 || known->value < INT64_MIN / 4)
             ? NULL
             : known;
}

/// Reads a comparison of sizes, which needs no kernel.
static bool readFact(Lowering *l, MlirOperation comparison, Requirement *fact) {
  ArithKind kind =
      opIs(comparison, "fuse.arith") ? arithKind(stringOf(attributeOf(comparison, "kind"))) : ARITH_NE;
  if (kind < ARITH_EQ || kind > ARITH_GE || kind == ARITH_NE) return false;
  Expr x = knownInteger(l, operandAt(comparison, 0)), y = knownInteger(l, operandAt(comparison, 1));
  if (!x || !y) return false;
  fact->isEquality = kind == ARITH_EQ;
  fact->value = kind == ARITH_LT || kind == ARITH_LE ? exprSubtract(y, x) : exprSubtract(x, y);
  if (kind == ARITH_LT || kind == ARITH_GT) fact->value = exprOffset(fact->value, -1);
  return true;
}

static void lowerAssert(Lowering *l, MlirOperation op) {
  Requirement fact = {.code = FUSE_ERROR_ASSERTION, .message = stringOf(attributeOf(op, "message"))};
  if (readFact(l, definerOf(operandAt(op, 0)), &fact)) {
    requireSize(l, &fact);
    return;
  }
  Nest nest = beginScalar(l);
  finishCheck(&nest, readOnly(l, &nest, operandAt(op, 0), FUSE_BOOL), fact.code, fact.message);
}

static void lowerConstrain(Lowering *l, MlirOperation op) {
  MlirAttribute least = attributeOf(op, "min"), most = attributeOf(op, "max");
  int64_t low = least.ptr ? integerOf(least) : INT64_MIN, high = most.ptr ? integerOf(most) : INT64_MAX;
  Text message = {.arena = l->pool->arena};
  textFormat(&message, "fuse.constrain: the value must be");
  if (least.ptr) textFormat(&message, " at least %lld%s", (long long)low, most.ptr ? " and" : "");
  if (most.ptr) textFormat(&message, " at most %lld", (long long)high);
  Expr size = knownInteger(l, operandAt(op, 0));
  if (size && low < INT64_MAX / 4 && high > INT64_MIN / 4) {
    Requirement fact = {.code = FUSE_ERROR_ASSERTION, .message = textString(&message)};
    if (low > INT64_MIN / 4 && !exprNeverNegative(fact.value = exprOffset(size, -low))) requireSize(l, &fact);
    if (high < INT64_MAX / 4 && !exprNeverNegative(fact.value = exprOffset(exprScale(size, -1), high)))
      requireSize(l, &fact);
    return;
  }
  Nest nest = beginScalar(l);
  Scalar value = readOnly(l, &nest, operandAt(op, 0), FUSE_I64);
  Scalar above = scalarAtLeast(&nest.b, value, scalarInteger(&nest.b, FUSE_I64, low));
  Scalar below = scalarAtMost(&nest.b, value, scalarInteger(&nest.b, FUSE_I64, high));
  finishCheck(&nest, scalarAnd(&nest.b, above, below), FUSE_ERROR_ASSERTION, textString(&message));
}

void lowerScalarNode(Lowering *l, MlirOperation op) {
  if (isGuard(op)) {
    (opIs(op, "fuse.assert") ? lowerAssert : lowerConstrain)(l, op);
    return;
  }
  Tensor *result = bindLowered(l, resultAt(op, 0), (MlirValue){0});
  if (result->size) return;
  Nest nest = beginScalar(l);
  result->value = finishMap(&nest, computeScalar(l, &nest, op, result->dtype).value);
}

MlirValue lowerCondition(Lowering *l, MlirValue condition) {
  Nest nest = beginScalar(l);
  MlirValue box = finishMap(&nest, readOnly(l, &nest, condition, FUSE_BOOL).value);
  return buildValue(&l->function->b, "tensor.extract", elementOf(typeOf(box)), VALUES(box));
}

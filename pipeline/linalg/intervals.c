#include "pipeline/linalg/intervals.h"

#include <math.h>
#include <string.h>

/// Bounds beyond this may have been rounded.
static const double EXACT = 0x1p52;
static const Interval ANY = {-INFINITY, INFINITY};
enum { MOST_DEPTH = 200 };

Interval intervalOfType(MlirType type) {
  double half = ldexp(1, typeBits(type) - 1);
  return mlirTypeIsAInteger(type) || mlirTypeIsAIndex(type) ? (Interval){-half, half - 1} : ANY;
}

Interval intervalOfDType(DType dtype) {
  double count = ldexp(1, 8 * dtypeBytes(dtype)), low = dtype == FUSE_U8 ? 0 : -count / 2;
  return (Interval){low, low + count - 1};
}

/// All values of the type, unless it holds each of `x` exactly.
static Interval fitted(Interval x, MlirType type) {
  double most = !mlirTypeIsAFloat(type) || mlirTypeIsAF64(type) ? EXACT
                : mlirTypeIsAF32(type)                          ? 0x1p24
                : typeBytes(type) == 2                          ? 0x1p8
                                                                : 0;
  return isWithinInterval(x, (Interval){-most, most}) && isWithinInterval(x, intervalOfType(type))
             ? x
             : intervalOfType(type);
}

Interval intervalOfConstant(MlirAttribute constant) {
  double value = mlirAttributeIsABool(constant)      ? -(double)integerOf(constant)
                 : mlirAttributeIsAInteger(constant) ? (double)integerOf(constant)
                 : mlirAttributeIsAFloat(constant)   ? mlirFloatAttrGetValueDouble(constant)
                                                     : NAN;
  return value == floor(value) ? fitted((Interval){value, value}, mlirAttributeGetType(constant)) : ANY;
}

static Interval asUnsigned(Interval x, MlirType type) {
  double all = ldexp(1, typeBits(type));
  return x.low >= 0 ? x : x.high < 0 ? (Interval){x.low + all, x.high + all} : (Interval){0, all - 1};
}

static Interval hull(Interval x, Interval y) { return (Interval){fmin(x.low, y.low), fmax(x.high, y.high)}; }
static bool isPoint(Interval x) { return x.low == x.high; }

static Interval product(Interval x, Interval y) {
  if (isinf(x.high) || isinf(y.high)) return ANY;
  double a = x.low * y.low, b = x.low * y.high, c = x.high * y.low, d = x.high * y.high;
  return (Interval){fmin(fmin(a, b), fmin(c, d)), fmax(fmax(a, b), fmax(c, d))};
}

static Interval floored(Interval x) { return (Interval){floor(x.low), floor(x.high)}; }

static Interval compare(IntPredicate predicate, Interval x, Interval y, MlirType type) {
  if (predicate >= INT_ULT) {
    x = asUnsigned(x, type), y = asUnsigned(y, type);
    predicate -= INT_ULT - INT_SLT;
  }
  // Two bounds that were rounded may look equal.
  double gap = fabs(x.high) > EXACT && fabs(y.low) > EXACT ? -1 : y.low - x.high;
  double back = fabs(y.high) > EXACT && fabs(x.low) > EXACT ? -1 : x.low - y.high;
  bool same = gap == 0 && back == 0, apart = gap > 0 || back > 0;
  const bool outcomes[][2] = {[INT_EQ] = {same, apart},         [INT_NE] = {apart, same},
                              [INT_SLT] = {gap > 0, back >= 0}, [INT_SLE] = {gap >= 0, back > 0},
                              [INT_SGT] = {back > 0, gap >= 0}, [INT_SGE] = {back >= 0, gap > 0}};
  return (Interval){outcomes[predicate][1] ? 0 : -1, outcomes[predicate][0] ? -1 : 0};
}

static Interval bitwise(const char *op, Interval x, Interval y) {
  if (isPoint(x) && isPoint(y)) {
    int64_t a = (int64_t)x.low, b = (int64_t)y.low;
    double value = (double)(*op == 'a' ? a & b : *op == 'o' ? a | b : a ^ b);
    return (Interval){value, value};
  }
  if (*op == 'a' && (x.low >= 0 || y.low >= 0))
    return (Interval){0, fmin(x.low < 0 ? INFINITY : x.high, y.low < 0 ? INFINITY : y.high)};
  return x.low < 0 || y.low < 0 ? ANY : (Interval){0, ldexp(1, ilogb(fmax(fmax(x.high, y.high), 1)) + 1) - 1};
}

static bool isAmong(const char *op, const char *names) {
  const char *found = strstr(names, op);
  while (found && (found[-1] != ' ' || found[strlen(op)] != ' ')) found = strstr(found + 1, op);
  return found;
}

static Interval unbounded(const char *op, int predicate, MlirType from, const Interval *operands) {
  Interval x = operands[0], y = operands[1];
  if (isAmong(op, " extui index_castui uitofp shrui divui remui minui maxui ")) x = asUnsigned(x, from);
  if (isAmong(op, " minui maxui ")) y = asUnsigned(y, from);
  if (isAmong(op, " extsi extui trunci index_cast index_castui sitofp uitofp fptosi extf truncf ")) return x;
  if (isAmong(op, " addi addf ")) return (Interval){x.low + y.low, x.high + y.high};
  if (isAmong(op, " subi subf ")) return (Interval){x.low - y.high, x.high - y.low};
  if (isAmong(op, " muli mulf ")) return product(x, y);
  if (isAmong(op, " andi ori xori ")) return bitwise(op, x, y);
  if (isAmong(op, " minsi minui ")) return (Interval){fmin(x.low, y.low), fmin(x.high, y.high)};
  if (isAmong(op, " maxsi maxui ")) return (Interval){fmax(x.low, y.low), fmax(x.high, y.high)};
  if (isAmong(op, " cmpi ")) return compare((IntPredicate)predicate, x, y, from);
  if (isAmong(op, " select ")) return x.high < 0 ? y : x.low == 0 ? operands[2] : hull(y, operands[2]);
  if (!isWithinInterval(x, (Interval){-EXACT, EXACT}) || y.low < 0) return ANY;
  if (y.high < typeBits(from) && isAmong(op, " shli "))
    return product(x, (Interval){exp2(y.low), exp2(y.high)});
  if (y.high < typeBits(from) && isAmong(op, " shrui shrsi "))
    return floored(product(x, (Interval){exp2(-y.high), exp2(-y.low)}));
  if (x.low < 0 || y.low < 1) return ANY;
  if (isAmong(op, " divui divsi floordivsi ")) return floored((Interval){x.low / y.high, x.high / y.low});
  if (!isAmong(op, " remui remsi ")) return ANY;
  return isPoint(x) && isPoint(y) ? (Interval){fmod(x.low, y.low), fmod(x.low, y.low)}
                                  : (Interval){0, fmin(x.high, y.high - 1)};
}

Interval applyInterval(const char *name, int predicate, MlirType from, MlirType to,
                       const Interval *operands) {
  static const char ARITH[] = "arith.";
  bool isArith = strncmp(name, ARITH, strlen(ARITH)) == 0;
  if (isinf(operands[0].high)) return intervalOfType(to);
  Interval x = isArith ? unbounded(name + strlen(ARITH), predicate, from, operands) : ANY;
  // These cannot overflow, so one bound holds however far the other is.
  return isArith && isAmong(name + strlen(ARITH), " minsi maxsi ") ? x : fitted(x, to);
}

static Interval find(Analysis *a, Table *known, MlirValue value, int depth);

static Interval ofElements(Analysis *a, Table *known, MlirValue tensor, int depth) {
  if (!isTensor(tensor)) return find(a, known, tensor, depth);
  const Structured *s = definerOf(tensor).ptr ? structuredOf(a, definerOf(tensor)) : NULL;
  if (!s || s->unsupported || s->reduced) return intervalOfType(elementOf(typeOf(tensor)));
  return find(a, known, operandAt(terminatorOf(s->op, 0), (int)mlirOpResultGetResultNumber(tensor)), depth);
}

static Interval derive(Analysis *a, Table *known, MlirValue value, int depth) {
  MlirOperation op = definerOf(value);
  Interval x[3] = {ANY, ANY, ANY}, all = intervalOfType(typeOf(value));
  if (constantOf(value).ptr) return intervalOfConstant(constantOf(value));
  if (!op.ptr) {
    const Structured *s = structuredOf(a, scopeOf(value));
    int position = (int)mlirBlockArgumentGetArgNumber(value);
    return s && !s->unsupported && position < s->inputCount
               ? ofElements(a, known, s->operands[position].tensor, depth)
               : all;
  }
  if (opIs(op, "tensor.extract")) return ofElements(a, known, operandAt(op, 0), depth);
  if (opIs(op, "scf.if")) {
    for (int side = 0; side < 2; side++)
      x[side] =
          find(a, known, operandAt(terminatorOf(op, side), (int)mlirOpResultGetResultNumber(value)), depth);
    return hull(x[0], x[1]);
  }
  Expr index = mlirTypeIsAIndex(typeOf(value)) ? indexOf(a, value) : NULL;
  if (index && !index->hasOpaque)
    return fitted((Interval){(double)index->low, (double)index->high}, typeOf(value));
  if (!opInDialect(op, "arith") || resultCount(op) != 1 || operandCount(op) > LENGTH(x)) return all;
  for (int i = 0; i < operandCount(op); i++) x[i] = find(a, known, operandAt(op, i), depth);
  return applyInterval(opName(op), (int)integerOf(attributeOf(op, "predicate")), typeOf(operandAt(op, 0)),
                       typeOf(value), x);
}

static Interval find(Analysis *a, Table *known, MlirValue value, int depth) {
  const Interval *earlier = tableGet(known, value.ptr);
  if (earlier) return *earlier;
  Interval found = depth < MOST_DEPTH ? derive(a, known, value, depth + 1) : intervalOfType(typeOf(value));
  tableSet(known, value.ptr, COPY(known->arena, &found, 1));
  return found;
}

Interval intervalOf(Analysis *a, Table *known, MlirValue value) { return find(a, known, value, 0); }

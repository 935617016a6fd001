// Emits the ops of terms. Nothing here can trap or give poison, whatever a lane past the end holds.
#include "pipeline/emit/emit.h"
#include "pipeline/linalg/scalar_ops.h"

#include <string.h>

MlirValue multiplyAdd(Builder *b, MlirValue x, MlirValue y, MlirValue z) {
  return buildValue(b, "llvm.intr.fmuladd", typeOf(x), VALUES(x, y, z));
}

/// Replaces a divisor of 0, or of -1 under the least integer, by 1.
static MlirValue safeDivisor(Builder *b, Term term, MlirValue dividend, MlirValue divisor) {
  Term given = term->operands[1];
  if (given->kind == TERM_CONSTANT && integerOf(given->constant) != 0 && integerOf(given->constant) != -1)
    return divisor;
  MlirType type = typeOf(divisor);
  MlirValue traps = compareIntegers(b, INT_EQ, divisor, buildInteger(b, type, 0));
  if (strstr(term->name, "si")) {
    int64_t least = (int64_t)(UINT64_C(1) << (mlirIntegerTypeGetWidth(term->type) - 1));
    MlirValue isLeast = compareIntegers(b, INT_EQ, dividend, buildInteger(b, type, least));
    MlirValue negates = compareIntegers(b, INT_EQ, divisor, buildInteger(b, type, -1));
    traps = buildBinary(b, "arith.ori", traps, buildBinary(b, "arith.andi", isLeast, negates));
  }
  return buildSelect(b, traps, buildInteger(b, type, 1), divisor);
}

/// No CPU divides integer vectors, but f64 holds the exact quotient of any two of 32 bits.
static MlirValue truncatedQuotient(Builder *b, Term term, MlirValue dividend, MlirValue divisor) {
  MlirType type = typeOf(dividend), real = shapedLike(type, mlirF64TypeGet(b->context));
  bool isSigned = strstr(term->name, "si");
  if (!mlirTypeIsAVector(type) || typeBytes(type) > 4 || term->operands[1]->kind == TERM_CONSTANT)
    return buildBinary(b, isSigned ? "arith.divsi" : "arith.divui", dividend, divisor);
  MlirValue top = buildValue(b, isSigned ? "arith.sitofp" : "arith.uitofp", real, VALUES(dividend));
  MlirValue bottom = buildValue(b, isSigned ? "arith.sitofp" : "arith.uitofp", real, VALUES(divisor));
  return buildValue(b, isSigned ? "arith.fptosi" : "arith.fptoui", type,
                    VALUES(buildBinary(b, "arith.divf", top, bottom)));
}

static MlirValue divideIntegers(Builder *b, Term term, const MlirValue *x) {
  MlirValue divisor = safeDivisor(b, term, x[0], x[1]), quotient = truncatedQuotient(b, term, x[0], divisor);
  if (termIs(term, "arith.divsi") || termIs(term, "arith.divui")) return quotient;
  MlirValue rest = buildBinary(b, "arith.subi", x[0], buildBinary(b, "arith.muli", quotient, divisor));
  if (strstr(term->name, "rem")) return rest;
  // A floor or a ceiling moves the quotient by one, where that is inexact and lies on the wrong side.
  bool isFloor = termIs(term, "arith.floordivsi");
  MlirValue zero = buildZero(b, typeOf(rest)), moves = compareIntegers(b, INT_NE, rest, zero);
  if (!termIs(term, "arith.ceildivui"))
    moves = buildBinary(
        b, "arith.andi", moves,
        compareIntegers(b, isFloor ? INT_SLT : INT_SGE, buildBinary(b, "arith.xori", rest, divisor), zero));
  return buildSelect(b, moves,
                     buildBinary(b, "arith.addi", quotient, buildInteger(b, typeOf(rest), isFloor ? -1 : 1)),
                     quotient);
}

MlirValue emitOp(Emitter *e, Builder *b, Term term, const MlirValue *operands) {
  if (findScalarOp(term->name)->function) return emitFunction(e, b, term, operands);
  if (termIs(term, "arith.remf") && e->machine->hasFma && mlirTypeIsAVector(typeOf(operands[0])))
    return emitRemainder(e, b, term, operands);
  if (termIs(term, DOT_PRODUCT))
    return addDot(e, b, term, operands[0], operands[1],
                  term->count > 2 ? operands[2] : buildZero(b, shapedLike(typeOf(operands[0]), term->type)));
  if (termIs(term, JOIN_HALVES)) return joinHalves(b, operands[0], operands[1]);
  if (termIs(term, WIDEN_PAIR)) return widenPair(b, operands[0], term->detail);
  if (termIs(term, ZIP_LANES)) return zipLanes(e, b, operands[0], operands[1], term->detail);
  if (termIs(term, MULTIPLY_ADD)) return multiplyAdd(b, operands[0], operands[1], operands[2]);
  if (termIs(term, LANE_OF)) return laneOf(b, operands[0], term->detail);
  if (termIs(term, "arith.cmpi"))
    return compareIntegers(b, (IntPredicate)term->detail, operands[0], operands[1]);
  if (termIs(term, "arith.cmpf"))
    return compareFloats(b, (FloatPredicate)term->detail, operands[0], operands[1]);
  if (mlirTypeIsAInteger(term->type) && (strstr(term->name, "div") || strstr(term->name, "rem")))
    return divideIntegers(b, term, operands);
  MlirValue value =
      buildValue(b, term->name, shapedLike(typeOf(operands[0]), term->type), (Values){term->count, operands});
  bool mayBePoison = strstr(term->name, "fpto") ||
                     (strstr(term->name, "arith.sh") && term->operands[1]->kind != TERM_CONSTANT);
  return mayBePoison ? buildUnary(b, "llvm.freeze", value) : value;
}

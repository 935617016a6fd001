#include "pipeline/emit/x86.h"

enum { CURRENT_ROUNDING = 4 };

bool isForAvx512(const Emitter *e, MlirValue x) {
  return e->machine->target.vectorBits == 512 && mlirTypeIsAVector(typeOf(x));
}

/// An AVX-512 intrinsic that ends in a value for masked lanes, a mask and a rounding mode.
static MlirValue callUnmasked(Emitter *e, Builder *b, const char *name, Values operands) {
  return callByRegister(e, b, name, e->lanes, operands,
                        VALUES(buildReal(b, vectorType(e->lanes, mlirF32TypeGet(b->context)), 0),
                               buildInteger(b, integerType(b, 16), -1),
                               buildInteger(b, integerType(b, 32), CURRENT_ROUNDING)));
}

MlirValue scaleByPowerOfTwo(Emitter *e, Builder *b, MlirValue x, MlirValue n) {
  return callUnmasked(e, b, "llvm.x86.avx512.mask.scalef.ps.512", VALUES(x, n));
}

MlirValue splitFloat(Emitter *e, Builder *b, MlirValue x, MlirValue *power) {
  enum { FROM_THREE_QUARTERS = 3, POSITIVE_OR_NAN = 3 << 2 };
  static const char EXPONENT[] = "llvm.x86.avx512.mask.getexp.ps.512";
  MlirType number = integerType(b, 32);
  MlirValue mantissa = callByRegister(
      e, b, "llvm.x86.avx512.mask.getmant.ps.512", e->lanes, VALUES(x),
      VALUES(buildInteger(b, number, FROM_THREE_QUARTERS | POSITIVE_OR_NAN),
             buildReal(b, vectorType(e->lanes, mlirF32TypeGet(b->context)), 0),
             buildInteger(b, integerType(b, 16), -1), buildInteger(b, number, CURRENT_ROUNDING)));
  MlirValue own = callUnmasked(e, b, EXPONENT, VALUES(mantissa));
  *power = buildBinary(b, "arith.subf", callUnmasked(e, b, EXPONENT, VALUES(x)), own);
  return mantissa;
}

MlirValue permuteRegisterPairs(Emitter *e, Builder *b, MlirValue low, MlirValue high, MlirValue lanes) {
  return callByRegister(e, b, "llvm.x86.avx512.vpermi2var.ps.512", e->lanes, VALUES(low, lanes, high),
                        (Values){0});
}

bool canPermute(const Emitter *e) { return e->lanes >= 8 && hasFeature(&e->machine->target, "avx2"); }

MlirValue permuteRegisters(Emitter *e, Builder *b, MlirValue table, MlirValue lanes) {
  return callByRegister(e, b, e->lanes == 16 ? "llvm.x86.avx512.permvar.sf.512" : "llvm.x86.avx2.permps",
                        e->lanes, VALUES(table, lanes), (Values){0});
}

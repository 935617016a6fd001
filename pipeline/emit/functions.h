// What the inlined elementary functions share. All are of f32, as scalars or vectors.
//
// The polynomials are minimax fits for relative error. docs/numerics.md has the measured bounds.
#pragma once

#include "pipeline/emit/x86.h"
#include "pipeline/linalg/scalar_ops.h"

/// Coefficients from the constant term up.
typedef struct {
  int count;
  double coefficients[12];
} Polynomial;

/// Adding this leaves a small float's nearest integer in the low bits.
static const double ROUNDER = 0x1.8p23;

static inline MlirValue real(Builder *b, MlirValue like, double value) {
  return buildReal(b, typeOf(like), value);
}
static inline MlirValue bitsOfFloat(Builder *b, MlirValue x) {
  return buildValue(b, "arith.bitcast", shapedLike(typeOf(x), integerType(b, 32)), VALUES(x));
}

// In functions.c.

MlirValue evaluatePolynomial(Builder *b, const Polynomial *polynomial, MlirValue x);
/// Both keep NaN.
MlirValue atMost(Builder *b, MlirValue x, double limit);
MlirValue atLeast(Builder *b, MlirValue x, double limit);
/// Takes the library's value for the term in the lanes that are `rare`, without a call if there are none.
MlirValue unlessRare(Emitter *e, Builder *b, Term term, const MlirValue *operands, MlirValue rare,
                     MlirValue usual);

// In exponentials.c.

MlirValue emitExp(Emitter *e, Builder *b, MlirValue x);
/// Of any kind but EXP_EXACT.
MlirValue emitNormalExp(Builder *b, MlirValue x, ExpKind kind);
MlirValue emitExp2(Emitter *e, Builder *b, MlirValue x);
MlirValue emitExpm1(Emitter *e, Builder *b, MlirValue x);
MlirValue emitLog(Emitter *e, Builder *b, MlirValue x);
MlirValue emitLog2(Emitter *e, Builder *b, MlirValue x);
MlirValue emitLog1p(Emitter *e, Builder *b, MlirValue x);
/// Of vectors.
MlirValue emitPow(Emitter *e, Builder *b, Term term, const MlirValue *operands);

// In erf_tanh.c.

MlirValue emitErf(Emitter *e, Builder *b, MlirValue x);
MlirValue emitTanh(Emitter *e, Builder *b, MlirValue x);

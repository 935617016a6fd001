// erf and tanh: odd functions that reach 1.
//
// AVX-512 looks up a polynomial for each lane's interval in registers. Other targets divide two polynomials.
#include "pipeline/emit/functions.h"

#include <math.h>

/// f(x) = x * top(x*x) / bottom(x*x) up to `saturation`. Beyond it the polynomials stay as they are, so that
/// the quotient passes 1 at once and is clamped.
typedef struct {
  Polynomial top, bottom;
  double saturation;
} OddRational;

static const OddRational ERF = {
    {7,
     {1.12837911, 0.200365052, 0.0506312028, 0.00371917943, 0.000142171368, -1.95659118e-06, 1.98695247e-08}},
    {5, {1, 0.510900557, 0.115179949, 0.0143900216, 0.000959967787}},
    3.92};
static const OddRational TANH = {{5, {1, 0.133797184, 0.00349403592, 2.05835022e-05, 1.33190969e-08}},
                                 {5, {1, 0.467130333, 0.0258710776, 0.000328309485, 7.76203024e-07}},
                                 9.01};

enum { PIECE_TERMS = 6, REGISTER_PIECES = 16, MAX_PIECES = 2 * REGISTER_PIECES };

/// Piece `k` is a polynomial around `k * length`, and the last is 1.
typedef struct {
  double (*function)(double);
  int count;
  double length;
} Pieces;

static const Pieces ERF_PIECES = {erf, REGISTER_PIECES, 17.0 / 64},
                    TANH_PIECES = {tanh, MAX_PIECES, 75.0 / 256};

static MlirValue byQuotient(Builder *b, const OddRational *function, MlirValue x) {
  MlirValue square =
      atMost(b, buildBinary(b, "arith.mulf", x, x), function->saturation * function->saturation);
  MlirValue top = buildBinary(b, "arith.mulf", x, evaluatePolynomial(b, &function->top, square));
  MlirValue value = buildBinary(b, "arith.divf", top, evaluatePolynomial(b, &function->bottom, square));
  return atMost(b, atLeast(b, value, -1), 1);
}

/// Interpolates at Chebyshev's nodes, which is within a bit of the best fit.
static void fitPiece(const Pieces *pieces, int piece, double *terms) {
  double nodes[PIECE_TERMS];
  for (int i = 0; i < PIECE_TERMS; i++) {
    nodes[i] = pieces->length / 2 * cos(M_PI * (i + 0.5) / PIECE_TERMS);
    terms[i] = piece + 1 == pieces->count ? 1 : pieces->function(piece * pieces->length + nodes[i]);
  }
  for (int order = 1; order < PIECE_TERMS; order++)
    for (int i = PIECE_TERMS - 1; i >= order; i--)
      terms[i] = (terms[i] - terms[i - 1]) / (nodes[i] - nodes[i - order]);
  for (int node = PIECE_TERMS - 2; node >= 0; node--)
    for (int i = node; i < PIECE_TERMS - 1; i++) terms[i] -= nodes[node] * terms[i + 1];
  for (int i = 0; !piece && i < PIECE_TERMS; i += 2) terms[i] = 0;
}

/// The constant whose every register holds these values.
static MlirValue tableLike(Builder *b, MlirValue like, const float *values) {
  float lanes[MAX_WIDTH];
  for (int i = 0; i < widthOf(like); i++) lanes[i] = values[i % REGISTER_PIECES];
  Field value = {"value", mlirDenseElementsAttrFloatGet(typeOf(like), widthOf(like), lanes)};
  return buildValueWith(b, "arith.constant", typeOf(like), (Values){0}, FIELDS(value));
}

/// Only the low bits of `piece` count.
static MlirValue lookUp(Emitter *e, Builder *b, const float *values, int count, MlirValue piece,
                        MlirValue like) {
  MlirValue low = tableLike(b, like, values);
  if (count == REGISTER_PIECES) return permuteRegisters(e, b, low, piece);
  return permuteRegisterPairs(e, b, low, tableLike(b, like, values + REGISTER_PIECES), piece);
}

static MlirValue byPieces(Emitter *e, Builder *b, const Pieces *pieces, MlirValue x) {
  float table[PIECE_TERMS][MAX_PIECES] = {0};
  for (int piece = 0; piece < pieces->count; piece++) {
    double terms[PIECE_TERMS];
    fitPiece(pieces, piece, terms);
    for (int i = 0; i < PIECE_TERMS; i++) table[i][piece] = (float)terms[i];
  }
  MlirValue magnitude = atMost(b, buildUnary(b, "math.absf", x), (pieces->count - 1) * pieces->length);
  MlirValue rounder = real(b, x, ROUNDER),
            biased = multiplyAdd(b, magnitude, real(b, x, 1 / pieces->length), rounder);
  MlirValue rest =
      multiplyAdd(b, buildBinary(b, "arith.subf", biased, rounder), real(b, x, -pieces->length), magnitude);
  MlirValue piece = bitsOfFloat(b, biased),
            sum = lookUp(e, b, table[PIECE_TERMS - 1], pieces->count, piece, x);
  for (int i = PIECE_TERMS - 2; i >= 0; i--)
    sum = multiplyAdd(b, sum, rest, lookUp(e, b, table[i], pieces->count, piece, x));
  return buildBinary(b, "math.copysign", sum, x);
}

MlirValue emitErf(Emitter *e, Builder *b, MlirValue x) {
  return isForAvx512(e, x) ? byPieces(e, b, &ERF_PIECES, x) : byQuotient(b, &ERF, x);
}

MlirValue emitTanh(Emitter *e, Builder *b, MlirValue x) {
  return isForAvx512(e, x) ? byPieces(e, b, &TANH_PIECES, x) : byQuotient(b, &TANH, x);
}

// Lowerings of random ops, to integer arithmetic that fuses as any other does.
//
// The bits come from Threefry-2x32 with 20 rounds (Salmon et al., "Parallel random numbers: as easy as
// 1, 2, 3"), which needs only 32-bit additions, rotations and exclusive ors. The seed encrypts the offset
// into a key, and that key encrypts each element's row-major position.
#include "pipeline/lower/lowering.h"

#include <math.h>

/// 64 bits, as two i32.
typedef struct {
  Scalar low, high;
} Block;

static Scalar shiftBy(Builder *b, const char *name, Scalar x, int count) {
  return (Scalar){buildBinary(b, name, x.value, scalarInteger(b, x.type, count).value), x.type};
}

static Scalar rotateLeft(Builder *b, Scalar x, int count) {
  Scalar up = shiftBy(b, "arith.shli", x, count);
  return scalarOr(b, up, shiftBy(b, "arith.shrui", x, 32 - count));
}

static Block splitBlock(Builder *b, Scalar whole) {
  Scalar low = scalarCast(b, whole, FUSE_I32);
  return (Block){low, scalarCast(b, shiftBy(b, "arith.shrui", whole, 32), FUSE_I32)};
}

static Scalar widen(Builder *b, Scalar word) {
  return (Scalar){buildValue(b, "arith.extui", integerType(b, 64), VALUES(word.value)), FUSE_I64};
}

static Scalar joinBlock(Builder *b, Block block) {
  Scalar high = shiftBy(b, "arith.shli", widen(b, block.high), 32);
  return scalarOr(b, high, widen(b, block.low));
}

static Block threefry(Builder *b, Block key, Block x) {
  enum { GROUPS = 5, PARITY = 0x1BD11BDA };
  static const int ROTATIONS[2][4] = {{13, 15, 26, 6}, {17, 29, 16, 24}};
  Scalar keys[3] = {key.low, key.high, scalarXor(b, key.low, key.high)};
  keys[2] = scalarXor(b, keys[2], scalarInteger(b, FUSE_I32, PARITY));
  for (int group = 0;; group++) {
    x.low = scalarAdd(b, x.low, keys[group % 3]);
    x.high = scalarAdd(b, x.high, scalarAdd(b, keys[(group + 1) % 3], scalarInteger(b, FUSE_I32, group)));
    if (group == GROUPS) return x;
    for (int round = 0; round < 4; round++) {
      x.low = scalarAdd(b, x.low, x.high);
      x.high = scalarXor(b, rotateLeft(b, x.high, ROTATIONS[group % 2][round]), x.low);
    }
  }
}

/// A nest over a random result, with what encrypts its element.
typedef struct {
  Nest nest;
  Block key, position;
} Draw;

static Draw beginDraw(Lowering *l, Shape shape) {
  Draw draw = {.nest = beginNest(l->function, shape)};
  Nest *nest = &draw.nest;
  Builder *b = &nest->b;
  const Tensor *generator = operand(l, "generator"), *stream = operand(l, "stream");
  Block seed = splitBlock(b, readAt(nest, generator, (Expr[]){exprConstant(l->pool, 0)}, FUSE_I64));
  Scalar offset = readAt(nest, generator, (Expr[]){exprConstant(l->pool, 1)}, FUSE_I64);
  if (stream) offset = scalarAdd(b, offset, readHere(nest, stream, FUSE_I64));
  draw.key = threefry(b, seed, splitBlock(b, offset));
  draw.position = splitBlock(b, readIndex(nest, flattenIndex(l->pool, &shape, nest->index), FUSE_I64));
  // Most tensors need no vectors of 64-bit positions.
  if (elementTotal(l->pool, &shape)->high <= UINT32_MAX) draw.position.high = scalarInteger(b, FUSE_I32, 0);
  return draw;
}

static Block firstBits(Draw *draw) { return threefry(&draw->nest.b, draw->key, draw->position); }

/// No position has its top bit set, so the complement is a counter that no element uses.
static Block secondBits(Draw *draw) {
  Builder *b = &draw->nest.b;
  return threefry(b, draw->key, (Block){draw->position.low, scalarNot(b, draw->position.high)});
}

/// A number in [0, 1) from as many of the top bits as `dtype` holds exactly, in its compute type.
static Scalar unitInterval(Builder *b, Block bits, DType dtype) {
  static const int PRECISIONS[] = {[FUSE_F16] = 11, [FUSE_BF16] = 8, [FUSE_F32] = 24, [FUSE_F64] = 53};
  Scalar word = dtype == FUSE_F64 ? joinBlock(b, bits) : bits.high;
  Scalar top = shiftBy(b, "arith.shrui", word, 8 * dtypeBytes(word.type) - PRECISIONS[dtype]);
  Scalar real = scalarCast(b, top, computeType(dtype));
  return scalarMultiply(b, real, scalarLiteral(b, real.type, ldexp(1, -PRECISIONS[dtype])));
}

void lowerUniform(Lowering *l) {
  DType dtype = resultType(l, 0)->dtype, as = computeType(dtype);
  Draw draw = beginDraw(l, resultType(l, 0)->shape);
  Builder *b = &draw.nest.b;
  Scalar unit = unitInterval(b, firstBits(&draw), dtype);
  Scalar low = scalarCast(b, readHere(&draw.nest, operand(l, "low"), dtype), as);
  Scalar high = scalarCast(b, readHere(&draw.nest, operand(l, "high"), dtype), as);
  Scalar x = scalarAdd(b, low, scalarMultiply(b, unit, scalarSubtract(b, high, low)));
  x = scalarCast(b, scalarCast(b, x, dtype), as);
  yieldElement(l, &draw.nest, scalarWhere(b, scalarEqual(b, x, high), low, x)); // Rounding can reach `high`.
}

/// The Box-Muller transform.
void lowerNormal(Lowering *l) {
  DType as = computeType(resultType(l, 0)->dtype);
  Draw draw = beginDraw(l, resultType(l, 0)->shape);
  Builder *b = &draw.nest.b;
  Block bits = firstBits(&draw);
  Scalar unit = unitInterval(b, bits, as);
  Scalar logarithm = scalarMath(b, "math.log", scalarSubtract(b, scalarLiteral(b, as, 1), unit));
  Scalar radius = scalarMath(b, "math.sqrt", scalarMultiply(b, logarithm, scalarLiteral(b, as, -2)));
  Scalar turn = unitInterval(b, as == FUSE_F64 ? secondBits(&draw) : (Block){bits.high, bits.low}, as);
  Scalar cosine = scalarMath(b, "math.cos", scalarMultiply(b, turn, scalarLiteral(b, as, 2 * M_PI)));
  Scalar x = scalarMultiply(b, radius, cosine);
  x = scalarMultiply(b, x, readHere(&draw.nest, operand(l, "deviation"), as));
  yieldElement(l, &draw.nest, scalarAdd(b, x, readHere(&draw.nest, operand(l, "mean"), as)));
}

/// The top half of the unsigned 128-bit product, which needs no division to bring `x` below `range`.
static Scalar scaleBelow(Builder *b, Block x, Block range) {
  Scalar xLow = widen(b, x.low), xHigh = widen(b, x.high);
  Scalar rangeLow = widen(b, range.low), rangeHigh = widen(b, range.high);
  Scalar carry = shiftBy(b, "arith.shrui", scalarMultiply(b, xLow, rangeLow), 32);
  Block middle = splitBlock(b, scalarAdd(b, carry, scalarMultiply(b, xHigh, rangeLow)));
  Scalar cross = scalarMultiply(b, xLow, rangeHigh);
  carry = shiftBy(b, "arith.shrui", scalarAdd(b, cross, widen(b, middle.low)), 32);
  carry = scalarAdd(b, carry, widen(b, middle.high));
  return scalarAdd(b, carry, scalarMultiply(b, xHigh, rangeHigh));
}

void lowerRandint(Lowering *l) {
  Draw draw = beginDraw(l, resultType(l, 0)->shape);
  Builder *b = &draw.nest.b;
  Scalar low = readHere(&draw.nest, operand(l, "low"), FUSE_I64);
  Scalar high = readHere(&draw.nest, operand(l, "high"), FUSE_I64);
  buildAssert(b, scalarLess(b, low, high).value, FUSE_ERROR_ARGUMENT,
              "fuse.randint: 'low' must be below 'high'");
  Block range = splitBlock(b, scalarSubtract(b, high, low));
  yieldElement(l, &draw.nest, scalarAdd(b, low, scaleBelow(b, firstBits(&draw), range)));
}

/// True with probability `p`, to the precision that the node's result computes in.
static Scalar fallsBelow(Lowering *l, Draw *draw) {
  Builder *b = &draw->nest.b;
  const Tensor *given = operand(l, "p");
  DType as = resultType(l, 0)->dtype == FUSE_F64 ? FUSE_F64 : FUSE_F32;
  Scalar p = readHere(&draw->nest, given, as);
  Scalar isPositive = scalarAtLeast(b, p, scalarLiteral(b, as, 0));
  Scalar isValid = scalarAnd(b, isPositive, scalarAtMost(b, p, scalarLiteral(b, as, 1)));
  double constant;
  if (!scalarConstant(p, &constant) || !(constant >= 0 && constant <= 1))
    buildAssert(b, isValid.value, FUSE_ERROR_ARGUMENT,
                arenaFormat(b->arena, "%s: 'p' must be from 0 to 1", l->node->info->name));
  return scalarLess(b, unitInterval(b, firstBits(draw), as), p);
}

void lowerBernoulli(Lowering *l) {
  Draw draw = beginDraw(l, resultType(l, 0)->shape);
  yieldElement(l, &draw.nest, fallsBelow(l, &draw));
}

void lowerDropout(Lowering *l) {
  const Tensor *input = operand(l, "input");
  DType as = computeType(input->dtype);
  Draw draw = beginDraw(l, input->shape);
  Tensor kept = mapResult(&draw.nest, scalarNot(&draw.nest.b, fallsBelow(l, &draw)));
  Nest nest = beginResult(l);
  Builder *b = &nest.b;
  Scalar one = scalarLiteral(b, as, 1), zero = scalarLiteral(b, as, 0);
  Scalar scale = scalarDivide(b, one, scalarSubtract(b, one, readHere(&nest, operand(l, "p"), as)));
  // A product, so that a dropped NaN stays NaN, as in PyTorch.
  Scalar factor = scalarWhere(b, readHere(&nest, &kept, FUSE_BOOL), scale, zero);
  yieldElement(l, &nest, scalarMultiply(b, readHere(&nest, input, as), factor));
  yieldTensor(l, kept);
}

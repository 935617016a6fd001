#include "jit/tune/operands.h"

#include "pipeline/linalg/buffers.h"

#include <math.h>
#include <string.h>

/// Copies beyond this many bytes would be no further away.
static const double MOST_COPIED_BYTES = 64 << 20;

static bool readHint(void *pool, const char *name, int64_t *value) {
  Expr symbol = exprNamed(pool, name);
  *value = exprHint(symbol) ? exprHint(symbol)->value : (int64_t)exprEstimate(symbol);
  return true;
}

int64_t hintedSize(Expr size) {
  int64_t value;
  return size && exprEvaluate(size, readHint, size->pool, &value) ? value : -1;
}

static int64_t bytesOf(ExprPool *pool, MlirValue value) {
  ValueType type = valueType(pool, typeOf(value));
  return type.value ? 0 : hintedSize(byteSpan(pool, &type));
}

bool makeOperand(ExprPool *pool, MlirValue value, int copies, Operand *operand) {
  ValueType type = valueType(pool, typeOf(value));
  int64_t bytes = bytesOf(pool, value);
  *operand =
      (Operand){.copies = copies, .dtype = type.dtype, .size = hintedSize(type.value), .isSize = type.value};
  if (operand->isSize) return operand->size >= 0;
  for (int i = 0; i < type.shape.rank; i++)
    if (hintedSize(type.strides[i]) < 0) return false;
  if (bytes < 0) return false;
  operand->bytes = ((size_t)bytes / BUFFER_ALIGNMENT + 1) * BUFFER_ALIGNMENT;
  char *memory = arenaAllocate(pool->arena, (size_t)copies, operand->bytes + BUFFER_ALIGNMENT);
  operand->data = memory + (-(uintptr_t)memory & (BUFFER_ALIGNMENT - 1));
  return true;
}

static bool isFromOutside(MlirValue value) {
  MlirOperation definer = definerOf(value);
  return !opIs(definer, "fuse.alloc") || attributeOf(definer, CACHED_ATTRIBUTE).ptr;
}

static double addOutsideBytes(ExprPool *pool, MlirOperation kernel, Table *seen) {
  double bytes = 0;
  for (int i = 0; i < segmentSize(kernel, 0); i++) {
    MlirValue input = operandAt(kernel, i);
    if (isFromOutside(input) && !tableGet(seen, input.ptr)) bytes += fmax((double)bytesOf(pool, input), 0);
    tableSet(seen, input.ptr, input.ptr);
  }
  return bytes;
}

double outsideBytes(ExprPool *pool, MlirOperation function) {
  OpList steps = stepsOf(pool->arena, function);
  Table seen = {.arena = pool->arena};
  double bytes = 0;
  EACH(op, steps)
    if (opIs(*op, "fuse.kernel") && !attributeOf(*op, ONCE_ATTRIBUTE).ptr)
      bytes += addOutsideBytes(pool, *op, &seen);
  return bytes;
}

/// Whether data becomes an index, which an earlier kernel may have kept in range so that this one need not
/// check.
static bool indexesByData(Arena *arena, MlirOperation kernel) {
  OpList ops = opsWithin(arena, kernel);
  bool indexes = false;
  EACH(op, ops)
    indexes |= strstr(opName(*op), "arith.index_cast") && mlirTypeIsAIndex(typeOf(resultAt(*op, 0)));
  for (int i = 0; i < argumentCount(blockOf(kernel, 0)); i++) {
    MlirValue input = argumentAt(blockOf(kernel, 0), i);
    indexes |= isTensor(input) && mlirTypeIsAIndex(elementOf(typeOf(input)));
  }
  return indexes;
}

/// The bits of the fraction and of the exponent, by dtype.
static const struct {
  int fraction, exponent;
} FLOATS[FUSE_HANDLE + 1] = {
    [FUSE_F16] = {10, 5}, [FUSE_BF16] = {7, 8}, [FUSE_F32] = {23, 8}, [FUSE_F64] = {52, 11}};

/// Floats have either sign, and magnitudes from 1/16 to 1.
static uint64_t randomElement(DType dtype, uint64_t *state) {
  *state = *state * 6364136223846793005U + 1442695040888963407U;
  uint64_t bits = *state ^ *state >> 32;
  int fraction = FLOATS[dtype].fraction, exponent = FLOATS[dtype].exponent;
  if (!fraction) return dtype == FUSE_BOOL ? bits >> 63 : dtypeBytes(dtype) < 4 ? bits : bits >> 60;
  uint64_t power = (UINT64_C(1) << (exponent - 1)) - 2 - (bits >> 61 & 3);
  return (bits >> 63 << exponent | power) << fraction | (bits & ((UINT64_C(1) << fraction) - 1));
}

static void fill(const Operand *operand, bool zeroIntegers, uint64_t *state) {
  size_t width = (size_t)dtypeBytes(operand->dtype);
  if (zeroIntegers && !isFloat(operand->dtype)) return;
  for (size_t at = 0; at < operand->bytes; at += width) {
    uint64_t bits = randomElement(operand->dtype, state);
    memcpy(operand->data + at, &bits, width);
  }
  for (size_t copy = 1; copy < (size_t)operand->copies; copy++)
    memcpy(operand->data + copy * operand->bytes, operand->data, operand->bytes);
}

bool makeOperands(ExprPool *pool, MlirOperation kernel, double outside, Operands *all) {
  Arena *arena = pool->arena;
  double own = addOutsideBytes(pool, kernel, &(Table){.arena = arena});
  int copies = (int)fmax(fmin(outside, MOST_COPIED_BYTES) / fmax(own, 1 << 12), 1),
      count = operandCount(kernel);
  bool zeroIntegers = indexesByData(arena, kernel);
  uint64_t state = 1;
  *all = (Operands){.inputCount = segmentSize(kernel, 0)};
  all->first = NEW(arena, char *, count);
  all->expected = NEW(arena, char *, count);
  for (int i = 0; i < count; i++) {
    Operand operand;
    bool isInput = i < all->inputCount;
    if (!makeOperand(pool, operandAt(kernel, i), isInput && isFromOutside(operandAt(kernel, i)) ? copies : 1,
                     &operand))
      return false;
    PUSH(arena, all->operands, operand);
    if (operand.isSize) continue;
    fill(&operand, zeroIntegers, &state);
    if (isInput) continue;
    all->first[i] = COPY(arena, operand.data, operand.bytes);
    all->expected[i] = NEW(arena, char, operand.bytes);
  }
  return true;
}

void resetOutputs(const Operands *all) {
  for (int i = all->inputCount; i < all->operands.count; i++)
    memcpy(all->operands.items[i].data, all->first[i], all->operands.items[i].bytes);
}

void expectOutputs(const Operands *all) {
  for (int i = all->inputCount; i < all->operands.count; i++)
    memcpy(all->expected[i], all->operands.items[i].data, all->operands.items[i].bytes);
}

static double readReal(DType dtype, const char *element) {
  uint64_t bits = 0;
  memcpy(&bits, element, (size_t)dtypeBytes(dtype));
  int fraction = FLOATS[dtype].fraction, top = (1 << FLOATS[dtype].exponent) - 1;
  int power = (int)(bits >> fraction) & top;
  double rest = (double)(bits & ((UINT64_C(1) << fraction) - 1));
  double size = power == top ? rest ? NAN : INFINITY
                             : ldexp(ldexp(rest, -fraction) + (power > 0), (power ? power : 1) - top / 2);
  return bits >> (fraction + FLOATS[dtype].exponent) ? -size : size;
}

/// Sums that cancel are judged by the size of their neighbours.
static bool areClose(const Operand *operand, const char *expected, bool exactly) {
  size_t width = (size_t)dtypeBytes(operand->dtype);
  double typical = 0, tolerance = exactly ? 0 : pow(2, -0.55 * FLOATS[operand->dtype].fraction);
  for (size_t at = 0; at < operand->bytes; at += width) {
    double size = fabs(readReal(operand->dtype, expected + at));
    if (isfinite(size)) typical += size * (double)width / (double)operand->bytes;
  }
  for (size_t at = 0; at < operand->bytes; at += width) {
    if (memcmp(operand->data + at, expected + at, width) == 0) continue;
    double value = readReal(operand->dtype, operand->data + at),
           wanted = readReal(operand->dtype, expected + at);
    bool isClose = isfinite(wanted) && fabs(value - wanted) < tolerance * (fabs(wanted) + typical);
    if (!isClose && !(isnan(value) && isnan(wanted))) return false;
  }
  return true;
}

bool areOutputsExpected(const Operands *all, bool exactly) {
  for (int i = all->inputCount; i < all->operands.count; i++) {
    const Operand *output = &all->operands.items[i];
    if (memcmp(output->data, all->expected[i], output->bytes) != 0 &&
        !(isFloat(output->dtype) && areClose(output, all->expected[i], exactly)))
      return false;
  }
  return true;
}

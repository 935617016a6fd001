// Seeded programs whose sizes and margins lie at the edges of vectors, tiles and blocks. Each runs as code
// for SSE2, AVX2 and this CPU, between protected pages, and must agree with the reference mode. `test_edges
// FIRST END` runs other seeds.
#include "support.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_INPUTS = 4, MAX_SYMBOLS = 8 };
static int firstSeed = 0, endSeed = 40;

typedef struct {
  FuseGraph *g;
  unsigned short state[3];
  FuseDType dtype;
  bool isSymbolic, freezes;
  int symbolCount;
  int64_t sizes[MAX_SYMBOLS]; ///< Of the symbols `a`, `b` and so on.
} Draw;

static int64_t pick(Draw *d, FuseInts choices) { return choices.items[nrand48(d->state) % choices.count]; }
#define PICK(...) pick(d, FUSE_INTS(__VA_ARGS__))
#define EDGE PICK(1, 2, 3, 4, 5, 7, 8, 9, 11, 12, 15, 16, 17, 24, 25, 31, 32, 33, 47, 64, 65, 81)
#define MARGIN PICK(0, 0, 1, 2, 4, 8, 8, 16)

/// In a symbolic program, its hint may be far from its value.
static FuseSize varying(Draw *d, int64_t value) {
  static const char *const NAMES[MAX_SYMBOLS] = {"a", "b", "c", "d", "e", "f", "g", "h"};
  if (!d->isSymbolic) return FUSE_SIZE(value);
  d->sizes[d->symbolCount] = value;
  fuseGraphSetSizeHint(d->g, NAMES[d->symbolCount], PICK(value, value, 3, 500));
  return FUSE_SYMBOL(NAMES[d->symbolCount++]);
}

#define INPUT(...) fuseGraphAddInput(d->g, TYPE(d->dtype, __VA_ARGS__))
#define WEIGHT(...)                                                                                          \
  (d->freezes ? fuseGraphAddFrozenInput : fuseGraphAddInput)(d->g, TYPE(d->dtype, __VA_ARGS__))

/// A matrix that may lie in memory transposed, reversed or with gaps.
static FuseValue matrix(Draw *d, FuseSize rows, FuseSize columns) {
  int64_t layout = PICK(0, 0, 0, 1, 2, 3);
  if (layout == 1) return fusePermute(d->g, INPUT(columns, rows), FUSE_INTS(1, 0));
  if (layout == 2) return fuseFlip(d->g, INPUT(rows, columns), FUSE_INTS(1));
  if (layout == 0 || columns.expression) return INPUT(rows, columns);
  FuseSize step = FUSE_SIZE(PICK(2, 3, 4, 5));
  return fuseSlice(d->g, INPUT(rows, FUSE_SIZE(columns.value * step.value)), 1, NULL, NULL, &step);
}

static FuseValue padding(Draw *d) {
  d->dtype = (FuseDType)PICK(FUSE_F32, FUSE_F32, FUSE_F64, FUSE_I64, FUSE_BF16, FUSE_I8);
  FuseSize rows = varying(d, PICK(2, 3, 5)), columns = varying(d, PICK(4, 8, 8, 11, 16, 24, 32, 33));
  FuseSize margins[4];
  for (int i = 0; i < 4; i++) margins[i] = FUSE_SIZE(i < 2 ? MARGIN : i == 2 ? PICK(0, 1) : 1);
  FuseValue x = matrix(d, rows, columns);
  return fusePad(d->g, x, fuseGraphAddInteger(d->g, PICK(0, 7)), (FuseSizes){margins, 4});
}

static FuseValue product(Draw *d) {
  FuseSize m = varying(d, EDGE), n = FUSE_SIZE(EDGE),
           k = FUSE_SIZE(PICK(0, 0, 1) ? PICK(255, 1024, 1025) : EDGE);
  FuseValue left = matrix(d, m, k), right = PICK(0, 1) ? WEIGHT(k, n) : matrix(d, k, n);
  return fuseMatmul(d->g, left, right, PICK(0, 1) ? WEIGHT(n) : FUSE_ABSENT);
}

static FuseValue convolution(Draw *d) {
  int64_t groups = PICK(1, 1, 1, 3, 8, 17), channels = groups > 3 ? 1 : PICK(1, 3, 8, 17), sizes[2];
  int64_t filters = groups > 3 ? 1 : PICK(1, 5, 16, 25), window[2], stride[2], margin[2], dilation[2];
  for (int i = 0; i < 2; i++) {
    window[i] = PICK(1, 2, 3, 3, 5);
    stride[i] = PICK(1, 1, 2, 3);
    dilation[i] = PICK(1, 1, 2);
    margin[i] = i ? MARGIN : PICK(0, 1, 2);
    sizes[i] = dilation[i] * (window[i] - 1) + (i ? EDGE : PICK(1, 2, 5));
  }
  FuseSize width = varying(d, sizes[1]);
  FuseValue x = INPUT(FUSE_SIZE(1), FUSE_SIZE(groups * channels), FUSE_SIZE(sizes[0]), width);
  FuseValue w =
      WEIGHT(FUSE_SIZE(groups * filters), FUSE_SIZE(channels), FUSE_SIZE(window[0]), FUSE_SIZE(window[1]));
  return fuseConvolution(d->g, x, w, FUSE_ABSENT, (FuseInts){stride, 2}, (FuseInts){margin, 2},
                         (FuseInts){dilation, 2}, &groups);
}

static FuseValue attention(Draw *d) {
  FuseSize one = FUSE_SIZE(1), features = FUSE_SIZE(PICK(3, 8, 17, 32)), queries = varying(d, EDGE);
  FuseSize keys = varying(d, PICK(0, 0, 1) ? 257 : EDGE);
  FuseValue q = INPUT(one, one, queries, features), k = INPUT(one, one, keys, features), results[2];
  FuseValue v = INPUT(one, one, keys, features);
  fuseAttention(d->g, q, k, v, FUSE_ABSENT, FUSE_ABSENT, PICK(0, 1), results);
  return results[0];
}

static FuseValue reduction(Draw *d) {
  FuseSize rows = varying(d, EDGE), columns = varying(d, PICK(0, 0, 1) ? PICK(513, 2049) : EDGE);
  FuseValue x = matrix(d, rows, columns);
  int64_t dim = PICK(0, 1);
  switch (PICK(0, 1, 2, 3, 4)) {
  case 0: return fuseSum(d->g, x, FUSE_INTS(dim), false, NULL);
  case 1: return fuseSoftmax(d->g, x, dim);
  case 2: return fuseArgmax(d->g, x, FUSE_INTS(dim), false);
  case 3: return fuseCumsum(d->g, x, dim, NULL);
  default: return fuseSub(d->g, x, fuseAmax(d->g, x, FUSE_INTS(dim), true));
  }
}

static FuseValue epilogue(Draw *d, FuseValue y) {
  switch (PICK(0, 0, 0, 1, 2, 3)) {
  case 1: return fuseCat(d->g, FUSE_VALUES(y, fuseNeg(d->g, y)), -1);
  case 2: return fuseSlice(d->g, y, -1, NULL, NULL, &FUSE_SIZE(2));
  case 3: return fusePad(d->g, y, fuseGraphAddInteger(d->g, 0), FUSE_SIZES(FUSE_SIZE(0), FUSE_SIZE(MARGIN)));
  default: return y;
  }
}

#define EACH_DTYPE(X) X(FUSE_F32, float) X(FUSE_F64, double) X(FUSE_I64, int64_t) X(FUSE_I8, int8_t)

static double elementAt(FuseDType dtype, const void *data, int64_t i) {
  float wide = 0;
  if (dtype == FUSE_BF16) memcpy((char *)&wide + 2, (const uint16_t *)data + i, 2);
#define READ(name, Type)                                                                                     \
  if (dtype == (name)) return (double)((const Type *)data)[i];
  EACH_DTYPE(READ)
  return wide;
}

static void setElement(FuseDType dtype, void *data, int64_t i, float value) {
  if (dtype == FUSE_BF16) memcpy((uint16_t *)data + i, (const char *)&value + 2, 2);
#define WRITE(name, Type)                                                                                    \
  if (dtype == (name)) ((Type *)data)[i] = (Type)value;
  EACH_DTYPE(WRITE)
}

static int64_t elementsIn(const FuseLayout *layout) {
  return layout->bytes / (fuseDTypeToDLPack(layout->dtype).bits / 8);
}

/// Small integers, so that most sums are exact.
static void makeInputs(Draw *d, const FuseExecutable *executable, FuseLayout *layouts, DLTensor *inputs,
                       bool isAtEnd) {
  for (int i = 0; i < fuseExecutableGetInputCount(executable); i++) {
    const FuseType *type = fuseExecutableGetInputType(executable, i);
    layouts[i] =
        (FuseLayout){type->dtype, type->sizes.count, .bytes = fuseDTypeToDLPack(type->dtype).bits / 8};
    for (int dim = 0; dim < type->sizes.count; dim++) {
      FuseSize size = type->sizes.items[dim];
      layouts[i].bytes *= layouts[i].sizes[dim] =
          size.expression ? d->sizes[*size.expression - 'a'] : size.value;
    }
    inputs[i] = guardedTensor(i, &layouts[i], isAtEnd);
    for (int64_t j = 0; j < elementsIn(&layouts[i]); j++)
      setElement(type->dtype, inputs[i].data, j, (float)PICK(-2, -1, 1, 2, 3));
  }
}

/// The position of the first element that differs, or -1.
static int64_t firstDifference(const FuseLayout *layout, const void *got, const void *wanted) {
  double tolerance = layout->dtype == FUSE_BF16 ? 2e-2 : 1e-5;
  for (int64_t i = 0; i < elementsIn(layout); i++) {
    double x = elementAt(layout->dtype, got, i), y = elementAt(layout->dtype, wanted, i);
    if (!(fabs(x - y) <= tolerance * (1 + fabs(y)))) return i;
  }
  return -1;
}

static FuseExecutable *compileFor(FuseGraph *graph, FuseMode mode, const char *cpu) {
  FuseExecutable *executable;
  ASSERT_OK(
      fuseCompile(graph, &(FuseCompileOptions){sizeof(FuseCompileOptions), mode, .cpu = cpu}, &executable));
  return executable;
}

static bool passes(int seed, FuseValue (*family)(Draw *)) {
  Draw draw = {newGraph(), .state = {0x330E, (unsigned short)seed, (unsigned short)(seed >> 16)}}, *d = &draw;
  nrand48(d->state);
  d->dtype = (FuseDType)PICK(FUSE_F32, FUSE_F32, FUSE_F32, FUSE_F64, FUSE_BF16);
  d->isSymbolic = PICK(0, 0, 0, 1);
  d->freezes = PICK(0, 1);
  fuseGraphAddOutput(d->g, epilogue(d, family(d)), NO_STRIDES);

  FuseExecutable *reference = compileFor(d->g, FUSE_MODE_REFERENCE, "x86-64");
  FuseLayout layouts[MAX_INPUTS], result;
  DLTensor inputs[MAX_INPUTS];
  int count = fuseExecutableGetInputCount(reference);
  bool isAtEnd = PICK(0, 1, 1), agrees = true;
  makeInputs(d, reference, layouts, inputs, isAtEnd);
  ASSERT_OK(fuseExecutableInferOutputs(reference, inputs, count, &result, 1));
  DLTensor wanted = guardedTensor(count, &result, isAtEnd);
  ASSERT_OK(fuseRun(reference, inputs, count, &wanted, 1, NULL));
  const char *const cpus[] = {"x86-64", __builtin_cpu_supports("avx2") ? "haswell" : "x86-64-v2", "native"};
  for (int i = 0; i < LENGTH(cpus); i++) {
    FuseExecutable *executable = compileFor(d->g, FUSE_MODE_FUSED, cpus[i]);
    DLTensor got = guardedTensor(count + 1, &result, isAtEnd);
    memset(got.data, 0x7F, (size_t)result.bytes);
    ASSERT_OK(fuseRun(executable, inputs, count, &got, 1, NULL));
    int64_t position = firstDifference(&result, got.data, wanted.data);
    if (position >= 0) printf("// seed %d, %s: element %lld differs\n", seed, cpus[i], (long long)position);
    agrees &= position < 0;
    fuseExecutableDestroy(executable);
  }
  char *text = NULL;
  if (!agrees) ASSERT_OK(fuseGraphPrint(d->g, appendText, (void *)&text));
  if (text) puts(text);
  free(text);
  fuseExecutableDestroy(reference);
  fuseGraphDestroy(d->g);
  return agrees;
}

TEST(everyCpuAgreesWithTheReference) {
  static FuseValue (*const OTHERS[])(Draw *) = {convolution, product, reduction, convolution, attention};
  int failures = 0;
  for (int seed = firstSeed; seed < endSeed; seed++)
    failures += !passes(seed, padding) + !passes(seed, OTHERS[seed % LENGTH(OTHERS)]);
  assert_int_equal(failures, 0);
}

int main(int count, char **arguments) {
  if (count == 3) {
    firstSeed = (int)strtol(arguments[1], NULL, 10);
    endSeed = (int)strtol(arguments[2], NULL, 10);
  }
  const struct CMUnitTest tests[] = {cmocka_unit_test(everyCpuAgreesWithTheReference)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}

// Sequences of calls of the C API, on a graph or on lazy tensors, with mostly plausible arguments. Each call
// may fail, and none may crash or leak.
#include "dialect/node.h"
#include "jit/runtime/runtime.h"

#include <fuse-mlir/fuse-mlir.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_CALLS = 32, MAX_ITEMS = 5, MAX_VALUES = 8 * MAX_CALLS, MAX_BYTES = 1 << 20 };

typedef struct {
  const uint8_t *bytes;
  size_t left;
  bool mayRunLong; ///< A huge size or a loop has been used, so nothing is run.
  Arena *arena;
  FuseGraph *graph;
  FuseLazy *lazy;
  const void *values[MAX_VALUES]; ///< FuseValue or FuseTensor.
  int valueCount;
} Script;

static int below(Script *s, int limit) { return s->left ? (s->left--, *s->bytes++ % limit) : 0; }
#define ONE_OF(s, items) ((items)[below(s, LENGTH(items))])

static int64_t anyInteger(Script *s) {
  static const int64_t SMALL[] = {0, 1, 2, 3, -1, 1, 2, 4, 17, -2};
  static const int64_t HUGE_ONES[] = {INT64_MAX, INT64_MIN, INT64_C(1) << 31, INT64_C(1) << 40,
                                      -(INT64_C(1) << 62)};
  if (s->lazy || below(s, 32) != 31) return ONE_OF(s, SMALL);
  s->mayRunLong = true;
  return ONE_OF(s, HUGE_ONES);
}

static double anyReal(Script *s) {
  return ONE_OF(s, ((double[]){0, 1, 0.5, -0.0, 2, -3, 1e300, INFINITY, NAN}));
}

static const char *anyText(Script *s) {
  return ONE_OF(s, ((const char *[]){"n", "m", "2*n", "n - 1", "n//m", "mean", "none", "add", "lt",
                                     "floordiv", "reflect", "", "\"\\\n\xff", NULL}));
}

static FuseDType anyDType(Script *s) { return below(s, 2) ? (FuseDType)below(s, FUSE_HANDLE + 2) : FUSE_F32; }

static FuseInts anyInts(Script *s) {
  int count = below(s, MAX_ITEMS);
  int64_t *items = NEW(s->arena, int64_t, count);
  for (int i = 0; i < count; i++) items[i] = anyInteger(s);
  return (FuseInts){items, count};
}

static FuseSizes anySizes(Script *s, int count) {
  FuseSize *items = NEW(s->arena, FuseSize, count);
  for (int i = 0; i < count; i++)
    items[i] = below(s, 4) == 3 ? FUSE_SYMBOL(anyText(s)) : FUSE_SIZE(anyInteger(s));
  return (FuseSizes){items, count};
}

static FuseType anyType(Script *s) {
  FuseType type = {.dtype = anyDType(s)};
  type.sizes = anySizes(s, below(s, MAX_ITEMS));
  type.strides = anySizes(s, below(s, 8) == 7 ? type.sizes.count : 0);
  return type;
}

/// Mostly a recent one.
static FuseValue anyValue(Script *s) {
  return (FuseValue){s->valueCount ? s->values[s->valueCount - 1 - below(s, s->valueCount)] : NULL};
}

static FuseTensor *anyTensor(Script *s) { return (FuseTensor *)anyValue(s).impl; }

static FuseValues anyValues(Script *s, int count) {
  FuseValue *items = NEW(s->arena, FuseValue, count);
  for (int i = 0; i < count; i++) items[i] = anyValue(s);
  return (FuseValues){items, count};
}

static void keep(Script *s, const void *value) {
  if (value && s->valueCount < MAX_VALUES) s->values[s->valueCount++] = value;
}

static FuseArgument anyArgument(Script *s, const Param *param) {
  FuseArgument argument = {.present = param->optional ? below(s, 2) : below(s, 64) != 63};
  int count = isList(param) ? below(s, MAX_ITEMS) : 1;
  if (isOperand(param)) argument.values = anyValues(s, count);
  else if (param->kind == PARAM_INTS) argument.ints = anyInts(s);
  else if (param->kind == PARAM_REAL) argument.real = anyReal(s);
  else if (param->kind == PARAM_DTYPE) argument.integer = anyDType(s);
  else if (param->kind == PARAM_STRING)
    argument.sizes = (FuseSizes){COPY(s->arena, &FUSE_SYMBOL(anyText(s)), 1), 1};
  else if (param->kind == PARAM_SIZE || param->kind == PARAM_SIZES) argument.sizes = anySizes(s, count);
  else argument.integer = anyInteger(s);
  return argument;
}

static void discard(void *user, const char *text, size_t length) { (void)user, (void)text, (void)length; }

// Graphs.

static void addOp(Script *s, FuseValue *results) {
  const OpInfo *info = &OP_TABLE[below(s, OP_TABLE_LENGTH)];
  FuseArgument arguments[MAX_PARAMS];
  for (int i = 0; i < info->paramCount; i++) arguments[i] = anyArgument(s, &info->params[i]);
  fuseGraphAddOp(s->graph, info->name, arguments, info->paramCount, NULL, results, 1 + (below(s, 8) == 7));
}

static void callOnGraph(Script *s) {
  FuseGraph *g = s->graph;
  FuseValue results[MAX_ITEMS] = {0}, first = anyValue(s);
  switch (below(s, 40)) {
  case 0:
  case 1:
  case 2: results[0] = fuseGraphAddInput(g, anyType(s)); break;
  case 3: results[0] = fuseGraphAddScalarInput(g, anyDType(s)); break;
  case 4: results[0] = fuseGraphAddSizeInput(g, anyText(s)); break;
  case 5: results[0] = fuseGraphAddReal(g, anyReal(s)); break;
  case 6: results[0] = fuseGraphAddInteger(g, anyInteger(s)); break;
  case 7: results[0] = fuseGraphAddSize(g, anySizes(s, 1).items[0]); break;
  case 8: results[0] = fuseGraphAddWrite(g, first, anyValue(s)); break;
  case 9: results[0] = fuseGraphAddItem(g, first); break;
  case 10: results[0] = fuseGraphAddDim(g, first, anyInteger(s)); break;
  case 11: results[0] = fuseGraphAddArith(g, anyText(s), FUSE_VALUES(first, first)); break;
  case 12: results[0] = fuseGraphAddPlaceholder(g, anyType(s)); break;
  case 13: fuseGraphResolvePlaceholder(g, first, anyValue(s)); break;
  case 14: fuseGraphAddAssert(g, first, anyText(s)); break;
  case 15: fuseGraphSetSequence(g, anyInteger(s)); break;
  case 16: fuseGraphBeginIf(g, first); break;
  case 17: fuseGraphBeginElse(g, anyValues(s, below(s, 3))); break;
  case 18: fuseGraphEndIf(g, anyValues(s, below(s, 3)), results); break;
  case 19: s->mayRunLong = true, fuseGraphBeginWhile(g, anyValues(s, below(s, 3)), results); break;
  case 20: fuseGraphBeginLoopBody(g, first, results); break;
  case 21: fuseGraphEndWhile(g, anyValues(s, below(s, 3)), results); break;
  case 22: fuseGraphAbandonBlock(g); break;
  case 23: fuseGraphBeginStrict(g, NULL, below(s, 2)); break;
  case 24: fuseGraphEndStrict(g); break;
  case 25: fuseGraphPushOrigin(g, &(FuseOrigin){.name = anyText(s)}); break;
  case 26: fuseGraphPopOrigin(g); break;
  case 27: fuseGraphAddOutput(g, first, anySizes(s, below(s, 3))); break;
  case 28: fuseGraphAddCallOut(g, "host", 0, FUSE_VALUES(first), (FuseType[]){anyType(s)}, results, 1); break;
  case 29: fuseStatusDestroy(fuseGraphPrint(g, discard, NULL)); break;
  default: addOp(s, results);
  }
  for (int i = 0; i < LENGTH(results); i++) keep(s, results[i].impl);
  fuseStatusDestroy(fuseGraphTakeError(g));
}

static bool readSymbol(void *data, const char *name, int64_t *value) {
  *value = ((const int64_t *)data)[*name == 'n'];
  return true;
}

static int64_t evaluate(FuseSize size, int64_t *symbols) {
  fuseStatusDestroy(fuseSizeEvaluate(size, readSymbol, symbols, &size.value));
  return size.value;
}

/// Its memory is exactly what the layout reaches, and holds zeros and ones. False if that is too much.
static bool makeTensor(Script *s, FuseLayout *layout, DLTensor *tensor) {
  int64_t width = fuseDTypeToDLPack(layout->dtype).bits / 8, before = 0, after = width;
  for (int i = 0; i < layout->rank; i++) {
    if (layout->sizes[i] < 0 || layout->sizes[i] > MAX_BYTES || llabs(layout->strides[i]) > MAX_BYTES)
      return false;
    *(layout->strides[i] < 0 ? &before : &after) +=
        llabs(layout->strides[i]) * width * (layout->sizes[i] - !!layout->sizes[i]);
  }
  if (before + after > MAX_BYTES) return false;
  char *memory = NEW(s->arena, char, before + after);
  memory[before] = (char)below(s, 2);
  *tensor = tensorWithLayout(memory + before, layout);
  return true;
}

static void run(Script *s, const FuseExecutable *executable) {
  int inputs = fuseExecutableGetInputCount(executable), outputs = fuseExecutableGetOutputCount(executable);
  FuseLayout *layouts = NEW(s->arena, FuseLayout, inputs + outputs);
  DLTensor *tensors = NEW(s->arena, DLTensor, inputs + outputs);
  int64_t symbols[2];
  for (int i = 0; i < LENGTH(symbols); i++) symbols[i] = below(s, 5);
  for (int i = 0; i < inputs; i++) {
    const FuseType *type = fuseExecutableGetInputType(executable, i);
    FuseLayout *layout = &layouts[i];
    *layout = (FuseLayout){.dtype = type->dtype, .rank = type->sizes.count};
    for (int64_t dim = layout->rank - 1, stride = 1; dim >= 0; stride *= layout->sizes[dim--]) {
      layout->sizes[dim] = evaluate(type->sizes.items[dim], symbols);
      layout->strides[dim] = type->strides.count ? evaluate(type->strides.items[dim], symbols) : stride;
    }
    if (!makeTensor(s, layout, &tensors[i])) return;
  }
  FuseStatus *status = fuseExecutableInferOutputs(executable, tensors, inputs, layouts + inputs, outputs);
  bool isReady = !status;
  for (int i = inputs; isReady && i < inputs + outputs; i++)
    isReady = makeTensor(s, &layouts[i], &tensors[i]);
  fuseStatusDestroy(isReady ? fuseRun(executable, tensors, inputs, tensors + inputs, outputs, NULL) : status);
}

static void driveGraph(Script *s) {
  FuseExecutable *executable;
  if (fuseGraphCreate(&s->graph)) abort();
  FuseCompileOptions options = {sizeof options,
                                .mode = below(s, 8) == 7 ? FUSE_MODE_REFERENCE : FUSE_MODE_FUSED};
  for (int i = 0; s->left && i < MAX_CALLS; i++) callOnGraph(s);
  fuseGraphAddOutput(s->graph, anyValue(s), (FuseSizes){0});
  fuseStatusDestroy(fuseCompile(s->graph, &options, &executable));
  fuseGraphDestroy(s->graph);
  if (executable && !s->mayRunLong) run(s, executable);
  fuseExecutableDestroy(executable);
}

// Lazy tensors.

static FuseTensor *applyOp(Script *s) {
  const OpInfo *info = &OP_TABLE[below(s, OP_TABLE_LENGTH)];
  FuseLazyArgument arguments[MAX_PARAMS] = {0};
  for (int i = 0; i < info->paramCount; i++) {
    FuseValues values = (arguments[i].plain = anyArgument(s, &info->params[i])).values;
    arguments[i].tensors = (FuseTensors){COPY(s->arena, values.items, values.count), values.count};
  }
  FuseTensor *out = below(s, 4) == 3 ? anyTensor(s) : NULL, *result;
  fuseLazyApply(s->lazy, info->name, arguments, info->paramCount, &out, &result, 1);
  return out ? NULL : result;
}

static FuseTensor *callOnLazy(Script *s) {
  static const char ZEROS[MAX_BYTES];
  FuseLazy *lazy = s->lazy;
  FuseTensor *first = anyTensor(s);
  DLManagedTensor *shared = NULL;
  int choice = below(s, 24);
  FuseDType dtype = choice < 3 ? anyDType(s) : FUSE_F32;
  const char *text = choice == 6 || choice == 7 ? anyText(s) : NULL;
  switch (choice) {
  case 0:
  case 1:
  case 2: return fuseLazyFromData(lazy, dtype, anyInts(s), ZEROS);
  case 3: return fuseLazyReal(lazy, anyReal(s));
  case 4: return fuseLazyInteger(lazy, anyInteger(s));
  case 5: return fuseLazyConstant(lazy, first);
  case 6: fuseLazySetSymbol(lazy, text, anyInteger(s)); break;
  case 7: fuseLazyNameSize(lazy, first, (int)anyInteger(s), text); break;
  case 8: fuseLazyCopy(lazy, first, anyTensor(s)); break;
  case 9: fuseStatusDestroy(fuseLazyPrint(lazy, first, discard, NULL)); break;
  case 10: fuseStatusDestroy(fuseLazyGetShape(lazy, first, &(FuseShape){0})); break;
  case 11: fuseTensorRelease(s->valueCount ? (FuseTensor *)s->values[--s->valueCount] : NULL); break;
  case 12: fuseStatusDestroy(fuseLazyToDLPack(lazy, first, &shared)); return fuseLazyFromDLPack(lazy, shared);
  default: return applyOp(s);
  }
  return NULL;
}

static void driveLazy(Script *s) {
  if (fuseLazyCreate(&(FuseLazyOptions){sizeof(FuseLazyOptions), .maxExecutables = 2}, &s->lazy)) abort();
  for (int i = 0; s->left && i < MAX_CALLS; i++) {
    keep(s, callOnLazy(s));
    fuseStatusDestroy(fuseLazyTakeError(s->lazy));
  }
  fuseStatusDestroy(fuseLazySync(s->lazy));
  fuseLazyDestroy(s->lazy);
}

static void drive(Arena *arena, void *data) {
  Script *s = data;
  s->arena = arena;
  (below(s, 3) == 2 ? driveLazy : driveGraph)(s);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length) {
  if (!withArena(drive, &(Script){.bytes = bytes, .left = length})) abort();
  return 0;
}

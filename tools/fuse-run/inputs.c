#include "inputs.h"

#include "fail.h"
#include "npy.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
  DEFAULT_SIZE = 64,
  INTEGER_BOUND = 10, ///< Random integers are below this.
};

typedef struct {
  Symbols *symbols;
  const char *path; ///< Its file, or the graph's if it is random.
  int position;
  const FuseType *type;
  const char *element; ///< As a function of linalg has it; null for a graph.
  FuseSize value;      ///< Has an expression if this is a size input.
  Tensor stored;       ///< What its file holds; without memory if it is random.
  FuseLayout layout;
} Input;

static void bindIfFree(const Input *input, FuseSize size, int64_t value) {
  if (!isUnboundSymbol(input->symbols, size)) return;
  if (value < 0) fail("%s: the size %s cannot be %" PRId64, input->path, size.expression, value);
  bindSymbol(input->symbols, size.expression, strlen(size.expression), value);
}

static int64_t evaluate(const Input *input, FuseSize size) {
  int64_t value;
  if (!evaluateSize(input->symbols, size, &value))
    fail("%s: cannot evaluate %s for input %d; set its symbols with --size", input->path, size.expression,
         input->position);
  return value;
}

Tensor readTensor(const char *path) {
  FILE *file = fopen(path, "rb");
  if (!file) fail("%s: %s", path, strerror(errno));
  Tensor tensor = readNpy(file, path);
  fclose(file);
  return tensor;
}

static void readInput(Input *input) {
  input->stored = readTensor(input->path);
  const FuseLayout *layout = &input->stored.layout;
  FuseDType dtype = input->type->dtype;
  Meaning meaning = input->stored.meaning;
  // Linalg's integers have no sign, so a file may have either.
  bool isSignless = input->element && *input->element == 'i' && dtype != FUSE_BOOL &&
                    layout->dtype != FUSE_BOOL && !isFloat(layout->dtype) && meaning != MEANING_FLOAT8 &&
                    elementBytes(layout->dtype) == elementBytes(dtype);
  bool isSame = (layout->dtype == dtype || (layout->dtype == FUSE_F32 && dtype == FUSE_BF16)) &&
                (meaning == meaningOf(input->element) || (meaning == MEANING_PLAIN && dtype == FUSE_U8));
  if (!isSame && !isSignless)
    fail("%s: the dtype is %s, but input %d is %s", input->path, dtypeText(&input->stored), input->position,
         meaningOf(input->element) ? input->element : fuseDTypeGetName(dtype));
  if (layout->rank != input->type->sizes.count)
    fail("%s: the rank is %d, but input %d has rank %d", input->path, layout->rank, input->position,
         input->type->sizes.count);
}

static void bindSizes(const Input *input) {
  const Tensor *stored = input->stored.memory ? &input->stored : NULL;
  if (input->value.expression)
    bindIfFree(input, input->value, stored ? loadInteger(stored, 0) : DEFAULT_SIZE);
  for (int dim = 0; dim < input->type->sizes.count; dim++)
    bindIfFree(input, input->type->sizes.items[dim], stored ? stored->layout.sizes[dim] : DEFAULT_SIZE);
}

/// A symbol that is only a stride gets the least value that steps over the dimensions with known strides.
static void bindStrides(const Input *input) {
  FuseSizes sizes = input->type->sizes, strides = input->type->strides;
  for (int dim = strides.count - 1; dim >= 0; dim--) {
    int64_t span = 1;
    for (int other = 0; other < strides.count; other++) {
      int64_t size, stride, reach;
      if (evaluateSize(input->symbols, sizes.items[other], &size) &&
          evaluateSize(input->symbols, strides.items[other], &stride) &&
          !__builtin_mul_overflow(size, stride, &reach) && reach > span)
        span = reach;
    }
    bindIfFree(input, strides.items[dim], span);
  }
}

static void findLayout(Input *input) {
  const FuseType *type = input->type;
  FuseLayout *layout = &input->layout;
  *layout = (FuseLayout){.dtype = type->dtype, .rank = type->sizes.count};
  for (int dim = 0; dim < layout->rank; dim++) {
    FuseSize size = type->sizes.items[dim];
    int64_t wanted = layout->sizes[dim] = evaluate(input, size), held = input->stored.layout.sizes[dim];
    if (wanted < 0)
      fail("%s: the size %s of input %d is negative", input->path, size.expression, input->position);
    if (input->stored.memory && held != wanted)
      fail("%s: dimension %d has size %" PRId64 ", but input %d needs %s%s%" PRId64, input->path, dim, held,
           input->position, size.expression ? size.expression : "", size.expression ? " = " : "", wanted);
  }
  if (!makeDense(layout, false))
    fail("%s: the size of input %d overflows 64 bits", input->path, input->position);
  for (int dim = 0; dim < type->strides.count; dim++)
    layout->strides[dim] = evaluate(input, type->strides.items[dim]);
}

/// A stride of 0, for one, makes elements share memory, and then the file must agree with itself.
static void checkSharedElements(const Input *input, const Tensor *tensor) {
  Tensor single = createTensor((FuseLayout){.dtype = tensor->layout.dtype}, input->path);
  bool isConverted = elementBytes(input->stored.layout.dtype) != elementBytes(tensor->layout.dtype);
  for (int64_t i = 0; i < tensor->count; i++) {
    if (isConverted) storeReal(&single, 0, loadReal(&input->stored, i));
    const char *wanted = isConverted ? single.data : elementAt(&input->stored, i);
    if (memcmp(elementAt(tensor, i), wanted, elementBytes(tensor->layout.dtype)) != 0)
      fail("%s: elements that share memory under the strides of input %d have different values", input->path,
           input->position);
  }
  free(single.memory);
}

static void fillFromFile(const Input *input, const Tensor *tensor) {
  copyElements(tensor, &input->stored);
  checkSharedElements(input, tensor);
  int64_t wanted = input->value.expression ? evaluate(input, input->value) : 0;
  if (input->value.expression && loadInteger(tensor, 0) != wanted)
    fail("%s: the value is %" PRId64 ", but input %d needs %s = %" PRId64, input->path,
         loadInteger(tensor, 0), input->position, input->value.expression, wanted);
}

/// Integers below this are valid indices into any input, except along dimensions of size 1.
static int64_t integerBound(const Input *inputs, int count) {
  int64_t bound = INTEGER_BOUND;
  for (int i = 0; i < count; i++)
    for (int dim = 0; dim < inputs[i].layout.rank; dim++)
      if (inputs[i].layout.sizes[dim] > 1 && inputs[i].layout.sizes[dim] < bound)
        bound = inputs[i].layout.sizes[dim];
  return bound;
}

static void fillRandomly(const Input *input, const Tensor *tensor, int64_t bound, unsigned short state[3]) {
  FuseDType dtype = tensor->layout.dtype;
  if (dtype == FUSE_BOOL) bound = 2;
  for (int64_t i = 0; i < tensor->count; i++) {
    double uniform = erand48(state);
    storeReal(tensor, i, isFloat(dtype) ? 2 * uniform - 1 : floor(uniform * (double)bound));
  }
  if (input->value.expression) *(int64_t *)tensor->data = evaluate(input, input->value);
}

static Input *describeInputs(const FuseGraph *graph, const FuseExecutable *executable, Options *options,
                             int count) {
  Input *inputs = allocate((size_t)count, sizeof *inputs);
  for (int i = 0; i < count; i++) {
    inputs[i] = (Input){.symbols = &options->sizes,
                        .path = options->inputs.count ? options->inputs.items[i] : options->file,
                        .position = i,
                        .type = fuseExecutableGetInputType(executable, i),
                        .element = fuseGraphGetInputElement(graph, i),
                        .value = {.expression = fuseExecutableGetInputSymbol(executable, i)}};
    if (options->inputs.count) readInput(&inputs[i]);
    bindSizes(&inputs[i]);
  }
  for (int i = 0; i < count; i++) bindStrides(&inputs[i]);
  for (int i = 0; i < count; i++) findLayout(&inputs[i]);
  return inputs;
}

Tensor *makeInputs(const FuseGraph *graph, const FuseExecutable *executable, Options *options) {
  int count = fuseExecutableGetInputCount(executable);
  if (options->inputs.count && options->inputs.count != count)
    fail("%s: the graph has %d input%s, but --input names %d", options->file, count, plural(count),
         options->inputs.count);
  Input *inputs = describeInputs(graph, executable, options, count);
  Tensor *tensors = allocate((size_t)count, sizeof *tensors);
  int64_t bound = integerBound(inputs, count);
  // The state that srand48 makes of a seed.
  unsigned short state[3] = {0x330E, (unsigned short)options->seed, (unsigned short)(options->seed >> 16)};
  for (int i = 0; i < count; i++) {
    tensors[i] = createTensor(inputs[i].layout, inputs[i].path);
    tensors[i].meaning = meaningOf(inputs[i].element);
    if (inputs[i].stored.memory) fillFromFile(&inputs[i], &tensors[i]);
    else fillRandomly(&inputs[i], &tensors[i], bound, state);
    free(inputs[i].stored.memory);
  }
  free(inputs);
  for (const Symbol *symbol = options->sizes.first; symbol; symbol = symbol->next)
    if (!symbol->isUsed) fail("%s: no input has a size called '%s'", options->file, symbol->name);
  return tensors;
}

// A kernel that holds a `fuse.order` describes its buffers to the runtime, which sorts the rows.
#include "jit/runtime/abi.h"
#include "pipeline/generate/launch.h"

/// In the units of the vectorizer's costs: looking at a key, and bringing a kept one to its place.
enum { SCAN_COST = 30, PLACE_COST = 500 };

typedef struct {
  Builder b;
  SizeOperands *sizes;
  int stored;
} LayoutWriter;

static void storeWord(LayoutWriter *w, Expr size) {
  MlirType word = integerType(&w->b, 64);
  MlirValue value = loadSize(&w->b, argumentAt(w->b.block, PARAMETER_ARGUMENTS), w->sizes, size);
  MlirValue place = buildInteger(&w->b, word, w->stored++);
  storeTo(&w->b, elementPointer(&w->b, argumentAt(w->b.block, PARAMETER_SCRATCH), word, place), value);
}

bool compileSort(KernelCompiler *compiler, MlirOperation kernel, MlirOperation order, KernelCode *code) {
  ExprPool *pool = compiler->analysis->pool;
  if (definerOf(operandAt(order, 0)).ptr || segmentSize(kernel, 1) != 1 ||
      definerOf(operandAt(terminatorOf(kernel, 0), 0)).ptr != order.ptr) {
    code->reference = "fuse.order: it shares its kernel with other ops";
    return true;
  }
  int input = (int)mlirBlockArgumentGetArgNumber(operandAt(order, 0)), output = operandCount(kernel) - 1;
  ValueType keys = valueType(pool, typeOf(operandAt(kernel, input)));
  ValueType positions = valueType(pool, typeOf(operandAt(kernel, output)));
  int last = keys.shape.rank - 1;
  Expr length = keys.shape.sizes[last], count = positions.shape.sizes[last];

  // Sizes that only a run can compare may differ in text written by hand.
  for (int i = 0; i < last; i++) keys.shape.sizes[i] = exprMin(keys.shape.sizes[i], positions.shape.sizes[i]);

  Builder outer = builderBefore(pool->arena, kernel);
  LayoutWriter w = {beginKernelFunction(&outer), &code->sizes, 0};
  code->sizes.first = operandCount(kernel);
  storeWord(&w, exprConstant(pool, keys.shape.rank));
  storeWord(&w, exprMin(count, length));
  for (int i = 0; i <= last; i++) {
    storeWord(&w, keys.shape.sizes[i]);
    storeWord(&w, keys.strides[i]);
    storeWord(&w, positions.strides[i]);
  }
  MlirValue arguments = argumentAt(w.b.block, PARAMETER_ARGUMENTS);
  MlirValue from = loadWord(&w.b, arguments, 1 + input, pointerType(&w.b));
  MlirValue to = loadWord(&w.b, arguments, 1 + output, pointerType(&w.b));
  callExternal(&w.b, &compiler->externals, RUNTIME_SORT, (MlirType){0},
               VALUES(argumentAt(w.b.block, PARAMETER_SCRATCH), from, to,
                      argumentAt(w.b.block, PARAMETER_BEGIN), argumentAt(w.b.block, PARAMETER_END)));

  Expr rows = exprProduct(pool, last, keys.shape.sizes),
       room = exprMin(length, exprOffset(exprScale(count, 2), SORT_SLACK));
  Expr work = exprMultiply(rows, exprAdd(exprScale(length, SCAN_COST), exprScale(room, PLACE_COST)));
  addKernelPhase(
      compiler, code, &w.b, compiler->pass->module,
      (PhaseSizes){rows, work, exprOffset(exprScale(room, 2 * sizeof(SortEntry)), sizeof(SortLayout)), 1});
  return true;
}

// fuse-outline-kernels: makes each kernel a private function, and removes our attributes, so that only
// upstream dialects remain (unless there are call-outs).
#include "pipeline/linalg/ordered.h"
#include "pipeline/linalg/packing.h"
#include "pipeline/passes.h"

static void outline(Arena *arena, MlirSymbolTable symbols, MlirOperation function, MlirOperation kernel,
                    int number) {
  MlirBlock body = blockOf(kernel, 0);
  MlirOperation yield = mlirBlockGetTerminator(body);
  ValueList results = operandsOf(arena, yield), inputs = operandsOf(arena, kernel);
  inputs.count = argumentCount(body);
  TypeList inputTypes = {0}, resultTypes = {0};
  EACH(input, inputs) PUSH(arena, inputTypes, typeOf(*input));
  EACH(result, results) PUSH(arena, resultTypes, typeOf(*result));
  Builder b = builderBefore(arena, yield);
  buildOp(&b, "func.return", (OpParts){.operands = ALL(results)});
  mlirOperationDestroy(yield);
  mlirBlockDetach(body);
  EACH_OP(op, body) setAttribute(op, PACKING_ATTRIBUTE, (MlirAttribute){0});

  b = builderBefore(arena, function);
  b.origin = locationOf(kernel);
  MlirType type = mlirFunctionTypeGet(b.context, inputTypes.count, inputTypes.items, resultTypes.count,
                                      resultTypes.items);
  const char *name = arenaFormat(arena, "%s_kernel_%d", stringOf(attributeOf(function, "sym_name")), number);
  Fields fields = FIELDS({"sym_name", stringAttribute(&b, name)}, {"function_type", mlirTypeAttrGet(type)},
                         {"sym_visibility", stringAttribute(&b, "private")});
  MlirOperation callee = buildOp(&b, "func.func", (OpParts){.attributes = fields, .regions = BLOCKS(body)});
  MlirAttribute unique = mlirSymbolTableInsert(symbols, callee);

  b = builderBefore(arena, kernel);
  MlirOperation call = buildCall(&b, stringOf(unique), (Values)ALL(inputs), (Types)ALL(resultTypes));
  for (int i = 0; i < resultCount(kernel); i++)
    mlirValueReplaceAllUsesOfWith(resultAt(kernel, i), resultAt(call, i));
  mlirOperationDestroy(kernel);
}

/// Upstream's bufferization refuses a loop that yields any buffer but the one that it was given.
static void yieldInPlace(Arena *arena, MlirOperation loop) {
  MlirBlock body = blockOf(loop, 1);
  MlirOperation yield = mlirBlockGetTerminator(body);
  Builder b = builderBefore(arena, yield);
  ValueList values = operandsOf(arena, yield);
  // An argument that moves to another place is copied before anything overwrites it.
  for (int i = 0; i < values.count; i++) {
    MlirValue *value = &values.items[i];
    if (!definerOf(*value).ptr && value->ptr != argumentAt(body, i).ptr)
      *value = buildValueWith(&b, "bufferization.alloc_tensor", typeOf(*value), VALUES(*value),
                              FIELDS(segmentsField(&b, 3, (int32_t[]){0, 1, 0})));
  }
  for (int i = 0; i < values.count; i++)
    if (values.items[i].ptr != argumentAt(body, i).ptr)
      mlirOperationSetOperand(
          yield, i,
          buildBinary(&b, "bufferization.materialize_in_destination", values.items[i], argumentAt(body, i)));
}

static bool run(Pass *pass) {
  MlirSymbolTable symbols = mlirSymbolTableCreate(pass->module);
  OpList functions = compiledFunctions(pass->arena, pass->module);
  EACH(function, functions) {
    int number = 0;
    expandOrderedOps(pass->arena, *function);
    OpList steps = stepsOf(pass->arena, *function);
    EACH(op, steps) {
      if (opIs(*op, "scf.while") && layoutsOf(*op).ptr) yieldInPlace(pass->arena, *op);
      setAttribute(*op, LAYOUTS_ATTRIBUTE, (MlirAttribute){0});
      if (opIs(*op, "fuse.kernel") && resultCount(*op) == segmentSize(*op, 1))
        outline(pass->arena, symbols, *function, *op, number++);
    }
    eraseDeadOps(pass->arena, *function);
    setAttribute(*function, SIGNATURE_ATTRIBUTE, (MlirAttribute){0});
  }
  mlirSymbolTableDestroy(symbols);
  return true;
}

const PassInfo OUTLINE_PASS = {
    .name = "fuse-outline-kernels", .summary = "Make each kernel a function of upstream ops", .run = run};

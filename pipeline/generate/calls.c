// fuse-lower-calls: replaces each function on buffers by native code that has the runtime take each step,
// and by the tables that describe those steps.
#include "dialect/frozen.h"
#include "jit/runtime/abi.h"
#include "pipeline/emit/pointers.h"
#include "pipeline/generate/interface.h"
#include "pipeline/generate/literals.h"
#include "pipeline/linalg/buffers.h"
#include "pipeline/linalg/function.h"
#include "pipeline/linalg/index.h"
#include "pipeline/passes.h"

#include <mlir-c/Dialect/LLVM.h>
#include <string.h>

typedef LIST(int64_t) Numbers;

typedef struct {
  ExprPool *pool;
  Builder b;
  MlirOperation module;
  const char *name;
  ExprList sizes;
  int symbolCount;
  Table sizeValues, bufferNumbers;
  AttributeList buffers;
  Externals *externals;
  MlirValue frame;
  AttributeList steps;
} Tables;

static void addSize(Tables *t, Expr size) {
  if (!size || exprIsConstant(size) || tableGet(&t->sizeValues, size)) return;
  tableSet(&t->sizeValues, size, size);
  PUSH(t->b.arena, t->sizes, size);
}

static void addTypeSizes(Tables *t, MlirType type, bool symbolsOnly) {
  ValueType value = valueType(t->pool, type);
  for (int i = 0; i <= 2 * value.shape.rank; i++) {
    Expr size = i == 2 * value.shape.rank ? value.value
                : i < value.shape.rank    ? value.shape.sizes[i]
                                          : value.strides[i - value.shape.rank];
    if (size && (!symbolsOnly || size->kind == EXPR_SYMBOL)) addSize(t, size);
  }
}

static void addBuffer(Tables *t, MlirValue value, Field place) {
  addTypeSizes(t, typeOf(value), false);
  PUSH(t->b.arena, t->buffers,
       dictionaryAttribute(&t->b, FIELDS({"type", mlirTypeAttrGet(typeOf(value))}, place)));
  tableSet(&t->bufferNumbers, value.ptr, (const void *)(uintptr_t)t->buffers.count);
}

static int64_t numberOf(const Tables *t, MlirValue buffer) {
  return (int64_t)(uintptr_t)tableGet(&t->bufferNumbers, buffer.ptr) - 1;
}

static MlirAttribute defineGlobal(Tables *t, MlirOperation literal) {
  MlirAttribute name =
      stringAttribute(&t->b, arenaFormat(t->b.arena, "fuse.literal.%s.%d", t->name, t->buffers.count));
  defineLiteral(t->pool, t->module, literal, name);
  return name;
}

static MlirAttribute numbersOf(const Tables *t, ValueList buffers) {
  Numbers numbers = {0};
  EACH(buffer, buffers) PUSH(t->b.arena, numbers, numberOf(t, *buffer));
  return mlirDenseI64ArrayGet(t->b.context, numbers.count, numbers.items);
}

static void addStep(Tables *t, MlirOperation op) {
  Arena *arena = t->b.arena;
  for (int i = 0; i < resultCount(op); i++) addBuffer(t, resultAt(op, i), (Field){0});
  MlirAttribute phases = attributeOf(op, "phases");
  for (int i = 0; i < elementCount(phases); i++) {
    static const char *const FIELD_NAMES[] = {"tasks", "work", "scratch"};
    for (int j = 0; j < LENGTH(FIELD_NAMES); j++)
      addSize(t, readSize(t->pool, fieldOf(elementAt(phases, i), FIELD_NAMES[j])));
  }
  LIST(Field) fields = {0};
  for (intptr_t i = 0; i < mlirOperationGetNumAttributes(op); i++) {
    MlirNamedAttribute attribute = mlirOperationGetAttribute(op, i);
    PUSH(arena, fields, (Field){mlirIdentifierStr(attribute.name).data, attribute.attribute});
  }
  PUSH(arena, fields, (Field){"origin", mlirLocationGetAttribute(locationOf(op))});
  PUSH(arena, fields, (Field){"operands", numbersOf(t, operandsOf(arena, op))});
  PUSH(arena, fields, (Field){"results", numbersOf(t, resultsOf(arena, op))});
  PUSH(arena, t->steps, dictionaryAttribute(&t->b, (Fields)ALL(fields)));
}

/// One block of the function that runs the steps.
typedef struct {
  Builder b;
  int firstStride; ///< Steps from here on have no call yet, so that one call can take them all.
} Caller;

static void flushSteps(Tables *t, Caller *caller) {
  Builder *b = &caller->b;
  if (caller->firstStride == t->steps.count) return;
  MlirValue first = buildInteger(b, integerType(b, 64), caller->firstStride);
  MlirValue end = buildInteger(b, integerType(b, 64), t->steps.count);
  callExternal(b, t->externals, RUNTIME_STEPS, (MlirType){0}, VALUES(t->frame, first, end));
  caller->firstStride = t->steps.count;
}

static MlirValue callOnBuffer(Tables *t, Builder *b, const char *function, MlirType result,
                              MlirValue buffer) {
  return callExternal(b, t->externals, function, result,
                      VALUES(t->frame, buildInteger(b, integerType(b, 64), numberOf(t, buffer))));
}

static MlirValue test(Tables *t, Builder *b, MlirValue condition) {
  MlirValue holds = callOnBuffer(t, b, RUNTIME_TEST, integerType(b, 64), condition);
  return compareIntegers(b, INT_NE, holds, buildInteger(b, typeOf(holds), 0));
}

static bool addBlock(Tables *t, MlirBlock block, Builder b);

static bool addControlFlow(Tables *t, Builder *b, MlirOperation op) {
  bool isLoop = opIs(op, "fuse.while");
  Builder first = builderInNewBlock(b, 0, NULL), second = builderInNewBlock(b, 0, NULL);
  MlirValue condition = isLoop ? (MlirValue){0} : test(t, b, operandAt(op, 0));
  buildOp(b, isLoop ? "scf.while" : "scf.if",
          (OpParts){.operands = {!isLoop, &condition}, .regions = BLOCKS(first.block, second.block)});
  if (!addBlock(t, blockOf(op, 0), first) || !addBlock(t, blockOf(op, 1), second)) return false;
  if (isLoop) condition = test(t, &first, operandAt(terminatorOf(op, 0), 0));
  buildOp(&first, isLoop ? "scf.condition" : "scf.yield", (OpParts){.operands = {isLoop, &condition}});
  buildOp(&second, "scf.yield", (OpParts){0});
  return true;
}

static bool addOp(Tables *t, Caller *caller, MlirOperation op) {
  if (opIs(op, "fuse.launch") || opIs(op, "fuse.call_out")) {
    caller->b.origin = caller->firstStride == t->steps.count ? locationOf(op) : caller->b.origin;
    addStep(t, op);
  } else if (opIs(op, "fuse.alloc") && attributeOf(op, "offset").ptr) {
    addSize(t, readSize(t->pool, attributeOf(op, "offset")));
    addBuffer(t, resultAt(op, 0),
              (Field){attributeOf(op, CACHED_ATTRIBUTE).ptr ? "kept" : "offset", attributeOf(op, "offset")});
  } else if (opIs(op, "fuse.literal") || opIs(op, "fuse.size")) {
    addBuffer(t, resultAt(op, 0),
              (Field){"global", opIs(op, "fuse.size") ? (MlirAttribute){0} : defineGlobal(t, op)});
  } else if (opIs(op, "fuse.release") ||
             ((opIs(op, "fuse.if") || opIs(op, "fuse.while")) && !resultCount(op))) {
    flushSteps(t, caller);
    caller->b.origin = locationOf(op);
    if (!regionCount(op)) callOnBuffer(t, &caller->b, RUNTIME_RELEASE, (MlirType){0}, operandAt(op, 0));
    else if (!addControlFlow(t, &caller->b, op)) return false;
    caller->firstStride = t->steps.count;
  } else if (!opIs(op, "func.return") && !opIs(op, "fuse.yield")) {
    return errorAt(t->b.arena, locationOf(op),
                   "'%s' is left; run fuse-vectorize, fuse-lower-reference and fuse-plan-memory first",
                   opName(op));
  }
  return true;
}

static bool addBlock(Tables *t, MlirBlock block, Builder b) {
  Caller caller = {b, t->steps.count};
  EACH_OP(op, block)
    if (!addOp(t, &caller, op)) return false;
  flushSteps(t, &caller);
  return true;
}

typedef struct {
  Builder b;
  Table values;
  Expr unbound;
} Evaluation;

static MlirValue evaluateSize(Expr size, void *data) {
  Evaluation *e = data;
  MlirValue value = {tableGet(&e->values, size)};
  if (value.ptr) return value;
  if (size->kind == EXPR_SYMBOL) e->unbound = size;
  value = buildExpr(&e->b, integerType(&e->b, 64), size->kind == EXPR_SYMBOL ? exprScale(size, 0) : size,
                    evaluateSize, e);
  tableSet(&e->values, size, value.ptr);
  return value;
}

/// Whether any of the block's arithmetic wraps.
static MlirValue anyOverflow(Builder *b) {
  static const char *const CHECKED[][2] = {{"arith.addi", "llvm.intr.sadd.with.overflow"},
                                           {"arith.subi", "llvm.intr.ssub.with.overflow"},
                                           {"arith.muli", "llvm.intr.smul.with.overflow"}};
  MlirType flag = integerType(b, 1);
  MlirType pair = mlirLLVMStructTypeLiteralGet(b->context, 2, (MlirType[]){integerType(b, 64), flag}, false);
  OpList ops = opsOf(b->arena, b->block);
  MlirValue any = buildInteger(b, flag, 0);
  EACH(op, ops) {
    for (int i = 0; i < LENGTH(CHECKED); i++) {
      if (!opIs(*op, CHECKED[i][0])) continue;
      MlirValue both = buildValue(b, CHECKED[i][1], pair, VALUES(operandAt(*op, 0), operandAt(*op, 1)));
      Field second = {"position", mlirDenseI64ArrayGet(b->context, 1, (int64_t[]){1})};
      any = buildBinary(b, "arith.ori", any,
                        buildValueWith(b, "llvm.extractvalue", flag, VALUES(both), FIELDS(second)));
    }
  }
  return any;
}

static bool defineEvaluation(Tables *t, const char *name) {
  Evaluation e = {builderInNewBlock(&t->b, 1, (MlirType[]){pointerType(&t->b)}), {.arena = t->b.arena}, NULL};
  MlirType word = integerType(&e.b, 64);
  for (int i = 0; i < t->sizes.count; i++) {
    MlirValue slot = elementPointer(&e.b, argumentAt(e.b.block, 0), word, buildInteger(&e.b, word, i));
    if (i < t->symbolCount) tableSet(&e.values, t->sizes.items[i], loadFrom(&e.b, slot, word).ptr);
    else storeTo(&e.b, slot, evaluateSize(t->sizes.items[i], &e));
  }
  if (t->symbolCount && t->sizes.count > t->symbolCount) {
    MlirValue overflows = anyOverflow(&e.b), first = {tableGet(&e.values, t->sizes.items[0])};
    storeTo(&e.b, argumentAt(e.b.block, 0),
            buildSelect(&e.b, overflows, buildInteger(&e.b, word, INT64_MIN), first));
  }
  defineFunction(&e.b, t->module, name);
  return !e.unbound ||
         errorAt(t->b.arena, t->b.origin,
                 "the size '%s' has no value: it must be a whole size or stride of an input, or a size input",
                 e.unbound->name);
}

static bool lowerFunction(Pass *pass, Externals *externals, MlirOperation function, Field *interface) {
  Arena *arena = pass->arena;
  const char *runName = stringOf(attributeOf(function, "sym_name"));
  MlirAttribute requirements = attributeOf(function, REQUIREMENTS_ATTRIBUTE),
                arenaBytes = attributeOf(function, ARENA_ATTRIBUTE);
  if (!arenaBytes.ptr || strncmp(runName, RUN_PREFIX, strlen(RUN_PREFIX)) != 0)
    return errorAt(arena, locationOf(function),
                   "the function's memory is not planned; run fuse-plan-memory first");
  Tables t = {.pool = poolFor(arena, function),
              .b = builderBefore(arena, function),
              .module = pass->module,
              .externals = externals,
              .name = runName + strlen(RUN_PREFIX),
              .sizeValues = {.arena = arena},
              .bufferNumbers = {.arena = arena}};
  MlirBlock body = blockOf(function, 0);
  for (intptr_t i = 0; i < mlirFunctionTypeGetNumInputs(signatureOf(function)); i++)
    addTypeSizes(&t, typeOf(argumentAt(body, (int)i)), true);
  t.symbolCount = t.sizes.count;
  for (int i = 0; i < argumentCount(body); i++) addBuffer(&t, argumentAt(body, i), (Field){0});
  Builder run = builderInNewBlock(&t.b, 1, (MlirType[]){pointerType(&t.b)});
  t.frame = argumentAt(run.block, 0);
  if (!addBlock(&t, body, run)) {
    mlirBlockDestroy(run.block);
    return false;
  }
  addSize(&t, readSize(t.pool, arenaBytes));
  for (int i = 0; i < elementCount(requirements); i++)
    addSize(&t, readSize(t.pool, fieldOf(elementAt(requirements, i), "value")));
  const char *evaluateName = arenaFormat(arena, "fuse.evaluate.%s", t.name);
  Positions frozen = frozenArguments(arena, function);
  bool evaluates = defineEvaluation(&t, evaluateName);
  Fields fields =
      FIELDS({"run", stringAttribute(&run, runName)}, {"evaluate", stringAttribute(&run, evaluateName)},
             {"signature", attributeOf(function, SIGNATURE_ATTRIBUTE)},
             {"sizes", writeSizes(run.context, t.sizes.count, t.sizes.items)}, {"arena_bytes", arenaBytes},
             {"requirements", requirements}, {"buffers", arrayAttribute(&run, t.buffers)},
             {"steps", arrayAttribute(&run, t.steps)}, {"writes", attributeOf(function, WRITES_ATTRIBUTE)},
             {"kept_bytes", attributeOf(function, CACHED_BYTES_ATTRIBUTE)},
             {"frozen", mlirDenseI64ArrayGet(run.context, frozen.count, frozen.items)});
  *interface = (Field){t.name, dictionaryAttribute(&run, fields)};
  mlirOperationDestroy(function);
  defineFunction(&run, pass->module, runName);
  return evaluates;
}

static bool run(Pass *pass) {
  Externals externals = externalsOf(pass->arena, pass->module);
  OpList functions = compiledFunctions(pass->arena, pass->module);
  Field *interfaces = NEW(pass->arena, Field, functions.count);
  for (int i = 0; i < functions.count; i++)
    if (!lowerFunction(pass, &externals, functions.items[i], &interfaces[i])) return false;
  // The loads of these have become constants.
  EACH_OP(op, blockOf(pass->module, 0))
    if (opIs(op, "ml_program.global") || opIs(op, "memref.global")) mlirOperationDestroy(op);
  Builder b = builderAtEnd(pass->arena, blockOf(pass->module, 0), locationOf(pass->module));
  if (functions.count)
    setAttribute(pass->module, INTERFACE_ATTRIBUTE,
                 dictionaryAttribute(&b, (Fields){functions.count, interfaces}));
  return true;
}

const PassInfo LOWER_CALLS_PASS = {.name = "fuse-lower-calls",
                                   .summary = "Turn launches and call-outs into calls of the runtime",
                                   .run = run};

// fuse-lower-reference: lowers each reference kernel with upstream's one-shot bufferization and scalar
// loops. It shares no arithmetic or indexing with the vectorizer, which makes it an oracle.
#include "dialect/origins.h"
#include "jit/runtime/abi.h"
#include "pipeline/generate/launch.h"
#include "pipeline/generate/verification.h"
#include "pipeline/linalg/ordered.h"
#include "pipeline/linalg/scalar_ops.h"
#include "pipeline/passes.h"
#include "pipeline/prepare/divisions.h"

#include <mlir-c/Dialect/LLVM.h>

#define TO_BUFFERS                                                                                           \
  "one-shot-bufferize{allow-return-allocs-from-loops=true},buffer-deallocation-pipeline,convert-"            \
  "bufferization-to-memref"
static const char *const TO_LOOPS =
    "func.func(linalg-generalize-named-ops,convert-elementwise-to-linalg)," TO_BUFFERS
    ",convert-linalg-to-loops";
static const char *const TO_LLVM = "expand-strided-metadata,lower-affine,"
                                   "math-extend-to-supported-types{target-type=f32},convert-math-to-funcs,"
                                   "convert-math-to-llvm,convert-math-to-libm,"
                                   "arith-emulate-unsupported-floats{source-types=bf16 "
                                   "target-type=f32},arith-expand{include-bf16=true},convert-scf-to-cf,"
                                   "finalize-memref-to-llvm{use-generic-functions=true},"
                                   "convert-to-llvm,reconcile-unrealized-casts";

typedef struct {
  Builder b;
  MlirValue arguments;
  SizeOperands *sizes;
} Entry;

static MlirValue insertField(Builder *b, MlirValue descriptor, MlirValue value, int field, int item) {
  Field position = {"position", mlirDenseI64ArrayGet(b->context, item < 0 ? 1 : 2, (int64_t[]){field, item})};
  return buildValueWith(b, "llvm.insertvalue", typeOf(descriptor), VALUES(descriptor, value),
                        FIELDS(position));
}

/// A memref over operand `position` of the launch, to stand for a tensor of `tensorType`.
static MlirValue memrefOf(Entry *entry, int position, const ValueType *type, MlirType tensorType) {
  Builder *b = &entry->b;
  int rank = type->shape.rank;
  MlirType word = integerType(b, 64), array = mlirLLVMArrayTypeGet(word, (unsigned)rank);
  MlirType fields[] = {pointerType(b), pointerType(b), word, array, array};
  MlirValue data = loadWord(b, entry->arguments, 1 + position, pointerType(b));
  MlirValue descriptor =
      buildValue(b, "llvm.mlir.poison", mlirLLVMStructTypeLiteralGet(b->context, rank ? 5 : 3, fields, false),
                 (Values){0});
  descriptor = insertField(b, insertField(b, descriptor, data, 0, -1), data, 1, -1);
  descriptor = insertField(b, descriptor, buildInteger(b, word, 0), 2, -1);
  int64_t sizes[MAX_RANK], strides[MAX_RANK];
  for (int i = 0; i < rank; i++) {
    descriptor =
        insertField(b, descriptor, loadSize(b, entry->arguments, entry->sizes, type->shape.sizes[i]), 3, i);
    descriptor =
        insertField(b, descriptor, loadSize(b, entry->arguments, entry->sizes, type->strides[i]), 4, i);
    sizes[i] = mlirShapedTypeGetDimSize(tensorType, i);
    strides[i] = mlirShapedTypeGetDynamicStrideOrOffset();
  }
  MlirAttribute layout =
      type->hasStrides ? mlirStridedLayoutAttrGet(b->context, 0, rank, strides) : (MlirAttribute){0};
  MlirType memref = mlirMemRefTypeGet(elementOf(tensorType), rank, sizes, layout, (MlirAttribute){0});
  return buildValue(b, "builtin.unrealized_conversion_cast", memref, VALUES(descriptor));
}

static MlirValue inputOf(Entry *entry, int position, const ValueType *type, MlirType wanted) {
  Builder *b = &entry->b;
  if (mlirTypeIsATensor(wanted)) {
    MlirValue memref = memrefOf(entry, position, type, wanted);
    return buildValueWith(b, "bufferization.to_tensor", wanted, VALUES(memref),
                          FIELDS({"restrict", mlirUnitAttrGet(b->context)}));
  }
  if (type->value)
    return buildValue(b, "arith.index_cast", wanted,
                      VALUES(loadSize(b, entry->arguments, entry->sizes, type->value)));
  MlirValue address = loadWord(b, entry->arguments, 1 + position, pointerType(b));
  if (!mlirTypeIsAIndex(wanted)) return loadFrom(b, address, wanted);
  return buildValue(b, "arith.index_cast", wanted, VALUES(loadFrom(b, address, integerType(b, 64))));
}

/// A failed assertion leaves the kernel through the runtime, where upstream's lowering would abort.
static void replaceAssertions(Arena *arena, Externals *externals, MlirValue frame, OpList assertions,
                              int firstNumber) {
  for (int i = 0; i < assertions.count; i++) {
    Builder b = builderBefore(arena, assertions.items[i]);
    // A branch, since within one block LLVM may schedule a division before the call that should prevent it.
    Builder passed = builderInNewBlock(&b, 0, NULL), failed = builderInNewBlock(&b, 0, NULL);
    callExternal(&failed, externals, RUNTIME_ABANDON, (MlirType){0},
                 VALUES(frame, buildInteger(&failed, integerType(&b, 64), firstNumber + i)));
    buildOp(&passed, "scf.yield", (OpParts){0});
    buildOp(&failed, "scf.yield", (OpParts){0});
    buildOp(&b, "scf.if",
            (OpParts){.operands = VALUES(operandAt(assertions.items[i], 0)),
                      .regions = BLOCKS(passed.block, failed.block)});
    mlirOperationDestroy(assertions.items[i]);
  }
}

/// Lets a cancelled call leave the loops that need not end, and the outermost of those that count.
static void pollInLoops(Arena *arena, Externals *externals, MlirValue frame, MlirOperation function) {
  OpList ops = opsWithin(arena, function);
  EACH(op, ops) {
    if (!opIs(*op, "scf.while") &&
        !(opIs(*op, "scf.for") && !opIs(mlirOperationGetParentOperation(*op), "scf.for")))
      continue;
    Builder b = builderBefore(arena, terminatorOf(*op, 0));
    b.origin = locationOf(*op);
    MlirValue none = buildInteger(&b, integerType(&b, 64), 0);
    callExternal(&b, externals, RUNTIME_STEPS, (MlirType){0}, VALUES(frame, none, none));
  }
}

/// Upstream would write these as exp(x) - 1 and log(1 + x), which lose all precision near 0.
static void callLibm(Arena *arena, Externals *externals, MlirOperation kernel) {
  OpList ops = opsWithin(arena, kernel);
  EACH(op, ops) {
    if (!(opIs(*op, "math.expm1") || opIs(*op, "math.log1p")) || !mlirTypeIsAFloat(typeOf(resultAt(*op, 0))))
      continue;
    Builder b = builderBefore(arena, *op);
    MlirValue x = operandAt(*op, 0);
    MlirType type = typeOf(x), wide = mlirF64TypeGet(b.context);
    if (mlirFloatTypeGetWidth(type) > 64) continue;
    bool widens = !mlirTypeEqual(type, wide);
    x = callExternal(&b, externals, findScalarOp(opName(*op))->function, wide,
                     VALUES(widens ? buildValue(&b, "arith.extf", wide, VALUES(x)) : x));
    if (widens) x = buildValue(&b, "arith.truncf", mlirF32TypeGet(b.context), VALUES(x));
    if (!mlirTypeEqual(type, typeOf(x))) x = buildValue(&b, "arith.truncf", type, VALUES(x));
    mlirValueReplaceAllUsesOfWith(resultAt(*op, 0), x);
    mlirOperationDestroy(*op);
  }
}

/// Upstream would expand these to comparisons, which take 0 and -0 to be equal.
static void keepExtremes(Arena *arena, MlirOperation module) {
  OpList ops = opsWithin(arena, module);
  EACH(op, ops) {
    bool isMaximum = opIs(*op, "arith.maximumf");
    if ((!isMaximum && !opIs(*op, "arith.minimumf")) || !isScalarOrRow(typeOf(resultAt(*op, 0)))) continue;
    Builder b = builderBefore(arena, *op);
    MlirType type = typeOf(resultAt(*op, 0)), wide = shapedLike(type, mlirF32TypeGet(b.context));
    bool widens = typeBytes(type) < 4;
    MlirValue x[2];
    for (int i = 0; i < 2; i++)
      x[i] = widens ? buildValue(&b, "arith.extf", wide, VALUES(operandAt(*op, i))) : operandAt(*op, i);
    MlirValue extreme = buildBinary(&b, isMaximum ? "llvm.intr.maximum" : "llvm.intr.minimum", x[0], x[1]);
    mlirValueReplaceAllUsesOfWith(resultAt(*op, 0),
                                  widens ? buildValue(&b, "arith.truncf", type, VALUES(extreme)) : extreme);
    mlirOperationDestroy(*op);
  }
}

static void moveBody(Entry *entry, ExprPool *pool, MlirOperation kernel, MlirOperation copy) {
  Builder *b = &entry->b;
  MlirBlock body = blockOf(copy, 0);
  MlirOperation yield = mlirBlockGetTerminator(body);
  int inputs = argumentCount(body);
  for (int i = 0; i < inputs; i++) {
    ValueType type = valueType(pool, typeOf(operandAt(kernel, i)));
    mlirValueReplaceAllUsesOfWith(argumentAt(body, i), inputOf(entry, i, &type, typeOf(argumentAt(body, i))));
  }
  EACH_OP(op, body) {
    if (op.ptr == yield.ptr) continue;
    mlirOperationRemoveFromParent(op);
    insertOp(b, op);
  }
  for (int i = 0; i < operandCount(yield); i++) {
    ValueType type = valueType(pool, typeOf(operandAt(kernel, inputs + i)));
    MlirValue result = operandAt(yield, i), memref = memrefOf(entry, inputs + i, &type, typeOf(result));
    buildOp(b, "bufferization.materialize_in_destination",
            (OpParts){.operands = VALUES(result, memref),
                      .attributes = FIELDS({"writable", mlirUnitAttrGet(b->context)})});
  }
}

/// Upstream passes drop some locations. Helpers that several kernels need are kept once.
static void adoptFunctions(KernelCompiler *compiler, MlirOperation lowered, MlirLocation origin) {
  OpList ops = opsWithin(compiler->pass->arena, lowered);
  EACH(op, ops)
    if (!hasOrigin(locationOf(*op))) mlirOperationSetLocation(*op, origin);
  MlirSymbolTable symbols = mlirSymbolTableCreate(compiler->pass->module);
  EACH_OP(op, blockOf(lowered, 0)) {
    MlirStringRef name = mlirStringAttrGetValue(attributeOf(op, "sym_name"));
    if (!opIs(op, "llvm.mlir.global")) continue;
    MlirAttribute unique =
        mlirStringAttrGet(mlirLocationGetContext(origin),
                          stringRef(arenaFormat(compiler->pass->arena, "%.*s.%d", (int)name.length, name.data,
                                                compiler->functionCount)));
    mlirSymbolTableReplaceAllSymbolUses(name, mlirStringAttrGetValue(unique), lowered);
    setAttribute(op, "sym_name", unique);
  }
  EACH_OP(op, blockOf(lowered, 0)) {
    if (mlirSymbolTableLookup(symbols, mlirStringAttrGetValue(attributeOf(op, "sym_name"))).ptr) continue;
    mlirOperationRemoveFromParent(op);
    mlirBlockAppendOwnedOperation(blockOf(compiler->pass->module, 0), op);
  }
  mlirSymbolTableDestroy(symbols);
}

/// Upstream's conversions leave alone what they do not know.
static bool checkLowered(Arena *arena, MlirOperation lowered) {
  OpList ops = opsWithin(arena, lowered);
  EACH(op, ops)
    if (!opInDialect(*op, "llvm") && !opInDialect(*op, "builtin"))
      return errorAt(arena, locationOf(*op), "'%s' cannot be compiled: no pass lowers it with these types",
                     opName(*op));
  return true;
}

static MlirValue frameIn(Builder *b) {
  return loadWord(b, argumentAt(b->block, PARAMETER_ARGUMENTS), 0, pointerType(b));
}

/// For a function that has become loops, and may have gained assertions on the way.
static void guardLoops(Arena *arena, MlirOperation module, MlirBlock body, int firstNumber,
                       KernelCode *code) {
  Externals externals = externalsOf(arena, module);
  Builder b = builderBefore(arena, mlirBlockGetFirstOperation(body));
  b.origin = locationOf(mlirBlockGetParentOperation(body));
  MlirValue frame = frameIn(&b);
  MlirOperation function = mlirBlockGetParentOperation(body);
  // Upstream may add a helper, which has no frame and reads only its own tables.
  OpList all = assertionsOf(arena, module), added = assertionsOf(arena, function);
  EACH(assertion, all)
    if (!isWithin(*assertion, function)) mlirOperationDestroy(*assertion);
  code->addedChecks = describeChecks(&b, added);
  replaceAssertions(arena, &externals, frame, added, firstNumber);
  wrapQuotients(arena, module);
  keepExtremes(arena, module);
  pollInLoops(arena, &externals, frame, function);
}

static bool lowerKernel(KernelCompiler *compiler, MlirOperation kernel, KernelCode *code) {
  ExprPool *pool = compiler->analysis->pool;
  MlirOperation module = mlirModuleGetOperation(mlirModuleCreateEmpty(locationOf(kernel)));
  MlirOperation copy = mlirOperationClone(kernel);
  Builder outer = builderBefore(pool->arena, kernel);
  Externals externals = externalsOf(pool->arena, module);
  Entry entry = {beginKernelFunction(&outer), {0}, &code->sizes};
  entry.arguments = argumentAt(entry.b.block, PARAMETER_ARGUMENTS);
  code->sizes.first = operandCount(kernel);
  expandOrderedOps(pool->arena, copy);
  OpList given = assertionsOf(pool->arena, copy);
  replaceAssertions(pool->arena, &externals, frameIn(&entry.b), given, 0);
  callLibm(pool->arena, &externals, copy);
  moveBody(&entry, pool, kernel, copy);
  mlirOperationDestroy(copy);
  Expr one = exprConstant(pool, 1);
  addKernelPhase(compiler, code, &entry.b, module, (PhaseSizes){one, one, exprConstant(pool, 0), 1});
  bool lowered = needsVerification(compiler->analysis, kernel)
                     ? lowerWithVerification(pool->arena, module, TO_BUFFERS)
                     : runPipeline(pool->arena, module, TO_LOOPS);
  if (lowered) guardLoops(pool->arena, module, entry.b.block, given.count, code);
  lowered = lowered && runPipeline(pool->arena, module, TO_LLVM) && checkLowered(pool->arena, module);
  if (lowered) adoptFunctions(compiler, module, locationOf(kernel));
  mlirOperationDestroy(module);
  return lowered;
}

static bool run(Pass *pass) { return launchKernels(pass, true, lowerKernel); }

const PassInfo LOWER_REFERENCE_PASS = {.name = "fuse-lower-reference",
                                       .summary = "Lower reference kernels with upstream's scalar loops",
                                       .run = run};

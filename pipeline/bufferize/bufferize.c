// fuse-bufferize: gives each tensor between kernels a buffer with a layout.
//
// Each block must end with some values in given buffers: the outputs, the written inputs, and what a branch
// or a loop passes on. A step writes such a buffer directly if its old contents are dead by then, and a
// scatter or a loop updates the buffer of a dead operand. Anything else is a `fuse.alloc`, and is copied
// where it must be. The bodies of kernels stay on tensors.
#include "dialect/frozen.h"
#include "dialect/glue.h"
#include "pipeline/bufferize/reuse.h"
#include "pipeline/linalg/buffers.h"
#include "pipeline/passes.h"

typedef struct {
  Analysis *analysis;
  bool inPlace;
  Builder constants; ///< Before the steps, so that every block can use what it makes.
  Table buffers;     ///< From a value on tensors to its buffer or size.
  Table layouts;     ///< From an operand of a call-out to the type that it must have.
  Table ties;
  AttributeList requirements;
  Table counted; ///< The numbers of elements that have a requirement.
} Bufferizer;

/// `value` must end up in `buffer`, which starts with the contents `old`, if that is not null.
typedef struct {
  MlirValue value, buffer, old;
} Goal;
typedef LIST(Goal) Goals;

/// One block while its steps are rebuilt.
typedef struct {
  Bufferizer *z;
  Builder b;
  uintptr_t now;  ///< The position of the step, from 1.
  Table lastUses; ///< From a value to such a position.
  Table wanted;   ///< From a value to the buffer that it would best be in.
  /// From each buffer that the block may write to the value that is in it, or to itself if there is none.
  Table holders;
} Block;

static ValueType storedType(Bufferizer *z, MlirValue tensor, MlirAttribute order) {
  DType dtype;
  dtypeOf(elementOf(typeOf(tensor)), &dtype);
  ValueType type = denseType(dtype, *shapeOf(z->analysis, tensor));
  if (!order.ptr || !mlirAttributeIsADenseI64Array(order) ||
      mlirDenseArrayGetNumElements(order) != type.shape.rank)
    return type;
  Expr strides[MAX_RANK] = {0}, stride = exprConstant(z->analysis->pool, 1);
  for (int i = type.shape.rank - 1; i >= 0; i--) {
    int64_t dim = mlirDenseI64ArrayGetElement(order, i);
    if (dim < 0 || dim >= type.shape.rank || strides[dim]) return type;
    strides[dim] = stride;
    stride = exprMultiply(stride, type.shape.sizes[dim]);
  }
  setStrides(&type, strides);
  return type;
}

static MlirValue bufferOf(Bufferizer *z, MlirValue value) {
  MlirValue buffer = {tableGet(&z->buffers, value.ptr)};
  if (buffer.ptr) return buffer;
  if (isTensor(value)) {
    ValueType type = storedType(z, value, (MlirAttribute){0});
    buffer = buildValueWith(&z->constants, "fuse.literal", writeType(z->constants.context, &type),
                            (Values){0}, FIELDS({"value", constantOf(value)}));
  } else {
    MlirType type = glueSizeTypeGet(writeSize(z->constants.context, sizeOf(z->analysis, value)));
    buffer = buildValue(&z->constants, "fuse.size", type, (Values){0});
  }
  tableSet(&z->buffers, value.ptr, buffer.ptr);
  return buffer;
}

static MlirValue settle(Block *block, MlirValue value, MlirValue buffer) {
  tableSet(&block->z->buffers, value.ptr, buffer.ptr);
  tableSet(&block->holders, buffer.ptr, value.ptr);
  return buffer;
}

static uintptr_t lastUseOf(const Block *block, MlirValue value) {
  return (uintptr_t)tableGet(&block->lastUses, value.ptr);
}

static MlirValue allocate(Block *block, MlirType type) {
  return buildValue(&block->b, "fuse.alloc", type, (Values){0});
}

/// A kernel that yields its one argument. `like` is a tensor of the same sizes.
static void copy(Block *block, MlirValue like, MlirValue source, MlirValue target, const char *reason) {
  Builder *b = &block->b, body = builderInNewBlock(b, 1, (MlirType[]){typeOf(like)});
  const Shape *shape = shapeOf(block->z->analysis, like);
  buildOp(&body, "fuse.yield", (OpParts){.operands = VALUES(argumentAt(body.block, 0))});
  MlirAttribute loops = mlirDenseI64ArrayGet(b->context, shape->rank, (int64_t[]){0, 1, 2, 3, 4, 5, 6, 7});
  Fields fields = FIELDS(
      segmentsField(b, 2, (int32_t[]){1, 1}), {"loops", writeSizes(b->context, shape->rank, shape->sizes)},
      {"shared_loops", loops}, {"output_loops", mlirArrayAttrGet(b->context, 1, &loops)},
      {"boundary", stringAttribute(b, reason)},
      {"reference", stringAttribute(b, block->z->inPlace ? NULL : "a copy: this is the reference pipeline")});
  buildOp(b, "fuse.kernel", (OpParts){VALUES(source, target), {0}, fields, BLOCKS(body.block)});
}

static void skew(ValueType *type, int64_t dim) {
  enum { CLASHING_BYTES = 512 };
  int order[MAX_RANK], bytes = dtypeBytes(type->dtype);
  if (dim < 0 || dim >= type->shape.rank || !memoryOrder(type, order) ||
      !exprIsConstant(type->strides[dim]) || type->strides[dim]->value % (CLASHING_BYTES / bytes))
    return;
  Expr stride = NULL;
  for (int i = type->shape.rank - 1; i >= 0; i--) {
    if (order[i] == dim) stride = exprOffset(type->strides[dim], BUFFER_ALIGNMENT / bytes);
    if (!stride) continue;
    type->strides[order[i]] = stride;
    stride = exprMultiply(stride, type->shape.sizes[order[i]]);
  }
  type->hasStrides = true;
}

static MlirType layoutFor(Bufferizer *z, MlirValue result) {
  MlirOperation step = definerOf(result);
  int number = (int)mlirOpResultGetResultNumber(result);
  MlirType type = {tableGet(&z->layouts, result.ptr)};
  if (type.ptr) return type;
  MlirOperation producer =
      opIs(step, "fuse.kernel") ? definerOf(operandAt(terminatorOf(step, 0), number)) : (MlirOperation){0};
  ValueType stored =
      storedType(z, result, producer.ptr ? attributeOf(producer, ORDER_ATTRIBUTE) : (MlirAttribute){0});
  MlirAttribute skewed = producer.ptr ? attributeOf(producer, SKEW_ATTRIBUTE) : (MlirAttribute){0};
  if (skewed.ptr && isI64(skewed)) skew(&stored, integerOf(skewed));
  if (layoutsOf(step).ptr) {
    int order[MAX_RANK];
    ValueType declared = valueType(z->analysis->pool, mlirFunctionTypeGetResult(layoutsOf(step), number));
    if (memoryOrder(&declared, order)) stored = declared;
  }
  return writeType(mlirOperationGetContext(step), &stored);
}

/// The buffer in which the result is wanted, if the step may write that; otherwise a new one.
static MlirValue freshBuffer(Block *block, MlirValue result, bool mayOverwrite) {
  MlirValue buffer = {tableGet(&block->wanted, result.ptr)},
            holder = {buffer.ptr ? tableGet(&block->holders, buffer.ptr) : NULL};
  bool isFree = holder.ptr == buffer.ptr ||
                (block->z->inPlace && (lastUseOf(block, holder) < block->now ||
                                       (mayOverwrite && lastUseOf(block, holder) == block->now &&
                                        definerOf(holder).ptr != definerOf(result).ptr &&
                                        canOverwrite(block->z->analysis, result, holder))));
  return settle(block, result, buffer.ptr && isFree ? buffer : allocate(block, layoutFor(block->z, result)));
}

/// Gives `result` the buffer of the operand that it is tied to, if nothing else needs what that holds.
static bool takeOver(Block *block, MlirValue result, MlirValue tied) {
  MlirValue buffer = {tableGet(&block->z->buffers, tied.ptr)};
  bool takes = block->z->inPlace && buffer.ptr && tableGet(&block->holders, buffer.ptr) == tied.ptr &&
               lastUseOf(block, tied) == block->now && onlyUpdates(result, tied);
  if (takes) settle(block, result, buffer);
  return takes;
}

/// A buffer for `result` that starts with the contents of `tied`.
static MlirValue updatedBuffer(Block *block, MlirValue result, MlirValue tied) {
  if (!takeOver(block, result, tied))
    copy(block, tied, bufferOf(block->z, tied), freshBuffer(block, result, false),
         "it is a copy for a scatter or a loop to change, because the original is an input or is needed "
         "again");
  return bufferOf(block->z, result);
}

/// Builds `op` again on buffers, and moves its body there.
static MlirOperation rebuild(Block *block, MlirOperation op, ValueList operands, TypeList results) {
  MlirOperation step = buildLike(&block->b, opName(op), op, (Values)ALL(operands), (Types)ALL(results));
  setAttribute(step, "signature", (MlirAttribute){0});
  return step;
}

static bool checkStorable(Block *block, MlirValue value) {
  Bufferizer *z = block->z;
  DType dtype;
  bool hasSource =
      constantOf(value).ptr || opIs(definerOf(value), "fuse.kernel") || layoutsOf(definerOf(value)).ptr;
  if (tableGet(&z->buffers, value.ptr) ||
      (isTensor(value) ? hasSource && shapeOf(z->analysis, value) && dtypeOf(elementOf(typeOf(value)), &dtype)
                       : sizeOf(z->analysis, value) != NULL))
    return true;
  return errorAt(block->b.arena, block->b.origin, "a value of type %s cannot be kept in a buffer",
                 typeString(block->b.arena, typeOf(value)));
}

static void addRequirement(Block *block, Expr value, bool isEquality, FuseStatusCode code,
                           MlirAttribute message) {
  Builder *b = &block->b;
  Fields fields =
      FIELDS({"value", writeSize(b->context, value)},
             {"is_equality", mlirBoolAttrGet(b->context, isEquality)}, {"code", integerAttribute(b, code)},
             {"message", message}, {"origin", mlirLocationGetAttribute(b->origin)});
  PUSH(b->arena, block->z->requirements, dictionaryAttribute(b, fields));
}

/// A call checks each size that it evaluates for overflow. These requirements always hold, and make it
/// evaluate the sizes of tensors that are never stored.
static void requireCountable(Block *block, MlirOperation kernel) {
  Analysis *a = block->z->analysis;
  EACH_OP(op, blockOf(kernel, 0)) {
    const Shape *shape = resultCount(op) && isTensor(resultAt(op, 0)) ? shapeOf(a, resultAt(op, 0)) : NULL;
    Expr total = shape ? elementTotal(a->pool, shape) : NULL;
    if (!total || total->kind <= EXPR_SYMBOL || tableGet(&block->z->counted, total)) continue;
    tableSet(&block->z->counted, total, total);
    addRequirement(block, exprMax(total, exprConstant(a->pool, 0)), false, FUSE_ERROR_ARGUMENT,
                   stringAttribute(&block->b, "a size overflows 64 bits"));
  }
}

static bool bufferizeKernel(Block *block, MlirOperation kernel) {
  requireCountable(block, kernel);
  ValueList operands = {0};
  for (int i = 0; i < segmentSize(kernel, 0); i++) {
    if (!checkStorable(block, operandAt(kernel, i))) return false;
    PUSH(block->b.arena, operands, bufferOf(block->z, operandAt(kernel, i)));
  }
  for (int i = 0; i < resultCount(kernel); i++) {
    MlirValue result = resultAt(kernel, i), tied = tiedOperand(&block->z->ties, result);
    if (!checkStorable(block, result)) return false;
    PUSH(block->b.arena, operands,
         tied.ptr ? updatedBuffer(block, result, tied) : freshBuffer(block, result, true));
  }
  rebuild(block, kernel, operands, (TypeList){0});
  return true;
}

static bool bufferizeCallOut(Block *block, MlirOperation call) {
  ExprPool *pool = block->z->analysis->pool;
  ValueList operands = operandsOf(block->b.arena, call);
  TypeList results = {0};
  for (int i = 0; i < operands.count; i++) {
    if (!checkStorable(block, operandAt(call, i))) return false;
    MlirValue buffer = operands.items[i] = bufferOf(block->z, operandAt(call, i));
    MlirType type = mlirFunctionTypeGetInput(callSignature(call), i);
    if (haveSameLayout(pool, typeOf(buffer), type)) continue;
    operands.items[i] = allocate(block, type);
    copy(block, operandAt(call, i), buffer, operands.items[i], "a call-out needs it in another layout");
  }
  for (int i = 0; i < resultCount(call); i++)
    PUSH(block->b.arena, results, mlirFunctionTypeGetResult(callSignature(call), i));
  MlirOperation step = rebuild(block, call, operands, results);
  for (int i = 0; i < results.count; i++)
    tableSet(&block->z->buffers, resultAt(call, i).ptr, resultAt(step, i).ptr);
  return true;
}

static bool bufferizeBlock(Bufferizer *z, MlirBlock old, Builder b, Goals goals);

/// The buffer that a condition is read from, or null after an error.
static MlirValue conditionBuffer(Block *block, MlirValue condition) {
  MlirOperation unboxing = definerOf(condition);
  if (opIs(unboxing, "tensor.extract") && operandCount(unboxing) == 1)
    return checkStorable(block, operandAt(unboxing, 0)) ? bufferOf(block->z, operandAt(unboxing, 0))
                                                        : (MlirValue){0};
  errorAt(block->b.arena, block->b.origin, "a condition must be read from a tensor of rank 0");
  return (MlirValue){0};
}

/// Rebuilds one block of a branch or a loop. `goals` lack their values, which are what it yields.
static bool bufferizeRegion(Block *outer, MlirOperation op, int region, Goals goals, Builder *inner) {
  MlirBlock old = blockOf(op, region);
  MlirOperation end = mlirBlockGetTerminator(old);
  bool isTest = opIs(end, "scf.condition");
  for (int i = 0; i < goals.count; i++) {
    goals.items[i].value = operandAt(end, isTest + i);
    if (!argumentCount(old)) continue;
    goals.items[i].old = argumentAt(old, i);
    tableSet(&outer->z->buffers, argumentAt(old, i).ptr, goals.items[i].buffer.ptr);
  }
  bool succeeded = bufferizeBlock(outer->z, old, *inner, goals);
  MlirValue condition = succeeded && isTest ? conditionBuffer(outer, operandAt(end, 0)) : (MlirValue){0};
  buildOp(inner, "fuse.yield", (OpParts){.operands = {condition.ptr != NULL, &condition}});
  return succeeded && isTest == (condition.ptr != NULL);
}

static bool bufferizeControlFlow(Block *block, MlirOperation op) {
  bool isLoop = opIs(op, "scf.while");
  MlirValue condition = isLoop ? (MlirValue){0} : conditionBuffer(block, operandAt(op, 0));
  if (!isLoop && !condition.ptr) return false;
  Goals goals = {0};
  for (int i = 0; i < resultCount(op); i++) {
    MlirValue result = resultAt(op, i), tied = tiedOperand(&block->z->ties, result);
    if (isLoop && !checkStorable(block, tied)) return false;
    if (isLoop) updatedBuffer(block, result, tied);
    else if (!tied.ptr || !takeOver(block, result, tied))
      tied = (MlirValue){0}, freshBuffer(block, result, false);
    PUSH(block->b.arena, goals, (Goal){.buffer = bufferOf(block->z, result), .old = tied});
  }
  Builder first = builderInNewBlock(&block->b, 0, NULL), second = builderInNewBlock(&block->b, 0, NULL);
  buildOp(&block->b, isLoop ? "fuse.while" : "fuse.if",
          (OpParts){.operands = {!isLoop, &condition}, .regions = BLOCKS(first.block, second.block)});
  return bufferizeRegion(block, op, 0, goals, &first) && bufferizeRegion(block, op, 1, goals, &second);
}

static bool bufferizeOp(Block *block, MlirOperation op) {
  Builder *b = &block->b;
  Expr value;
  bool isEquality;
  if (opIs(op, "fuse.kernel")) return bufferizeKernel(block, op);
  if (opIs(op, "fuse.call_out")) return bufferizeCallOut(block, op);
  if (layoutsOf(op).ptr) return bufferizeControlFlow(block, op);
  if (opIs(op, "cf.assert") && readComparison(block->z->analysis, operandAt(op, 0), &value, &isEquality)) {
    addRequirement(block, value, isEquality, assertCode(op), attributeOf(op, "msg"));
    return true;
  }
  return opInDialect(op, "arith") || opInDialect(op, "affine") || opIs(op, "tensor.dim") ||
         opIs(op, "tensor.empty") || opIs(op, "tensor.extract") ||
         errorAt(b->arena, b->origin, "'%s' is outside any kernel; run fuse-form-kernels first", opName(op));
}

/// Copies what is not in its buffer yet. A value that is in another's buffer is first taken out of the way.
static bool reachGoals(Block *block, Goals goals) {
  static const char *const REASON = "it is a copy into a tensor that could not be written sooner, since its "
                                    "old contents were still needed or it has another source";
  Table targets = {.arena = block->b.arena};
  MlirValue *sources = NEW(block->b.arena, MlirValue, goals.count + 1);
  for (int i = 0; i < goals.count; i++) {
    if (!isTensor(goals.items[i].value))
      return errorAt(block->b.arena, block->b.origin,
                     "result %d is not a tensor; run fuse-prepare-linalg{box-scalars=true} first", i);
    if (!checkStorable(block, goals.items[i].value)) return false;
    sources[i] = bufferOf(block->z, goals.items[i].value);
    if (sources[i].ptr != goals.items[i].buffer.ptr) tableSet(&targets, goals.items[i].buffer.ptr, sources);
  }
  for (int round = 0; round < 2; round++) {
    for (int i = 0; i < goals.count; i++) {
      const Goal *goal = &goals.items[i];
      if (sources[i].ptr == goal->buffer.ptr || (!round && !tableGet(&targets, sources[i].ptr))) continue;
      ValueType dense = storedType(block->z, goal->value, (MlirAttribute){0});
      MlirValue target = round ? goal->buffer : allocate(block, writeType(block->b.context, &dense));
      MlirLocation outer = enterOrigin(&block->b, mlirValueGetLocation(goal->value));
      copy(block, goal->value, sources[i], target, REASON);
      block->b.origin = outer;
      sources[i] = target;
    }
  }
  return true;
}

static void noteUses(Block *block, MlirOperation user) {
  for (int i = 0; i < operandCount(user); i++)
    tableSet(&block->lastUses, operandAt(user, i).ptr, (void *)block->now);
  for (int region = 0; layoutsOf(user).ptr && region < 2; region++)
    EACH_OP(inner, blockOf(user, region)) noteUses(block, inner);
}

static bool bufferizeBlock(Bufferizer *z, MlirBlock old, Builder b, Goals goals) {
  Table empty = {.arena = b.arena};
  Block block = {z, b, 0, empty, empty, empty};
  MlirOperation end = mlirBlockGetTerminator(old);
  EACH_OP(op, old) {
    block.now++;
    // A result that nothing uses still takes its buffer while the step runs.
    for (int i = 0; i < resultCount(op); i++)
      tableSet(&block.lastUses, resultAt(op, i).ptr, (void *)block.now);
    noteUses(&block, op);
  }
  EACH(goal, goals) {
    tableSet(&block.holders, goal->buffer.ptr, goal->old.ptr ? goal->old.ptr : goal->buffer.ptr);
    for (MlirValue value = goal->value;
         value.ptr && scopeOf(value).ptr == mlirBlockGetParentOperation(old).ptr &&
         !tableGet(&block.wanted, value.ptr);
         value = tiedOperand(&z->ties, value))
      tableSet(&block.wanted, value.ptr, goal->buffer.ptr);
  }
  block.now = 0;
  EACH_OP(op, old) {
    block.now++;
    block.b.origin = z->constants.origin = locationOf(op);
    if (!(op.ptr == end.ptr ? reachGoals(&block, goals) : bufferizeOp(&block, op))) return false;
  }
  return true;
}

/// Gives the new body its arguments. Written inputs come first among the goals, so that they are updated in
/// place.
static Goals bindInterface(Bufferizer *z, MlirOperation function, MlirBlock body) {
  Arena *arena = z->constants.arena;
  MlirType signature = signatureOf(function);
  MlirOperation end = terminatorOf(function, 0);
  ValueList inputs = argumentsOf(arena, blockOf(function, 0));
  int outputs = operandCount(end) - writeCount(function);
  Goals goals = {0};
  for (int i = 0; i < inputs.count; i++)
    tableSet(&z->buffers, inputs.items[i].ptr,
             mlirBlockAddArgument(body, mlirFunctionTypeGetInput(signature, i),
                                  mlirValueGetLocation(inputs.items[i]))
                 .ptr);
  for (int i = 0; i < writeCount(function); i++) {
    MlirValue input = argumentAt(blockOf(function, 0), writtenArgument(function, i));
    PUSH(arena, goals, (Goal){operandAt(end, outputs + i), bufferOf(z, input), input});
  }
  for (int i = 0; i < outputs; i++) {
    MlirValue value = operandAt(end, i);
    PUSH(arena, goals,
         (Goal){
             value,
             mlirBlockAddArgument(body, mlirFunctionTypeGetResult(signature, i), mlirValueGetLocation(value)),
             {0}});
  }
  OpList steps = stepsOf(arena, function);
  EACH(op, steps)
    for (int i = 0; opIs(*op, "fuse.call_out") && i < operandCount(*op); i++)
      tableSet(&z->layouts, operandAt(*op, i).ptr, mlirFunctionTypeGetInput(callSignature(*op), i).ptr);
  return goals;
}

static bool bufferizeFunction(Arena *arena, MlirOperation function, bool inPlace) {
  for (int i = 0; i < writeCount(function); i++)
    if (isFrozenArgument(function, writtenArgument(function, i)))
      return errorAt(arena, locationOf(function), "input %d is frozen, but the graph writes it",
                     writtenArgument(function, i));
  Analysis a = analysisOf(poolFor(arena, function), function);
  Builder outer = builderBefore(arena, function), b = builderInNewBlock(&outer, 0, NULL);
  Table empty = {.arena = arena};
  Bufferizer z = {&a, inPlace, b, empty, empty, empty, {0}, empty};
  z.constants.before = definerOf(buildInteger(&b, indexType(&b), 0));
  bool succeeded = bufferizeBlock(&z, blockOf(function, 0), b, bindInterface(&z, function, b.block));
  mlirOperationDestroy(z.constants.before);
  b.origin = locationOf(terminatorOf(function, 0));
  buildOp(&b, "func.return", (OpParts){0});
  const char *name = arenaFormat(arena, RUN_PREFIX "%s", stringOf(attributeOf(function, "sym_name")));
  TypeList types = typesOf(arena, argumentsOf(arena, b.block));
  MlirType type = mlirFunctionTypeGet(outer.context, types.count, types.items, 0, NULL);
  Fields fields =
      FIELDS({"sym_name", stringAttribute(&outer, name)}, {"function_type", mlirTypeAttrGet(type)},
             {SIGNATURE_ATTRIBUTE, attributeOf(function, SIGNATURE_ATTRIBUTE)},
             {WRITES_ATTRIBUTE, attributeOf(function, WRITES_ATTRIBUTE)},
             {HINTS_ATTRIBUTE, attributeOf(function, HINTS_ATTRIBUTE)},
             {REQUIREMENTS_ATTRIBUTE, arrayAttribute(&outer, z.requirements)});
  MlirOperation onBuffers =
      buildOp(&outer, "func.func", (OpParts){.attributes = fields, .regions = BLOCKS(b.block)});
  freezeArguments(&outer, onBuffers, frozenArguments(arena, function));
  mlirOperationDestroy(function);
  return succeeded;
}

static bool run(Pass *pass) {
  OpList functions = compiledFunctions(pass->arena, pass->module);
  EACH(function, functions)
    if (!attributeOf(*function, REQUIREMENTS_ATTRIBUTE).ptr &&
        !bufferizeFunction(pass->arena, *function, passFlag(pass, "in-place")))
      return false;
  return true;
}

const PassInfo BUFFERIZE_PASS = {
    .name = "fuse-bufferize",
    .summary = "Give the tensors between kernels buffers",
    .options = {{"in-place",
                 "Let steps overwrite what is dead; otherwise copies are made, by reference kernels",
                 "true"}},
    .run = run,
};

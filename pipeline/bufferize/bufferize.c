// fuse-bufferize: gives each tensor between kernels a buffer with a layout.
//
// Every kernel writes fresh destinations, so there are no conflicts to analyse: a result is the caller's
// buffer, and anything else is a `fuse.alloc`. The bodies of kernels stay on tensors.
#include "dialect/glue.h"
#include "pipeline/bufferize/buffers.h"
#include "pipeline/linalg/analysis.h"
#include "pipeline/passes.h"

typedef struct {
  Analysis *analysis;
  Builder b;
  Table buffers; ///< From a value on tensors to its buffer or size.
  Table layouts; ///< From an operand of a call-out to the type that it must have.
  AttributeList requirements;
} Bufferizer;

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
    buffer = buildValueWith(&z->b, "fuse.literal", writeType(z->b.context, &type), (Values){0},
                            FIELDS({"value", constantOf(value)}));
  } else {
    MlirType type = glueSizeTypeGet(writeSize(z->b.context, sizeOf(z->analysis, value)));
    buffer = buildValue(&z->b, "fuse.size", type, (Values){0});
  }
  tableSet(&z->buffers, value.ptr, buffer.ptr);
  return buffer;
}

static MlirValue destinationOf(Bufferizer *z, MlirOperation kernel, int index) {
  MlirValue result = resultAt(kernel, index);
  if (tableGet(&z->buffers, result.ptr)) return bufferOf(z, result);
  MlirType type = {tableGet(&z->layouts, result.ptr)};
  if (!type.ptr) {
    MlirOperation producer = definerOf(operandAt(terminatorOf(kernel, 0), index));
    ValueType stored =
        storedType(z, result, producer.ptr ? attributeOf(producer, ORDER_ATTRIBUTE) : (MlirAttribute){0});
    type = writeType(z->b.context, &stored);
  }
  MlirValue buffer = buildValue(&z->b, "fuse.alloc", type, (Values){0});
  tableSet(&z->buffers, result.ptr, buffer.ptr);
  return buffer;
}

/// Builds `op` again on buffers, and moves its body there.
static MlirOperation rebuild(Bufferizer *z, MlirOperation op, ValueList operands, TypeList results) {
  LIST(Field) fields = {0};
  for (intptr_t i = 0; i < mlirOperationGetNumAttributes(op); i++) {
    MlirNamedAttribute attribute = mlirOperationGetAttribute(op, i);
    if (!refIs(mlirIdentifierStr(attribute.name), "signature"))
      PUSH(z->b.arena, fields, (Field){mlirIdentifierStr(attribute.name).data, attribute.attribute});
  }
  MlirBlock body = regionCount(op) ? blockOf(op, 0) : (MlirBlock){0};
  if (body.ptr) mlirBlockDetach(body);
  return buildOp(&z->b, opName(op),
                 (OpParts){ALL(operands), ALL(results), ALL(fields), {regionCount(op), &body}});
}

static bool isStorable(Bufferizer *z, MlirValue value) {
  DType dtype;
  if (tableGet(&z->buffers, value.ptr)) return true;
  if (!isTensor(value)) return sizeOf(z->analysis, value) != NULL;
  bool hasSource = constantOf(value).ptr || opIs(definerOf(value), "fuse.kernel");
  return hasSource && shapeOf(z->analysis, value) && dtypeOf(elementOf(typeOf(value)), &dtype);
}

static bool bufferizeStep(Bufferizer *z, MlirOperation op) {
  Arena *arena = z->b.arena;
  bool isKernel = opIs(op, "fuse.kernel");
  int inputs = isKernel ? segmentSize(op, 0) : operandCount(op);
  ValueList operands = {0};
  TypeList results = {0};
  for (int i = 0; i < inputs + (isKernel ? resultCount(op) : 0); i++) {
    MlirValue value = i < inputs ? operandAt(op, i) : resultAt(op, i - inputs);
    if (!isStorable(z, value))
      return errorAt(arena, locationOf(op), "a value of type %s cannot be kept in a buffer",
                     typeString(arena, typeOf(value)));
    PUSH(arena, operands, i < inputs ? bufferOf(z, value) : destinationOf(z, op, i - inputs));
  }
  for (int i = 0; !isKernel && i < resultCount(op); i++)
    PUSH(arena, results, mlirFunctionTypeGetResult(callSignature(op), i));
  MlirOperation step = rebuild(z, op, operands, results);
  for (int i = 0; i < results.count; i++) tableSet(&z->buffers, resultAt(op, i).ptr, resultAt(step, i).ptr);
  return true;
}

static bool bufferizeOp(Bufferizer *z, MlirOperation op) {
  Builder *b = &z->b;
  Expr value;
  bool isEquality;
  b->origin = locationOf(op);
  if (opIs(op, "fuse.kernel") || opIs(op, "fuse.call_out")) return bufferizeStep(z, op);
  if (opIs(op, "cf.assert") && readComparison(z->analysis, operandAt(op, 0), &value, &isEquality)) {
    Fields fields = FIELDS({"value", writeSize(b->context, value)},
                           {"is_equality", mlirBoolAttrGet(b->context, isEquality)},
                           {"code", integerAttribute(b, assertCode(op))}, {"message", attributeOf(op, "msg")},
                           {"origin", mlirLocationGetAttribute(b->origin)});
    PUSH(b->arena, z->requirements, dictionaryAttribute(b, fields));
  } else if (opIs(op, "func.return")) {
    buildOp(b, "func.return", (OpParts){0});
  } else if (!opInDialect(op, "arith") && !opInDialect(op, "affine") && !opIs(op, "tensor.dim") &&
             !opIs(op, "tensor.empty")) {
    return errorAt(b->arena, b->origin, "'%s' is outside any kernel; run fuse-form-kernels first",
                   opName(op));
  }
  return true;
}

/// Maps the arguments and the returned tensors to the arguments of the new body.
static bool bindInterface(Bufferizer *z, MlirOperation function, TypeList *types) {
  MlirBlock old = blockOf(function, 0);
  MlirOperation end = mlirBlockGetTerminator(old);
  int inputs = argumentCount(old);
  for (int i = 0; i < inputs + operandCount(end); i++) {
    MlirValue value = i < inputs ? argumentAt(old, i) : operandAt(end, i - inputs);
    if (i >= inputs && (!opIs(definerOf(value), "fuse.kernel") || tableGet(&z->buffers, value.ptr)))
      return errorAt(z->b.arena, locationOf(end),
                     "result %d is not a kernel's own; run fuse-prepare-linalg{box-scalars=true} and "
                     "fuse-form-kernels first",
                     i - inputs);
    MlirType type = i < inputs ? mlirFunctionTypeGetInput(signatureOf(function), i)
                               : mlirFunctionTypeGetResult(signatureOf(function), i - inputs);
    PUSH(z->b.arena, *types, type);
    tableSet(&z->buffers, value.ptr, mlirBlockAddArgument(z->b.block, type, mlirValueGetLocation(value)).ptr);
  }
  EACH_OP(op, old)
    for (int i = 0; opIs(op, "fuse.call_out") && i < operandCount(op); i++)
      tableSet(&z->layouts, operandAt(op, i).ptr, mlirFunctionTypeGetInput(callSignature(op), i).ptr);
  return true;
}

static bool bufferizeFunction(Arena *arena, MlirOperation function) {
  Analysis a = analysisOf(poolFor(arena, function), function);
  Builder outer = builderBefore(arena, function);
  Bufferizer z = {&a, builderInNewBlock(&outer, 0, NULL), {.arena = arena}, {.arena = arena}, {0}};
  TypeList types = {0};
  bool succeeded = bindInterface(&z, function, &types);
  EACH_OP(op, blockOf(function, 0)) succeeded = succeeded && bufferizeOp(&z, op);
  const char *name = arenaFormat(arena, RUN_PREFIX "%s", stringOf(attributeOf(function, "sym_name")));
  MlirType type = mlirFunctionTypeGet(outer.context, types.count, types.items, 0, NULL);
  Fields fields =
      FIELDS({"sym_name", stringAttribute(&outer, name)}, {"function_type", mlirTypeAttrGet(type)},
             {SIGNATURE_ATTRIBUTE, attributeOf(function, SIGNATURE_ATTRIBUTE)},
             {HINTS_ATTRIBUTE, attributeOf(function, HINTS_ATTRIBUTE)},
             {REQUIREMENTS_ATTRIBUTE, arrayAttribute(&outer, z.requirements)});
  buildOp(&outer, "func.func", (OpParts){.attributes = fields, .regions = BLOCKS(z.b.block)});
  mlirOperationDestroy(function);
  return succeeded;
}

static bool run(Pass *pass) {
  OpList functions = compiledFunctions(pass->arena, pass->module);
  EACH(function, functions)
    if (!attributeOf(*function, REQUIREMENTS_ATTRIBUTE).ptr && !bufferizeFunction(pass->arena, *function))
      return false;
  return true;
}

const PassInfo BUFFERIZE_PASS = {
    .name = "fuse-bufferize", .summary = "Give the tensors between kernels buffers", .run = run};

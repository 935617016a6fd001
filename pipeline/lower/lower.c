// fuse-lower: turns each sorted fuse.graph into a func.func of linalg on tensors.
#include "dialect/origins.h"
#include "pipeline/lower/lowering.h"
#include "pipeline/passes.h"

static MlirType loweredType(ExprPool *pool, MlirType type) {
  MlirContext context = mlirTypeGetContext(type);
  ValueType value = valueType(pool, type);
  if (value.value) return mlirIndexTypeGet(context);
  return value.isScalar ? type : builtinTensorType(dtypeStorage(context, value.dtype), &value.shape);
}

static void bindTensor(Lowering *l, MlirValue original, Tensor tensor) {
  tableSet(&l->tensors, original.ptr, COPY(l->pool->arena, &tensor, 1));
}

static Tensor describe(Lowering *l, MlirValue original, MlirValue lowered) {
  ValueType type = valueType(l->pool, typeOf(original));
  return (Tensor){.value = lowered, .dtype = type.dtype, .shape = type.shape, .size = type.value};
}

static ValueList loweredOperands(Lowering *l, MlirOperation op) {
  ValueList values = operandsOf(l->pool->arena, op);
  EACH(value, values) *value = ((const Tensor *)tableGet(&l->tensors, value->ptr))->value;
  return values;
}

/// Asks for the layout of a result's type, in case fusion stores it.
static void noteMemoryOrder(Builder *b, MlirValue value, const ValueType *type) {
  int order[MAX_RANK];
  int64_t dims[MAX_RANK];
  if (!type->hasStrides || !memoryOrder(type, order)) return;
  for (int i = 0; i < type->shape.rank; i++) dims[i] = order[i];
  setAttribute(definerOf(value), ORDER_ATTRIBUTE, mlirDenseI64ArrayGet(b->context, type->shape.rank, dims));
}

static void lowerNode(Lowering *l, MlirOperation op, const OpInfo *info) {
  Node node = nodeFromOp(l->pool, info, op);
  EACH(needed, node.requirements)
    assertSize(l->function, needed->value, needed->isEquality, needed->code, needed->message);
  l->node = &node;
  l->results.count = 0;
  LOWERING_TABLE[info - OP_TABLE].lower(l);
  for (int i = 0; i < resultCount(op); i++) {
    noteMemoryOrder(&l->function->b, l->results.items[i].value, resultType(l, i));
    bindTensor(l, resultAt(op, i), l->results.items[i]);
  }
  l->node = NULL;
}

static void lowerCallOut(Lowering *l, MlirOperation op) {
  Builder *b = &l->function->b;
  TypeList inputs = {0}, outputs = {0}, lowered = {0};
  for (int i = 0; i < operandCount(op); i++) PUSH(b->arena, inputs, typeOf(operandAt(op, i)));
  for (int i = 0; i < resultCount(op); i++) PUSH(b->arena, outputs, typeOf(resultAt(op, i)));
  EACH(type, outputs) PUSH(b->arena, lowered, loweredType(l->pool, *type));
  MlirType signature =
      mlirFunctionTypeGet(b->context, inputs.count, inputs.items, outputs.count, outputs.items);
  Fields fields = FIELDS({"target", attributeOf(op, "target")}, {"id", attributeOf(op, "id")},
                         {"reason", attributeOf(op, "reason")}, {"signature", mlirTypeAttrGet(signature)});
  ValueList operands = loweredOperands(l, op);
  MlirOperation call = buildOp(b, "fuse.call_out", (OpParts){ALL(operands), ALL(lowered), fields, {0}});
  for (int i = 0; i < resultCount(op); i++)
    bindTensor(l, resultAt(op, i), describe(l, resultAt(op, i), resultAt(call, i)));
}

static bool lowerOp(Lowering *l, MlirOperation op) {
  Builder *b = &l->function->b;
  const OpInfo *info = findOp(opName(op));
  for (int i = 0; i < operandCount(op); i++)
    if (!tableGet(&l->tensors, operandAt(op, i).ptr))
      return errorAt(b->arena, locationOf(op), "an operand is defined later; run fuse-legalize first");
  if (info) {
    lowerNode(l, op, info);
  } else if (opIs(op, "fuse.call_out")) {
    lowerCallOut(l, op);
  } else if (opIs(op, "fuse.return")) {
    ValueList results = loweredOperands(l, op);
    buildOp(b, "func.return", (OpParts){.operands = ALL(results)});
  } else if (opIs(op, "fuse.literal")) {
    MlirAttribute elements = attributeOf(op, "value");
    MlirValue literal = buildConstant(b, mlirAttributeGetType(elements), elements);
    bindTensor(l, resultAt(op, 0), describe(l, resultAt(op, 0), literal));
  } else if (opIs(op, "fuse.constant") || opIs(op, "fuse.size")) {
    Tensor scalar = describe(l, resultAt(op, 0), (MlirValue){0});
    scalar.constant = attributeOf(op, "value");
    bindTensor(l, resultAt(op, 0), scalar);
  } else {
    return errorAt(b->arena, locationOf(op), "'%s' cannot be a node of a fuse.graph", opName(op));
  }
  return true;
}

static MlirOperation declareFunction(ExprPool *pool, MlirOperation graph) {
  Builder b = builderBefore(pool->arena, graph);
  MlirType signature = functionTypeOf(graph);
  MlirBlock body = mlirBlockCreate(0, NULL, NULL);
  TypeList inputs = {0}, outputs = {0};
  for (int i = 0; i < argumentCount(blockOf(graph, 0)); i++) {
    MlirValue argument = argumentAt(blockOf(graph, 0), i);
    PUSH(b.arena, inputs, loweredType(pool, typeOf(argument)));
    mlirBlockAddArgument(body, inputs.items[i], mlirValueGetLocation(argument));
  }
  for (intptr_t i = 0; i < mlirFunctionTypeGetNumResults(signature); i++)
    PUSH(b.arena, outputs, loweredType(pool, mlirFunctionTypeGetResult(signature, i)));
  MlirType type = mlirFunctionTypeGet(b.context, inputs.count, inputs.items, outputs.count, outputs.items);
  Fields fields =
      FIELDS({"sym_name", attributeOf(graph, "sym_name")}, {"function_type", mlirTypeAttrGet(type)},
             {SIGNATURE_ATTRIBUTE, mlirTypeAttrGet(signature)},
             {HINTS_ATTRIBUTE, attributeOf(graph, HINTS_ATTRIBUTE)});
  return buildOp(&b, "func.func", (OpParts){.attributes = fields, .regions = BLOCKS(body)});
}

static bool lowerGraph(Arena *arena, MlirOperation graph) {
  ExprPool *pool = poolFor(arena, graph);
  Function f = openFunction(pool, declareFunction(pool, graph));
  Lowering l = {.function = &f, .pool = pool, .tensors = {.arena = arena}};
  MlirBlock nodes = blockOf(graph, 0);
  for (int i = 0; i < argumentCount(nodes); i++)
    bindTensor(&l, argumentAt(nodes, i), describe(&l, argumentAt(nodes, i), argumentAt(f.b.block, i)));
  bool lowered = true;
  f.b.origin = mlirLocationUnknownGet(f.b.context);
  EACH_OP(op, nodes) {
    MlirLocation outer = enterOrigin(&f.b, locationOf(op));
    lowered = lowered && lowerOp(&l, op);
    f.b.origin = outer;
  }
  lowered = closeFunction(&f) && lowered;
  if (lowered) eraseDeadOps(arena, f.op);
  mlirOperationDestroy(lowered ? graph : f.op);
  return lowered;
}

static bool run(Pass *pass) {
  EACH_OP(op, blockOf(pass->module, 0))
    if (opIs(op, "fuse.graph") && !lowerGraph(pass->arena, op)) return false;
  return true;
}

const PassInfo LOWER_PASS = {
    .name = "fuse-lower", .summary = "Lower graphs to linalg, arith and math on tensors", .run = run};

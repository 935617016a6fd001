// fuse-lower: turns each sorted, functional fuse.graph into a func.func of linalg on tensors.
#include "dialect/frozen.h"
#include "dialect/marks.h"
#include "dialect/origins.h"
#include "dialect/scalars.h"
#include "pipeline/graph/strict.h"
#include "pipeline/legalize/legalize.h"
#include "pipeline/lower/in_place.h"
#include "pipeline/lower/structure.h"
#include "pipeline/passes.h"

MlirType loweredType(ExprPool *pool, MlirType type) {
  MlirContext context = mlirTypeGetContext(type);
  ValueType value = valueType(pool, type);
  if (value.value) return mlirIndexTypeGet(context);
  return value.isScalar ? type : builtinTensorType(dtypeStorage(context, value.dtype), &value.shape);
}

static Tensor *bindTensor(Lowering *l, MlirValue original, Tensor tensor) {
  Tensor *kept = COPY(l->pool->arena, &tensor, 1);
  tableSet(&l->tensors, original.ptr, kept);
  return kept;
}

Tensor *bindLowered(Lowering *l, MlirValue original, MlirValue lowered) {
  ValueType type = valueType(l->pool, typeOf(original));
  return bindTensor(l, original,
                    (Tensor){.value = lowered, .dtype = type.dtype, .shape = type.shape, .size = type.value});
}

const Tensor *loweredValue(const Lowering *l, MlirValue original) {
  return tableGet(&l->tensors, original.ptr);
}

static ValueList loweredOperands(Lowering *l, MlirOperation op) {
  ValueList values = operandsOf(l->pool->arena, op);
  EACH(value, values) *value = loweredValue(l, *value)->value;
  return values;
}

static void lowerNode(Lowering *l, MlirOperation op, const OpInfo *info) {
  Node node = nodeFromOp(l->pool, info, op);
  EACH(needed, node.requirements) requireSize(l, needed);
  l->node = &node;
  l->isUpdate = tableGet(&l->updates, op.ptr);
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
  TypeList inputs = typesOf(b->arena, operandsOf(b->arena, op)),
           outputs = typesOf(b->arena, resultsOf(b->arena, op));
  TypeList lowered = {0};
  EACH(type, outputs) PUSH(b->arena, lowered, loweredType(l->pool, *type));
  MlirType signature =
      mlirFunctionTypeGet(b->context, inputs.count, inputs.items, outputs.count, outputs.items);
  Fields fields = FIELDS({"target", attributeOf(op, "target")}, {"id", attributeOf(op, "id")},
                         {"reason", attributeOf(op, "reason")}, {"signature", mlirTypeAttrGet(signature)});
  ValueList operands = loweredOperands(l, op);
  MlirOperation call = buildOp(b, "fuse.call_out", (OpParts){ALL(operands), ALL(lowered), fields, {0}});
  for (int i = 0; i < resultCount(op); i++) bindLowered(l, resultAt(op, i), resultAt(call, i));
}

/// Whether the op stores a whole input, and only others that do so follow it.
static bool isWriteBack(MlirOperation op) {
  MlirOperation next = mlirOperationGetNextInBlock(op);
  return opIs(op, "fuse.write") && !definerOf(operandAt(op, 0)).ptr && !isUsed(resultAt(op, 0)) &&
         mlirTypeEqual(typeOf(operandAt(op, 0)), typeOf(operandAt(op, 1))) &&
         definerOf(operandAt(op, 1)).ptr && (opIs(next, "fuse.write") || opIs(next, "fuse.return"));
}

static bool lowerOp(Lowering *l, MlirOperation op) {
  Builder *b = &l->function->b;
  const OpInfo *info = findOp(opName(op));
  if (info) {
    lowerNode(l, op, info);
  } else if (opIs(op, "fuse.call_out")) {
    lowerCallOut(l, op);
  } else if (opIs(op, "fuse.if") || opIs(op, "fuse.while")) {
    return lowerControlFlow(l, op);
  } else if (isScalarNode(op)) {
    lowerScalarNode(l, op);
  } else if (opIs(op, "fuse.literal")) {
    MlirAttribute elements = attributeOf(op, "value");
    bindLowered(l, resultAt(op, 0), buildConstant(b, mlirAttributeGetType(elements), elements));
  } else if (opIs(op, "fuse.constant") || opIs(op, "fuse.size")) {
    bindLowered(l, resultAt(op, 0), (MlirValue){0})->constant = attributeOf(op, "value");
  } else if (opIs(op, "fuse.write") || opIs(op, "fuse.group")) {
    return isWriteBack(op) ||
           errorAt(b->arena, locationOf(op), "'%s' is left; run fuse-functionalize first", opName(op));
  } else {
    return errorAt(b->arena, locationOf(op), "'%s' cannot be a node of a fuse.graph", opName(op));
  }
  return true;
}

/// Gives the node's marks to what it is lowered to, which is all that comes after a temporary op.
static bool lowerMarkedOp(Lowering *l, MlirOperation node) {
  Builder *b = &l->function->b;
  MlirOperation start = definerOf(buildInteger(b, indexType(b), 0));
  bool lowered = lowerOp(l, node);
  MlirAttribute unfused = stringAttribute(b, whyUnfused(b->arena, node));
  for (MlirOperation op = start; (op = mlirOperationGetNextInBlock(op)).ptr;) {
    if (opInDialect(op, "tensor") || opInDialect(op, "arith")) continue;
    inheritMarks(op, node);
    setAttribute(op, UNFUSED_ATTRIBUTE, unfused);
  }
  mlirOperationDestroy(start);
  return lowered;
}

bool lowerBlock(Lowering *l, MlirBlock nodes) {
  MlirOperation end = mlirBlockGetTerminator(nodes);
  bool lowered = true;
  for (MlirOperation op = mlirBlockGetFirstOperation(nodes); lowered && op.ptr != end.ptr;
       op = mlirOperationGetNextInBlock(op)) {
    MlirLocation outer = enterOrigin(&l->function->b, locationOf(op));
    bool isMarked = attributeOf(op, STRICT_ATTRIBUTE).ptr || attributeOf(op, GROUP_ATTRIBUTE).ptr;
    lowered = (isMarked ? lowerMarkedOp : lowerOp)(l, op);
    l->function->b.origin = outer;
  }
  return lowered;
}

static MlirOperation declareFunction(ExprPool *pool, MlirOperation graph, OpList writes) {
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
  AttributeList written = {0};
  EACH(write, writes) {
    PUSH(b.arena, outputs, loweredType(pool, typeOf(operandAt(*write, 0))));
    PUSH(b.arena, written, integerAttribute(&b, mlirBlockArgumentGetArgNumber(operandAt(*write, 0))));
  }
  MlirType type = mlirFunctionTypeGet(b.context, inputs.count, inputs.items, outputs.count, outputs.items);
  Fields fields =
      FIELDS({"sym_name", attributeOf(graph, "sym_name")}, {"function_type", mlirTypeAttrGet(type)},
             {SIGNATURE_ATTRIBUTE, mlirTypeAttrGet(signature)},
             {WRITES_ATTRIBUTE, written.count ? arrayAttribute(&b, written) : (MlirAttribute){0}},
             {HINTS_ATTRIBUTE, attributeOf(graph, HINTS_ATTRIBUTE)},
             {ARGUMENT_ATTRIBUTES, attributeOf(graph, ARGUMENT_ATTRIBUTES)});
  return buildOp(&b, "func.func", (OpParts){.attributes = fields, .regions = BLOCKS(body)});
}

static void lowerReturn(Lowering *l, MlirOperation end, OpList writes) {
  Builder *b = &l->function->b;
  ValueList results = loweredOperands(l, end);
  EACH(write, writes) PUSH(b->arena, results, settledValue(l, loweredValue(l, operandAt(*write, 1))));
  b->origin = locationOf(end);
  buildOp(b, "func.return", (OpParts){.operands = ALL(results)});
}

static bool lowerGraph(Arena *arena, MlirOperation graph) {
  if (!checkSorted(arena, graph)) return false;
  ExprPool *pool = poolFor(arena, graph);
  MlirBlock nodes = blockOf(graph, 0);
  OpList writes = {0};
  EACH_OP(op, nodes)
    if (isWriteBack(op)) PUSH(arena, writes, op);
  Function f = openFunction(pool, declareFunction(pool, graph, writes));
  Lowering l = {.function = &f, .pool = pool, .tensors = {.arena = arena}, .updates = {.arena = arena}};
  findUpdates(&l, graph);
  exemptGuards(arena, graph);
  for (int i = 0; i < argumentCount(nodes); i++)
    bindLowered(&l, argumentAt(nodes, i), argumentAt(f.b.block, i));
  EACH(write, writes)
    bindTensor(&l, operandAt(*write, 0), asWhole(&l, *loweredValue(&l, operandAt(*write, 0))));
  f.b.origin = mlirLocationUnknownGet(f.b.context);
  bool lowered = lowerBlock(&l, nodes);
  if (lowered) lowerReturn(&l, mlirBlockGetTerminator(nodes), writes);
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

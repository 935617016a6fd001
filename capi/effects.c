// Adding writes, placeholders, computed scalars and checks to a graph.
#include "capi/handles.h"
#include "dialect/scalars.h"
#include "dialect/verify.h"

static void addWrite(Addition *a) {
  ValueList operands = {0};
  if (!takeValues(a, (FuseValues){a->request, 2}, &operands) || !operands.count) return;
  if (!isGraphTensor(typeOf(operands.items[0]))) {
    failAddition(a, "the target of a write must be a tensor");
    return;
  }
  MlirValue result = buildValue(&a->b, "fuse.write", typeOf(operands.items[0]), (Values)ALL(operands));
  if (checkAddition(a, definerOf(result))) a->results[0].impl = result.ptr;
}

FuseValue fuseGraphAddWrite(FuseGraph *graph, FuseValue target, FuseValue value) {
  return addOneValue(graph, "fuse.write", addWrite, (FuseValue[]){target, value});
}

static void setSequence(Addition *a) {
  a->graph->sequence = integerAttribute(&a->b, *(const int64_t *)a->request);
}

void fuseGraphSetSequence(FuseGraph *graph, int64_t sequence) {
  addToGraph(graph, "sequence", setSequence, &sequence, NULL, 0);
}

/// A placeholder is an alias, at first of itself.
static void addPlaceholder(Addition *a) {
  ValueType type;
  if (!takeType(a, a->request, &type)) return;
  if (type.dtype == FUSE_HANDLE) {
    failAddition(a, "a placeholder must be a tensor");
    return;
  }
  MlirValue alias = buildValue(&a->b, "fuse.alias", writeType(a->b.context, &type), (Values){0});
  mlirOperationSetOperands(definerOf(alias), 1, &alias);
  a->graph->placeholderCount++;
  a->results[0].impl = alias.ptr;
}

FuseValue fuseGraphAddPlaceholder(FuseGraph *graph, FuseType type) {
  return addOneValue(graph, "placeholder", addPlaceholder, &type);
}

static void resolvePlaceholder(Addition *a) {
  ValueList values = {0};
  if (!takeValues(a, (FuseValues){a->request, 2}, &values) || values.count != 2) return;
  MlirValue placeholder = values.items[0], value = values.items[1];
  MlirOperation alias = definerOf(placeholder);
  if (!opIs(alias, "fuse.alias") || operandAt(alias, 0).ptr != placeholder.ptr ||
      value.ptr == placeholder.ptr || mlirOperationGetBlock(alias).ptr != openBlock(a->graph).ptr) {
    failAddition(a, "only a placeholder of this block can be resolved, once, and to another value");
  } else if (!differInStrides(a->graph->pool, typeOf(placeholder), typeOf(value))) {
    failAddition(a, "the placeholder is %s, but its value is %s", typeString(a->b.arena, typeOf(placeholder)),
                 typeString(a->b.arena, typeOf(value)));
  } else {
    mlirOperationSetOperand(alias, 0, value);
    a->graph->placeholderCount--;
  }
}

void fuseGraphResolvePlaceholder(FuseGraph *graph, FuseValue placeholder, FuseValue value) {
  addToGraph(graph, "placeholder", resolvePlaceholder, (FuseValue[]){placeholder, value}, NULL, 0);
}

typedef struct {
  const char *name;
  FuseValues operands;
  const char *kind, *message;
  const int64_t *dim, *min, *max;
} ScalarRequest;

static MlirAttribute optionalInteger(const Builder *b, const int64_t *value) {
  return value ? integerAttribute(b, *value) : (MlirAttribute){0};
}

static void addScalarNode(Addition *a) {
  const ScalarRequest *request = a->request;
  Builder *b = &a->b;
  ValueList operands = {0};
  if (!takeValues(a, request->operands, &operands)) return;
  Fields fields =
      FIELDS({"kind", stringAttribute(b, request->kind)}, {"message", stringAttribute(b, request->message)},
             {"dim", optionalInteger(b, request->dim)}, {"min", optionalInteger(b, request->min)},
             {"max", optionalInteger(b, request->max)});
  MlirType unknown = integerType(b, 64);
  MlirOperation op =
      buildOp(b, request->name, (OpParts){ALL(operands), {a->results != NULL, &unknown}, fields, {0}});
  ValueType type;
  if (a->results && !inferScalar(a->graph->pool, op, &type))
    mlirValueSetType(resultAt(op, 0), writeType(b->context, &type));
  a->graph->pool->overflowed = false;
  if (checkAddition(a, op) && a->results) a->results[0].impl = resultAt(op, 0).ptr;
}

static FuseValue addScalar(FuseGraph *graph, ScalarRequest request) {
  return addOneValue(graph, request.name, addScalarNode, &request);
}

FuseValue fuseGraphAddItem(FuseGraph *graph, FuseValue tensor) {
  return addScalar(graph, (ScalarRequest){.name = "fuse.item", .operands = {&tensor, 1}});
}

FuseValue fuseGraphAddDim(FuseGraph *graph, FuseValue tensor, int64_t dim) {
  return addScalar(graph, (ScalarRequest){.name = "fuse.dim", .operands = {&tensor, 1}, .dim = &dim});
}

FuseValue fuseGraphAddArith(FuseGraph *graph, const char *kind, FuseValues operands) {
  return addScalar(graph,
                   (ScalarRequest){.name = "fuse.arith", .operands = operands, .kind = kind ? kind : ""});
}

void fuseGraphAddAssert(FuseGraph *graph, FuseValue condition, const char *message) {
  ScalarRequest request = {.name = "fuse.assert",
                           .operands = {&condition, 1},
                           .message = message ? message : "an assertion failed"};
  addToGraph(graph, request.name, addScalarNode, &request, NULL, 0);
}

void fuseGraphAddConstraint(FuseGraph *graph, FuseValue value, const int64_t *min, const int64_t *max) {
  ScalarRequest request = {.name = "fuse.constrain", .operands = {&value, 1}, .min = min, .max = max};
  addToGraph(graph, request.name, addScalarNode, &request, NULL, 0);
}

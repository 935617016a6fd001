#include "dialect/node.h"

#include "dialect/glue.h"

#include <stdlib.h>
#include <string.h>

static int compareNames(const void *name, const void *info) {
  return strcmp(name, ((const OpInfo *)info)->name);
}

const OpInfo *findOp(const char *name) {
  return bsearch(name, OP_TABLE, (size_t)OP_TABLE_LENGTH, sizeof *OP_TABLE, compareNames);
}

Node nodeCreate(ExprPool *pool, const OpInfo *info) {
  return (Node){.arena = pool->arena, .pool = pool, .info = info};
}

bool nodeFail(Node *node, const char *format, ...) {
  if (node->error) return false;
  Text text = {.arena = node->arena};
  textFormat(&text, "%s: ", node->info->name);
  va_list arguments;
  va_start(arguments, format);
  textFormatList(&text, format, arguments);
  va_end(arguments);
  node->error = textString(&text);
  return false;
}

static void defer(Node *node, Expr value, bool isEquality, FuseStatusCode code, const char *what) {
  const char *message = arenaFormat(node->arena, "%s: %s", node->info->name, what);
  PUSH(node->arena, node->requirements, (Requirement){value, isEquality, code, message});
}

bool requireEqual(Node *node, Expr a, Expr b, const char *what) {
  if (a == b) return true;
  Expr difference = exprSubtract(a, b);
  what = arenaFormat(node->arena, "%s must be equal, but they are %s and %s", what, exprString(a),
                     exprString(b));
  if (difference->low > 0 || difference->high < 0) return nodeFail(node, "%s", what);
  defer(node, difference, true, FUSE_ERROR_ARGUMENT, what);
  return true;
}

bool requireAtMost(Node *node, Expr a, Expr b, FuseStatusCode code, const char *what) {
  Expr slack = exprSubtract(b, a);
  if (exprNeverNegative(slack)) return true;
  if (exprAlwaysNegative(slack)) return nodeFail(node, "%s", what);
  defer(node, slack, false, code, what);
  return true;
}

static bool checkOperands(Node *node, const Param *param, Argument *argument) {
  argument->types = NEW(node->arena, ValueType, argument->count);
  if (!argument->count && !param->optional) return nodeFail(node, "'%s' is missing", param->name);
  for (int i = 0; i < argument->count; i++) {
    ValueType *type = &argument->types[i];
    if (!readType(node->pool, typeOf(argument->values[i]), type) || type->dtype == FUSE_HANDLE ||
        (type->isScalar && param->kind != PARAM_VALUE))
      return nodeFail(node, "'%s' must be a tensor, not %s", param->name,
                      typeString(node->arena, typeOf(argument->values[i])));
    if (param->kind == PARAM_GENERATOR &&
        (type->dtype != FUSE_I64 || type->shape.rank != 1 || !exprIs(type->shape.sizes[0], 2)))
      return nodeFail(node, "'%s' must be an i64 tensor of a seed and an offset, not %s", param->name,
                      typeString(node->arena, typeOf(argument->values[i])));
  }
  return true;
}

static bool checkAttribute(Node *node, const Param *param, MlirAttribute attribute) {
  DType dtype;
  if (!attribute.ptr) return param->optional || nodeFail(node, "'%s' is missing", param->name);
  if (param->kind == PARAM_DTYPE &&
      (!dtypeOf(mlirTypeAttrGetValue(attribute), &dtype) || dtype == FUSE_HANDLE))
    return nodeFail(node, "'%s' is not a supported dtype", param->name);
  int sizes = param->kind == PARAM_SIZE ? 1 : param->kind == PARAM_SIZES ? elementCount(attribute) : 0;
  for (int i = 0; i < sizes; i++)
    if (!readSize(node->pool, param->kind == PARAM_SIZE ? attribute : elementAt(attribute, i)))
      return nodeFail(node, "'%s' must hold integers, or size expressions in quotes", param->name);
  return true;
}

static bool checkResult(Node *node, const ValueType *type) {
  if (node->pool->overflowed) return nodeFail(node, "a size overflows 64 bits");
  Expr bytes = exprConstant(node->pool, dtypeBytes(type->dtype));
  for (int i = 0; i < type->shape.rank; i++) {
    Expr size = type->shape.sizes[i];
    const char *negative =
        exprNeverNegative(size)
            ? ""
            : arenaFormat(node->arena, "the result's size %s is negative", exprString(size));
    if (!requireAtMost(node, exprConstant(node->pool, 0), size, FUSE_ERROR_ARGUMENT, negative)) return false;
    if (exprIsConstant(size) && size->value) bytes = exprMultiply(bytes, size);
  }
  return !node->pool->overflowed || nodeFail(node, "the result's size overflows 64 bits");
}

bool inferNode(Node *node) {
  for (int i = 0; i < node->info->paramCount; i++) {
    const Param *param = &node->info->params[i];
    Argument *argument = &node->arguments[i];
    if (!(isOperand(param) ? checkOperands(node, param, argument)
                           : checkAttribute(node, param, argument->attribute)))
      return false;
  }
  if (!node->info->infer(node)) return false;
  EACH(result, node->results)
    if (!checkResult(node, result)) return false;
  return true;
}

bool declareResult(Node *node, int index, const ValueType *declared) {
  ValueType *inferred = &node->results.items[index];
  bool agree = !declared->isScalar && declared->dtype == inferred->dtype &&
               declared->shape.rank == inferred->shape.rank;
  for (int i = 0; agree && i < declared->shape.rank; i++)
    agree =
        requireEqual(node, inferred->shape.sizes[i], declared->shape.sizes[i], "inferred and declared sizes");
  if (!agree) {
    node->error = NULL;
    return nodeFail(node, "the result is %s %s, but its type says %s %s", dtypeName(inferred->dtype),
                    shapeString(node->arena, &inferred->shape), dtypeName(declared->dtype),
                    shapeString(node->arena, &declared->shape));
  }
  *inferred = *declared;
  return true;
}

static void readArguments(Node *node, MlirOperation op) {
  const OpInfo *info = node->info;
  MlirValue *next = operandsOf(node->arena, op).items;
  int spare = operandCount(op), segment = 0;
  for (int i = 0; i < info->paramCount; i++)
    spare -=
        isOperand(&info->params[i]) && !info->params[i].optional && info->params[i].kind != PARAM_TENSORS;
  for (int i = 0; i < info->paramCount; i++) {
    const Param *param = &info->params[i];
    Argument *argument = &node->arguments[i];
    if (!isOperand(param)) {
      argument->attribute = attributeOf(op, param->name);
      continue;
    }
    bool varies = param->optional || param->kind == PARAM_TENSORS;
    argument->count = info->hasSegments ? segmentSize(op, segment++) : varies ? spare : 1;
    argument->values = next;
    if (argument->count) next += argument->count;
  }
}

Node nodeFromOp(ExprPool *pool, const OpInfo *info, MlirOperation op) {
  Node node = nodeCreate(pool, info);
  readArguments(&node, op);
  if (inferNode(&node) && node.results.count != resultCount(op))
    nodeFail(&node, "there must be %d results, not %d", node.results.count, resultCount(op));
  for (int i = 0; !node.error && i < resultCount(op); i++) {
    ValueType declared = valueType(pool, typeOf(resultAt(op, i)));
    declareResult(&node, i, &declared);
  }
  return node;
}

MlirOperation buildNode(Builder *b, const Node *node) {
  ValueList operands = {0};
  TypeList results = {0};
  LIST(Field) fields = {0};
  LIST(int32_t) segments = {0};
  for (int i = 0; i < node->info->paramCount; i++) {
    const Param *param = &node->info->params[i];
    const Argument *argument = &node->arguments[i];
    for (int j = 0; j < argument->count; j++) PUSH(b->arena, operands, argument->values[j]);
    if (isOperand(param)) PUSH(b->arena, segments, argument->count);
    else PUSH(b->arena, fields, (Field){param->name, argument->attribute});
  }
  if (node->info->hasSegments) PUSH(b->arena, fields, segmentsField(b, segments.count, segments.items));
  EACH(result, node->results) PUSH(b->arena, results, writeType(b->context, result));
  return buildOp(b, node->info->name, (OpParts){ALL(operands), ALL(results), ALL(fields), {0}});
}

const Argument *nodeArgument(const Node *node, const char *name) {
  static const Argument absent;
  for (int i = 0; i < node->info->paramCount; i++)
    if (strcmp(node->info->params[i].name, name) == 0) return &node->arguments[i];
  return &absent;
}

static MlirAttribute attributeNamed(const Node *node, const char *name) {
  return nodeArgument(node, name)->attribute;
}

bool nodeHas(const Node *node, const char *name) {
  return nodeArgument(node, name)->count || attributeNamed(node, name).ptr;
}

const ValueType *nodeOperand(const Node *node, const char *name) {
  return nodeHas(node, name) ? nodeArgument(node, name)->types : NULL;
}

int64_t nodeInt(const Node *node, const char *name, int64_t absent) {
  return nodeHas(node, name) ? integerOf(attributeNamed(node, name)) : absent;
}

double nodeReal(const Node *node, const char *name) {
  return mlirFloatAttrGetValueDouble(attributeNamed(node, name));
}

const char *nodeString(const Node *node, const char *name, const char *absent) {
  return nodeHas(node, name) ? stringOf(attributeNamed(node, name)) : absent;
}

DType nodeDType(const Node *node, const char *name, DType absent) {
  if (nodeHas(node, name)) dtypeOf(mlirTypeAttrGetValue(attributeNamed(node, name)), &absent);
  return absent;
}

Expr nodeSize(const Node *node, const char *name) { return readSize(node->pool, attributeNamed(node, name)); }
int nodeLength(const Node *node, const char *name) { return elementCount(attributeNamed(node, name)); }

int64_t nodeIntAt(const Node *node, const char *name, int index) {
  return integerOf(elementAt(attributeNamed(node, name), index));
}

Expr nodeSizeAt(const Node *node, const char *name, int index) {
  return readSize(node->pool, elementAt(attributeNamed(node, name), index));
}

// The printed form and the hash of pending nodes.
#include "capi/lazy/lazy.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/// The fewest digits that read back as the same number, with a point so that it reads as a real.
static void printReal(Text *text, double value) {
  char digits[32];
  for (int precision = 15; precision <= 17; precision++) {
    (void)snprintf(digits, sizeof digits, "%.*g", precision, value);
    if (strtod(digits, NULL) == value) break;
  }
  textFormat(text, "%s%s", digits, strpbrk(digits, ".en") ? "" : ".0");
}

static void printImmediate(Text *text, const LazyNode *node) {
  DType dtype = node->type->value.dtype;
  double real;
  memcpy(&real, node->bits, sizeof real);
  if (node->kind == NODE_CONSTANT) textFormat(text, "constant ");
  if (!node->type->value.isScalar)
    textFormat(text, "(seed %" PRId64 ", offset %" PRId64 ")", node->bits[0], node->bits[1]);
  else if (dtype == FUSE_F64) printReal(text, real);
  else if (dtype == FUSE_I64) textFormat(text, "%" PRId64, node->bits[0]);
  else textFormat(text, "%s", node->bits[0] ? "true" : "false");
}

static bool hasLine(const LazyNode *node) {
  return node->kind != NODE_IMMEDIATE && node->kind != NODE_CONSTANT;
}

static void printValue(Text *text, LazyValue value) {
  if (!hasLine(value.node)) printImmediate(text, value.node);
  else if (value.node->signature && value.node->signature->results.count > 1)
    textFormat(text, "%%%d#%d", value.node->number, (int)value.result);
  else textFormat(text, "%%%d", value.node->number);
}

static void printItem(const FuseLazy *lazy, Text *text, const Param *param, const FuseArgument *argument,
                      int i) {
  const FuseSize *size = argument->sizes.count ? &argument->sizes.items[i] : NULL;
  if (param->kind == PARAM_STRING && size)
    mlirAttributePrint(mlirStringAttrGet(lazy->catalogue.graph->context, stringRef(size->expression)),
                       textCollect, text);
  else if (size && size->expression) textFormat(text, "%s", size->expression);
  else if (size) textFormat(text, "%" PRId64, size->value);
  else if (param->kind == PARAM_REAL) printReal(text, argument->real);
  else if (param->kind == PARAM_DTYPE) textFormat(text, "%s", dtypeName((DType)argument->integer));
  else if (param->kind == PARAM_FLAG) textFormat(text, "%s", argument->integer ? "true" : "false");
  else textFormat(text, "%" PRId64, param->kind == PARAM_INTS ? argument->ints.items[i] : argument->integer);
}

static void printCall(const FuseLazy *lazy, Text *text, const LazyNode *node) {
  const OpInfo *info = node->signature->op->info;
  const LazyValue *operand = node->operands;
  textFormat(text, "%s(", info->name);
  for (int i = 0; i < info->paramCount; i++) {
    const Param *param = &info->params[i];
    const FuseArgument *argument = &node->signature->arguments[i];
    bool isAbsent = !argument->present && param->kind != PARAM_FLAG;
    int count = isList(param) ? argument->values.count + argument->ints.count + argument->sizes.count : 1;
    textFormat(text, "%s%s=%s", i ? ", " : "", param->name, isAbsent ? "absent" : isList(param) ? "[" : "");
    for (int j = 0; !isAbsent && j < count; j++) {
      if (j) textFormat(text, ", ");
      if (isOperand(param)) printValue(text, *operand++);
      else printItem(lazy, text, param, argument, j);
    }
    if (!isAbsent && isList(param)) textFormat(text, "]");
  }
  textFormat(text, ")");
}

static void printNode(const FuseLazy *lazy, Text *text, LazyNode *node) {
  textFormat(text, "%%%d = ", node->number);
  if (node->kind == NODE_OP) {
    printCall(lazy, text, node);
  } else if (node->kind == NODE_WRITE) {
    static const char *const LABELS[] = {"write(base=", ", view=", ", value="};
    for (int i = 0; i < LENGTH(LABELS); i++) {
      textFormat(text, "%s", LABELS[i]);
      printValue(text, node->operands[i]);
    }
    textFormat(text, ")");
  } else {
    textFormat(text, "data");
  }
  for (int i = 0; i < (node->signature ? node->signature->results.count : 1); i++) {
    const ValueType *type = &typeOfValue((LazyValue){node, i})->value;
    textFormat(text, "%s%s%s", i ? ", " : " : ", dtypeName(type->dtype),
               shapeString(text->arena, &type->shape));
  }
  if (node->site.file && node->kind != NODE_INPUT)
    textFormat(text, "  // %s:%d", node->site.file, node->site.line);
}

static void printTrace(Arena *arena, void *data) {
  const Task *task = data;
  const Writer *writer = task->result;
  const LazyValue *value = task->request;
  Text text = {.arena = arena};
  int count = 0;
  EACH(node, task->lazy->trace.nodes) {
    if (!(*node)->isNeeded || !hasLine(*node)) continue;
    (*node)->number = count++;
    printNode(task->lazy, &text, *node);
    textFormat(&text, "\n");
  }
  if (!hasLine(value->node)) {
    printImmediate(&text, value->node);
    textFormat(&text, "\n");
  }
  writer->write(writer->user, text.bytes, text.length);
}

static void print(Task *task) {
  LazyValue value =
      checkHandle(task, task->request, true) ? currentValue(task, task->request) : (LazyValue){0};
  if (!value.node) return;
  EACH(node, task->lazy->trace.nodes) (*node)->isNeeded = *node == value.node;
  markOperands(&task->lazy->trace);
  if (!withArena(printTrace, &(Task){task->lazy, .request = &value, task->result}))
    adoptStatus(task, statusOutOfMemory());
}

FuseStatus *fuseLazyPrint(FuseLazy *lazy, FuseTensor *tensor, FuseWriteFunction write, void *user) {
  if (!write) return nullArgument(__func__);
  perform((Task){lazy, .request = tensor, &(Writer){write, user}}, print);
  return fuseLazyTakeError(lazy);
}

static void getHash(Task *task) {
  LazyValue value =
      checkHandle(task, task->request, true) ? currentValue(task, task->request) : (LazyValue){0};
  if (value.node) *(uint64_t *)task->result = value.node->hash + (uint64_t)value.result;
}

FuseStatus *fuseLazyGetHash(FuseLazy *lazy, FuseTensor *tensor, uint64_t *hash) {
  if (!hash) return nullArgument(__func__);
  perform((Task){lazy, .request = tensor, hash}, getHash);
  return fuseLazyTakeError(lazy);
}

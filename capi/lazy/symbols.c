// Symbolic sizes of lazy tensors. A symbol has one value at a time, so every size can be evaluated.
#include "capi/lazy/lazy.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static int findSymbol(const FuseLazy *lazy, const char *name) {
  for (int i = 0; i < lazy->symbolCount; i++)
    if (strcmp(lazy->symbolNames[i], name) == 0) return i;
  return -1;
}

static bool readSymbol(void *data, const char *name, int64_t *value) {
  const FuseLazy *lazy = data;
  int number = findSymbol(lazy, name);
  if (number >= 0) *value = lazy->symbolValues[number];
  return number >= 0;
}

bool collectSymbols(const Task *task, Expr size, SymbolSet *symbols) {
  ExprList found = {0};
  exprCollect(size, EXPR_SYMBOL, &found);
  EACH(symbol, found) {
    int number = findSymbol(task->lazy, (*symbol)->name);
    if (number < 0)
      return failTask(task, FUSE_ERROR_ARGUMENT,
                      "the symbol '%s' has no value; fuseLazySetSymbol gives it one", (*symbol)->name);
    *symbols |= (SymbolSet)1 << number;
  }
  return true;
}

bool evaluateSize(const Task *task, Expr size, int64_t *value) {
  return exprEvaluate(size, readSymbol, task->lazy, value) ||
         failTask(task, FUSE_ERROR_ARGUMENT, "a size overflows 64 bits");
}

bool evaluateLayout(const Task *task, const LazyType *type, FuseLayout *layout) {
  const ValueType *value = &type->value;
  *layout = (FuseLayout){value->dtype, value->shape.rank, .bytes = dtypeBytes(value->dtype)};
  for (int i = 0; i < layout->rank; i++) {
    if (!evaluateSize(task, value->shape.sizes[i], &layout->sizes[i]) ||
        !evaluateSize(task, value->strides[i], &layout->strides[i]))
      return false;
    if (layout->sizes[i] < 0) return failTask(task, FUSE_ERROR_ARGUMENT, "a size is negative");
    if (__builtin_mul_overflow(layout->bytes, layout->sizes[i], &layout->bytes))
      return failTask(task, FUSE_ERROR_ARGUMENT, "a tensor's size overflows 64 bits");
  }
  return true;
}

bool checkRequirements(const Task *task, const Signature *signature) {
  EACH(requirement, signature->requirements) {
    int64_t value;
    if (!evaluateSize(task, requirement->value, &value)) return false;
    if (requirement->isEquality ? value != 0 : value < 0)
      return failTask(task, requirement->code, "%s", requirement->message);
  }
  return true;
}

FuseShape shapeOfType(const LazyType *type) {
  FuseShape shape = {.dtype = type->value.dtype, .rank = type->value.shape.rank};
  for (int i = 0; i < shape.rank; i++) shape.sizes[i] = type->described.sizes.items[i];
  return shape;
}

static void getShape(Task *task) {
  FuseShape *shape = task->result;
  const LazyType *type = checkHandle(task, task->request, true) ? typeOfTensor(task, task->request) : NULL;
  if (!type) return;
  *shape = shapeOfType(type);
  for (int i = 0; i < shape->rank; i++)
    evaluateSize(task, type->value.shape.sizes[i], &shape->sizes[i].value);
}

FuseStatus *fuseLazyGetShape(FuseLazy *lazy, FuseTensor *tensor, FuseShape *shape) {
  if (!shape) return nullArgument(__func__);
  perform((Task){lazy, .request = tensor, shape}, getShape);
  return fuseLazyTakeError(lazy);
}

/// Replaces each of `sizes` that has the symbol `name` by its present value.
static bool fixSizes(const Task *task, const char *name, FuseSize *sizes, int count) {
  Catalogue *catalogue = &task->lazy->catalogue;
  for (FuseSize *size = sizes; size < sizes + count; size++) {
    if (!size->expression || !strstr(size->expression, name)) continue;
    SymbolSet symbols = 0;
    Expr parsed = exprParse(catalogue->graph->pool, size->expression, strlen(size->expression));
    catalogue->size++;
    if (!collectSymbols(task, parsed, &symbols) || !evaluateSize(task, parsed, &size->value)) return false;
    if (symbols >> findSymbol(task->lazy, name) & 1) size->expression = NULL;
  }
  return true;
}

static bool setShape(const Task *task, Storage *storage, const FuseShape *shape) {
  FuseType described = {shape->dtype, {shape->sizes, shape->rank}, storage->type->described.strides};
  const LazyType *type = tensorType(task, described);
  if (type) storage->type = type;
  return type;
}

static bool fixViews(const Task *task, const char *name, View *view) {
  for (; view; view = view->parent)
    for (int i = 0; i < view->op->info->paramCount; i++)
      if (view->op->info->params[i].kind != PARAM_STRING &&
          !fixSizes(task, name, (FuseSize *)view->arguments[i].sizes.items, view->arguments[i].sizes.count))
        return false;
  return true;
}

/// Nothing pending has the symbol, so no traced storage does.
static bool fixSymbol(const Task *task, int number) {
  FuseLazy *lazy = task->lazy;
  Storage *storage;
  FuseTensor *tensor;
  TAILQ_FOREACH(storage, &lazy->resting, link) {
    if (!(storage->type->symbols >> number & 1)) continue;
    FuseShape shape = shapeOfType(storage->type);
    if (!fixSizes(task, lazy->symbolNames[number], shape.sizes, shape.rank) ||
        !setShape(task, storage, &shape))
      return false;
  }
  TAILQ_FOREACH(tensor, &lazy->tensors, link)
  if (!fixViews(task, lazy->symbolNames[number], tensor->view)) return false;
  return true;
}

static bool addSymbol(const Task *task, const char *name, int64_t value) {
  FuseLazy *lazy = task->lazy;
  Expr symbol = exprParse(lazy->catalogue.graph->pool, name, strlen(name));
  lazy->catalogue.size++;
  if (!symbol || symbol->kind != EXPR_SYMBOL || strcmp(symbol->name, name) != 0)
    return failTask(task, FUSE_ERROR_ARGUMENT, "'%s' is not the name of a symbol", name);
  if (lazy->symbolCount == MAX_SYMBOLS)
    return failTask(task, FUSE_ERROR_ARGUMENT, "there can be no more than %d symbols", MAX_SYMBOLS);
  if (!(lazy->symbolNames[lazy->symbolCount] = strdup(name))) return adoptStatus(task, statusOutOfMemory());
  lazy->symbolValues[lazy->symbolCount++] = value;
  return true;
}

static void setSymbol(Task *task) {
  const FuseSize *symbol = task->request;
  int number = findSymbol(task->lazy, symbol->expression);
  if (number < 0) addSymbol(task, symbol->expression, symbol->value);
  else if (fixSymbol(task, number)) task->lazy->symbolValues[number] = symbol->value;
}

void fuseLazySetSymbolAt(const char *file, int line, FuseLazy *lazy, const char *symbol, int64_t value) {
  Task task = {lazy, {file, line}, .request = &(FuseSize){value, symbol}};
  if (!isReady(lazy)) return;
  if (!symbol || value < 0) {
    failTask(&task, FUSE_ERROR_ARGUMENT, "a symbol needs a name, and a value that is not negative");
    return;
  }
  int number = findSymbol(lazy, symbol);
  if (number >= 0 && lazy->symbolValues[number] == value) return;
  if (number >= 0 && lazy->trace.symbols >> number & 1) syncTrace(lazy);
  performWithRoom(task, setSymbol);
}

typedef struct {
  Storage *storage;
  int dim;
  const char *symbol;
} Naming;

static void nameSize(Task *task) {
  const Naming *naming = task->request;
  FuseShape shape = shapeOfType(naming->storage->type);
  shape.sizes[naming->dim] = FUSE_SYMBOL(naming->symbol);
  setShape(task, naming->storage, &shape);
}

void fuseLazyNameSizeAt(const char *file, int line, FuseLazy *lazy, FuseTensor *tensor, int dim,
                        const char *symbol) {
  Task task = {lazy, {file, line}, NULL, NULL};
  if (!isReady(lazy) || !checkHandle(&task, tensor, false)) return;
  const Shape *shape = &tensor->storage->type->value.shape;
  int64_t size = 0;
  if (tensor->view)
    failTask(&task, FUSE_ERROR_ARGUMENT, "the sizes of a view come from the tensor that it views");
  else if (dim < -shape->rank || dim >= shape->rank)
    failTask(&task, FUSE_ERROR_ARGUMENT, "dimension %d is out of range for rank %d", dim, shape->rank);
  else evaluateSize(&task, shape->sizes[dim += dim < 0 ? shape->rank : 0], &size);
  if (tensor->storage->value.node) syncTrace(lazy);
  fuseLazySetSymbolAt(file, line, lazy, symbol, size);
  task.request = &(Naming){tensor->storage, dim, symbol};
  performWithRoom(task, nameSize);
}

// Size expressions for callers, who meet them in an executable's types.
#include "capi/handles.h"

#include <string.h>

typedef struct {
  const char *text;
  FuseSymbolFunction read;
  void *user;
  int64_t *value;
  const char *missing;
  FuseStatus *status;
} Evaluation;

static bool readSymbol(void *data, const char *name, int64_t *value) {
  Evaluation *e = data;
  if (!e->read || !e->read(e->user, name, value)) e->missing = name;
  return !e->missing;
}

static void evaluate(Arena *arena, void *data) {
  Evaluation *e = data;
  Expr size = exprParse(exprPoolCreate(arena), e->text, strlen(e->text));
  if (!size) e->status = statusFormat(FUSE_ERROR_ARGUMENT, "'%s' is not a size expression", e->text);
  else if (!exprEvaluate(size, readSymbol, e, e->value))
    e->status = e->missing ? statusFormat(FUSE_ERROR_ARGUMENT, "the symbol '%s' has no value", e->missing)
                           : statusFormat(FUSE_ERROR_ARGUMENT, "%s overflows 64 bits", e->text);
}

FuseStatus *fuseSizeEvaluate(FuseSize size, FuseSymbolFunction read, void *user, int64_t *value) {
  if (!value) return nullArgument(__func__);
  Evaluation e = {size.expression, read, user, value, NULL, NULL};
  *value = size.value;
  return !size.expression || withArena(evaluate, &e) ? e.status : statusOutOfMemory();
}

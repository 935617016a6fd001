#include "dialect/bytecode.h"

#include "dialect/glue.h"
#include "dialect/ir.h"
#include "dialect/limits.h"

#include <pthread.h>
#include <string.h>

/// MLIR's reader recurses through regions. A level takes 7 bytes of the file or more, and up to 400 of stack.
/// Pages that are never touched cost nothing.
enum { STACK_PER_BYTE = 64, LEAST_STACK = 8 << 20, MOST_STACK = 1 << 30 };

typedef struct {
  MlirContext context;
  MlirStringRef contents;
  const char *name, *problem;
  MlirOperation module;
} Reading;

bool isBytecode(MlirStringRef contents) {
  size_t length = strlen(BYTECODE_MAGIC);
  return contents.length >= length && memcmp(contents.data, BYTECODE_MAGIC, length) == 0;
}

static bool isDeeperThan(MlirOperation op, int levels) {
  for (MlirRegion region = mlirOperationGetFirstRegion(op); region.ptr;
       region = mlirRegionGetNextInOperation(region)) {
    if (!levels) return true;
    for (MlirBlock block = mlirRegionGetFirstBlock(region); block.ptr;
         block = mlirBlockGetNextInRegion(block))
      EACH_OP(inner, block)
        if (isDeeperThan(inner, levels - 1)) return true;
  }
  return false;
}

/// Destroying a nest from the outside takes quadratic time.
static MlirWalkResult emptyRegions(MlirOperation op, void *data) {
  (void)data;
  for (int i = 0; i < mlirOperationGetNumRegions(op); i++) {
    MlirRegion taken = mlirRegionCreate();
    mlirRegionTakeBody(taken, mlirOperationGetRegion(op, i));
    mlirRegionDestroy(taken);
  }
  return MlirWalkResultAdvance;
}

static void *readAndMeasure(void *data) {
  Reading *r = data;
  r->module = glueParseModule(r->context, r->contents, r->name, false);
  if (!r->module.ptr || !isDeeperThan(r->module, MAX_NESTING)) return NULL;
  mlirOperationWalk(r->module, emptyRegions, NULL, MlirWalkPostOrder);
  mlirOperationDestroy(r->module);
  r->module.ptr = NULL;
  r->problem = "regions are nested more than 200 deep";
  return NULL;
}

MlirOperation readBytecode(MlirContext context, MlirStringRef contents, const char *name,
                           const char **problem) {
  Reading r = {.context = context, .contents = contents, .name = name};
  size_t stack = LEAST_STACK + STACK_PER_BYTE * contents.length;
  pthread_attr_t settings;
  pthread_t reader;
  pthread_attr_init(&settings);
  pthread_attr_setstacksize(&settings, stack < MOST_STACK ? stack : MOST_STACK);
  if (pthread_create(&reader, &settings, readAndMeasure, &r)) r.problem = "out of memory";
  else pthread_join(reader, NULL);
  pthread_attr_destroy(&settings);
  *problem = r.problem;
  return r.module;
}

// The names of a program's inputs and outputs.
#include "capi/argument_names.h"
#include "capi/compile.h"

#include <string.h>

typedef struct {
  const char *role, *attribute;
  const char *const *given;
  int givenCount;
} Side;

static FuseStatus *nameSide(Arena *arena, MlirOperation function, Side side, RunBuffer *buffers, int count) {
  if (side.givenCount > count)
    return statusFormat(FUSE_ERROR_ARGUMENT, "the graph has %d %ss, but there are names for %d", count,
                        side.role, side.givenCount);
  MlirAttribute all = attributeOf(function, side.attribute);
  for (int i = 0; i < count; i++) {
    MlirAttribute own =
        i < elementCount(all) ? fieldOf(elementAt(all, i), NAME_ATTRIBUTE) : (MlirAttribute){0};
    if (own.ptr && !mlirAttributeIsAString(own))
      return statusFormat(FUSE_ERROR_GRAPH, "the " NAME_ATTRIBUTE " of %s %d must be a string", side.role, i);
    const char *name = i < side.givenCount && side.given[i] ? side.given[i] : stringOf(own);
    if (!name || !*name) continue;
    for (int other = 0; other < i; other++)
      if (buffers[other].name && strcmp(buffers[other].name, name) == 0)
        return statusFormat(FUSE_ERROR_GRAPH, "%ss %d and %d are both named '%s'", side.role, other, i, name);
    buffers[i].name = arenaFormat(arena, "%s", name);
  }
  return NULL;
}

FuseStatus *nameTensors(Arena *arena, const FuseGraph *graph, const FuseExportOptions *given,
                        RunProgram *program) {
  MlirOperation function = graph->body.ptr ? graph->body : graph->parsed.function;
  RunBuffer *buffers = (RunBuffer *)program->buffers;
  Side inputs = {"input", ARGUMENT_ATTRIBUTES, given->inputNames, given->inputNameCount};
  Side outputs = {"output", "res_attrs", given->outputNames, given->outputNameCount};
  FuseStatus *status = nameSide(arena, function, inputs, buffers, program->inputCount);
  return status ? status
                : nameSide(arena, function, outputs, buffers + program->inputCount, program->outputCount);
}

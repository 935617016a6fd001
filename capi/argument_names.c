// Names inputs as the text names its arguments. MLIR's parser drops `%x`, but leaves a location that points
// to it.
#include "capi/argument_names.h"

#include <string.h>

/// Arguments come in the order of their lines, so each search goes on from the last.
typedef struct {
  const char *name, *text, *lineStart;
  int line;
} Source;

/// What stands at a location; empty if that is not in the source.
static const char *textAt(Source *source, MlirLocation location) {
  if (!source->text || !mlirLocationIsAFileLineColRange(location) ||
      !refIs(mlirIdentifierStr(mlirLocationFileLineColRangeGetFilename(location)), source->name))
    return "";
  int line = mlirLocationFileLineColRangeGetStartLine(location);
  int column = mlirLocationFileLineColRangeGetStartColumn(location);
  for (const char *end; source->line < line && (end = strchr(source->lineStart, '\n')); source->line++)
    source->lineStart = end + 1;
  bool exists =
      source->line == line && column > 0 && strnlen(source->lineStart, (size_t)column) == (size_t)column;
  return exists ? source->lineStart + column - 1 : "";
}

/// Null for none, and for those that MLIR's printer makes up: `%0` and `%arg0`.
static const char *nameOf(Arena *arena, Source *source, MlirValue argument) {
  MlirLocation location = mlirValueGetLocation(argument);
  if (mlirLocationIsAName(location))
    return refString(arena, mlirIdentifierStr(mlirLocationNameGetName(location)));
  const char *start = textAt(source, location);
  if (*start != '%') return NULL;
  const char *name = arenaString(arena, start + 1, strcspn(start + 1, ": \t\r\n/"));
  const char *number =
      strncmp(name, "arg", strlen("arg")) == 0 && name[strlen("arg")] ? name + strlen("arg") : name;
  return number[strspn(number, "0123456789")] ? name : NULL;
}

static MlirAttribute withName(MlirContext context, Arena *arena, MlirAttribute dictionary,
                              MlirAttribute name) {
  LIST(MlirNamedAttribute) fields = {0};
  for (intptr_t i = 0; dictionary.ptr && i < mlirDictionaryAttrGetNumElements(dictionary); i++)
    PUSH(arena, fields, mlirDictionaryAttrGetElement(dictionary, i));
  if (name.ptr)
    PUSH(arena, fields, mlirNamedAttributeGet(mlirIdentifierGet(context, stringRef(NAME_ATTRIBUTE)), name));
  return mlirDictionaryAttrGet(context, fields.count, fields.items);
}

MlirAttribute argumentsWithNames(Arena *arena, MlirOperation function, const char *text,
                                 const char *textName) {
  MlirContext context = mlirOperationGetContext(function);
  MlirAttribute given = attributeOf(function, ARGUMENT_ATTRIBUTES);
  Table taken = {.arena = arena};
  for (int i = 0; i < elementCount(given); i++) {
    MlirAttribute name = fieldOf(elementAt(given, i), NAME_ATTRIBUTE);
    if (name.ptr) tableSet(&taken, name.ptr, name.ptr);
  }
  Source source = {textName, text, text, 1};
  AttributeList all = {0};
  for (int i = 0; i < argumentCount(blockOf(function, 0)); i++) {
    MlirAttribute own = i < elementCount(given) ? elementAt(given, i) : (MlirAttribute){0}, name = {0};
    const char *found = own.ptr && fieldOf(own, NAME_ATTRIBUTE).ptr
                            ? NULL
                            : nameOf(arena, &source, argumentAt(blockOf(function, 0), i));
    if (found) name = mlirStringAttrGet(context, stringRef(found));
    if (found && tableGet(&taken, name.ptr)) name.ptr = NULL;
    if (name.ptr) tableSet(&taken, name.ptr, name.ptr);
    PUSH(arena, all, withName(context, arena, own, name));
  }
  return mlirArrayAttrGet(context, all.count, all.items);
}

FuseStatus *fuseGraphUseArgumentNames(FuseGraph *graph) {
  if (!graph) return nullArgument(__func__);
  if (graph->body.ptr) return statusFormat(FUSE_ERROR_ARGUMENT, "%s: the graph was not parsed", __func__);
  setAttribute(graph->parsed.function, ARGUMENT_ATTRIBUTES, graph->parsed.namedArguments);
  return NULL;
}

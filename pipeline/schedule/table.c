#include "pipeline/schedule/table.h"

#include "dialect/glue.h"
#include "dialect/limits.h"
#include "pipeline/schedule/attribute.h"
#include "pipeline/schedule/identity.h"

#include <string.h>

bool nameKernels(Arena *arena, MlirOperation module, MlirOperation function, NamedKernels *kernels) {
  Machine machine;
  if (!readMachine(arena, module, &machine)) return false;
  ExprPool *pool = poolFor(arena, function);
  OpList steps = stepsOf(arena, function);
  Table hashes = {.arena = arena};
  int number = 0;
  EACH(op, steps) {
    if (opIs(*op, "fuse.kernel"))
      PUSH(arena, *kernels, (NamedKernel){*op, number, kernelKey(pool, &machine, *op, &hashes)});
    number += opIs(*op, "fuse.kernel") || opIs(*op, "fuse.launch") || opIs(*op, "fuse.call_out");
  }
  return true;
}

static const char *nameAt(Arena *arena, MlirAttribute table, intptr_t position) {
  return refString(arena, mlirIdentifierStr(mlirDictionaryAttrGetElement(table, position).name));
}

static bool checkTable(Arena *arena, MlirAttribute table, MlirLocation place) {
  if (!mlirAttributeIsADictionary(table))
    return errorAt(arena, place,
                   "schedules must be a dictionary, such as {kernel0 = [#fuse.schedule<rows>]}");
  for (intptr_t i = 0; i < mlirDictionaryAttrGetNumElements(table); i++) {
    const char *name = nameAt(arena, table, i);
    MlirAttribute list = fieldOf(table, name), strategy, knobs;
    bool isList = list.ptr && mlirAttributeIsAArray(list);
    for (int j = 0; isList && j < elementCount(list); j++)
      isList = glueScheduleParts(elementAt(list, j), &strategy, &knobs);
    if (!isKernelKey(name) && strncmp(name, NUMBER_PREFIX, strlen(NUMBER_PREFIX)) != 0)
      return errorAt(arena, place, "'%s' is neither a kernel's key nor a name such as " NUMBER_PREFIX "0",
                     name);
    if (!isList) return errorAt(arena, place, "'%s' must be a list of #fuse.schedule", name);
  }
  return true;
}

/// A module around the text gives errors their file and line.
MlirAttribute parseScheduleTable(Arena *arena, MlirContext context, const char *text, const char *name) {
  MlirLocation place = mlirLocationFileLineColGet(context, stringRef(name), 1, 1);
  int line;
  text += byteOrderMarkLength(stringRef(text));
  const char *problem = whyTooDeep(text, &line);
  if (problem) {
    errorAt(arena, mlirLocationFileLineColGet(context, stringRef(name), (unsigned)line, 1), "%s", problem);
    return (MlirAttribute){0};
  }
  const char *wrapped = arenaFormat(arena, "module attributes {" TABLE_ATTRIBUTE " = %s\n} {}", text);
  MlirOperation module = glueParseModule(context, stringRef(wrapped), name, false);
  if (!module.ptr) return (MlirAttribute){0};
  MlirAttribute table = attributeOf(module, TABLE_ATTRIBUTE);
  mlirOperationDestroy(module);
  return checkTable(arena, table.ptr ? table : mlirUnitAttrGet(context), place) ? table : (MlirAttribute){0};
}

bool applyScheduleTable(Arena *arena, MlirOperation module) {
  MlirAttribute table = attributeOf(module, TABLE_ATTRIBUTE);
  if (!table.ptr) return true;
  if (!checkTable(arena, table, locationOf(module))) return false;
  OpList functions = compiledFunctions(arena, module);
  NamedKernels kernels = {0};
  EACH(function, functions)
    if (!nameKernels(arena, module, *function, &kernels)) return false;
  Interner numbers = internerIn(arena);
  EACH(kernel, kernels) {
    const char *name = arenaFormat(arena, NUMBER_PREFIX "%d", kernel->number);
    *internerSlot(&numbers, name, strlen(name)) = kernel;
    MlirAttribute given = fieldOf(table, name).ptr ? fieldOf(table, name) : fieldOf(table, kernel->key);
    if (!attributeOf(kernel->op, SCHEDULES_ATTRIBUTE).ptr)
      setAttribute(kernel->op, SCHEDULES_ATTRIBUTE, given);
  }
  // A key may be that of another graph's kernel.
  for (intptr_t i = 0; i < mlirDictionaryAttrGetNumElements(table); i++) {
    const char *name = nameAt(arena, table, i);
    if (!isKernelKey(name) && !*internerSlot(&numbers, name, strlen(name)))
      return errorAt(arena, locationOf(module), "a schedule is given for '%s', but there is no such kernel",
                     name);
  }
  setAttribute(module, TABLE_ATTRIBUTE, (MlirAttribute){0});
  return true;
}

void extendScheduleTable(Arena *arena, MlirOperation module, MlirAttribute entries) {
  MlirAttribute own = attributeOf(module, TABLE_ATTRIBUTE);
  Builder b = builderAtEnd(arena, blockOf(module, 0), locationOf(module));
  LIST(Field) all = {0};
  if (own.ptr && !mlirAttributeIsADictionary(own)) return; // The pass reports it.
  for (intptr_t i = 0; own.ptr && i < mlirDictionaryAttrGetNumElements(own); i++)
    PUSH(arena, all, (Field){nameAt(arena, own, i), mlirDictionaryAttrGetElement(own, i).attribute});
  for (intptr_t i = 0; i < mlirDictionaryAttrGetNumElements(entries); i++) {
    const char *name = nameAt(arena, entries, i);
    if (!fieldOf(own, name).ptr) PUSH(arena, all, (Field){name, fieldOf(entries, name)});
  }
  if (all.count) setAttribute(module, TABLE_ATTRIBUTE, dictionaryAttribute(&b, (Fields)ALL(all)));
}

bool hasOnlyKeys(Arena *arena, MlirAttribute table) {
  for (intptr_t i = 0; i < mlirDictionaryAttrGetNumElements(table); i++)
    if (!isKernelKey(nameAt(arena, table, i))) return false;
  return true;
}

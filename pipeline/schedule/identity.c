#include "pipeline/schedule/identity.h"

#include "dialect/glue.h"
#include "pipeline/linalg/buffers.h"
#include "pipeline/schedule/attribute.h"

#include <inttypes.h>
#include <string.h>

#define KEY_PREFIX "k_"
enum { KEY_DIGITS = 16 };

typedef struct {
  Arena *arena;
  LIST(uint64_t) words;
  Table numbers;
  /// If set, words are hashes of text. Otherwise they are addresses, which are unique in their context.
  Table *hashes;
} Structure;

static void addWord(Structure *s, uint64_t word) { PUSH(s->arena, s->words, word); }

static void addName(Structure *s, MlirIdentifier name) {
  MlirStringRef text = mlirIdentifierStr(name);
  addWord(s, s->hashes ? glueHashBytes(text.data, text.length) : (uintptr_t)name.ptr);
}

static void addAttribute(Structure *s, MlirAttribute attribute) {
  if (s->hashes && !tableGet(s->hashes, attribute.ptr)) {
    Text text = {.arena = s->arena};
    mlirAttributePrint(attribute, textCollect, &text);
    tableSet(s->hashes, attribute.ptr, (const void *)glueHashBytes(text.bytes, text.length));
  }
  addWord(s, (uintptr_t)(s->hashes ? tableGet(s->hashes, attribute.ptr) : attribute.ptr));
}

static void addType(Structure *s, MlirType type) {
  if (s->hashes) addAttribute(s, mlirTypeAttrGet(type));
  else addWord(s, (uintptr_t)type.ptr);
}

static void addValue(Structure *s, MlirValue value) {
  tableSet(&s->numbers, value.ptr, (const void *)(uintptr_t)s->words.count);
  addType(s, typeOf(value));
}

static bool matters(const Structure *s, MlirStringRef attribute) {
  return !refIs(attribute, "boundary") && !refIs(attribute, CONSUMER_ATTRIBUTE) &&
         !(s->hashes && (refIs(attribute, SCHEDULES_ATTRIBUTE) || refIs(attribute, ONCE_ATTRIBUTE)));
}

static void describeOp(Structure *s, MlirOperation op, bool isKernel) {
  addName(s, mlirOperationGetName(op));
  for (int i = 0; i < operandCount(op); i++) {
    if (isKernel) addType(s, typeOf(operandAt(op, i)));
    else addWord(s, (uintptr_t)tableGet(&s->numbers, operandAt(op, i).ptr));
  }
  for (intptr_t i = 0; i < mlirOperationGetNumAttributes(op); i++) {
    MlirNamedAttribute attribute = mlirOperationGetAttribute(op, i);
    if (!matters(s, mlirIdentifierStr(attribute.name))) continue;
    addName(s, attribute.name);
    addAttribute(s, attribute.attribute);
  }
  for (intptr_t i = 0; !s->hashes && i < mlirOperationGetNumSuccessors(op); i++)
    addWord(s, (uintptr_t)mlirOperationGetSuccessor(op, i).ptr);
  for (int region = 0; region < regionCount(op); region++) {
    for (MlirBlock block = blockOf(op, region); block.ptr; block = mlirBlockGetNextInRegion(block)) {
      for (int i = 0; i < argumentCount(block); i++) addValue(s, argumentAt(block, i));
      EACH_OP(inner, block) describeOp(s, inner, false);
    }
    addWord(s, 0);
  }
  for (int i = 0; i < resultCount(op); i++) addValue(s, resultAt(op, i));
}

static Structure structureOf(Arena *arena, MlirOperation kernel, Table *hashes) {
  Structure s = {.arena = arena, .numbers = {.arena = arena}, .hashes = hashes};
  describeOp(&s, kernel, true);
  return s;
}

void **slotForKernel(Interner *interner, MlirOperation kernel, const void *tag) {
  Structure s = structureOf(interner->byHash.arena, kernel, NULL);
  addWord(&s, (uintptr_t)tag);
  return internerSlot(interner, s.words.items, (size_t)s.words.count * sizeof *s.words.items);
}

const char *kernelKey(ExprPool *pool, const Machine *machine, MlirOperation kernel, Table *hashes) {
  Structure s = structureOf(pool->arena, kernel, hashes);
  ExprList symbols = {0};
  for (int i = 0; i < operandCount(kernel); i++) {
    ValueType type = valueType(pool, typeOf(operandAt(kernel, i)));
    addSymbolsOfType(&type, &symbols);
  }
  EACH(symbol, symbols) addWord(&s, (uint64_t)exprEstimate(*symbol));
  addWord(&s, (uint64_t)machine->lanes);
  addWord(&s, (uint64_t)machine->target.registers);
  return arenaFormat(pool->arena, KEY_PREFIX "%0*" PRIx64, KEY_DIGITS,
                     glueHashBytes(s.words.items, (size_t)s.words.count * sizeof *s.words.items));
}

bool isKernelKey(const char *name) {
  size_t start = strlen(KEY_PREFIX);
  return strncmp(name, KEY_PREFIX, start) == 0 && strspn(name + start, "0123456789abcdef") == KEY_DIGITS &&
         !name[start + KEY_DIGITS];
}

#include "pipeline/graph/strict.h"
#include "dialect/marks.h"
#include "dialect/origins.h"
#include "dialect/scalars.h"

static bool servesOnly(MlirOperation op, const Table *guards) {
  bool isNeeded = false;
  for (int i = 0; i < resultCount(op); i++) {
    for (MlirOpOperand use = mlirValueGetFirstUse(resultAt(op, i)); use.ptr;
         use = mlirOpOperandGetNextUse(use)) {
      if (!tableGet(guards, mlirOpOperandGetOwner(use).ptr)) return false;
      isNeeded = true;
    }
  }
  return isNeeded;
}

void exemptGuards(Arena *arena, MlirOperation graph) {
  OpList ops = opsWithin(arena, graph);
  Table guards = {.arena = arena};
  for (int i = ops.count - 1; i > 0; i--) {
    MlirOperation op = ops.items[i];
    if (!isGuard(op) && !(guards.count && servesOnly(op, &guards))) continue;
    OpList parts = opsWithin(arena, op);
    EACH(part, parts) {
      tableSet(&guards, part->ptr, part->ptr);
      setAttribute(*part, STRICT_ATTRIBUTE, (MlirAttribute){0});
    }
  }
}

static void writeTypes(Text *text, ValueList values) {
  ExprPool *pool = exprPoolCreate(text->arena);
  textFormat(text, "(");
  for (int i = 0; i < values.count; i++) {
    ValueType type = valueType(pool, typeOf(values.items[i]));
    bool hasShape = !type.isScalar && type.dtype != FUSE_HANDLE;
    textFormat(text, "%s%s%s", i ? ", " : "", dtypeName(type.dtype),
               hasShape ? shapeString(text->arena, &type.shape) : "");
  }
  textFormat(text, ")");
}

const char *whyUnfused(Arena *arena, MlirOperation node) {
  bool callsOut = opIs(node, "fuse.call_out");
  const char *reason = stringOf(attributeOf(node, callsOut ? "reason" : UNSUPPORTED_ATTRIBUTE));
  if (callsOut && (!reason || !*reason)) reason = "it is a call-out, which the host runs";
  if (regionCount(node))
    reason = "it chooses which kernels run; put a region inside each of its blocks instead";
  if (!reason || !outermostRegion(node).ptr) return NULL;
  Text text = {.arena = arena};
  textFormat(&text, "%s", callsOut ? stringOf(attributeOf(node, "target")) : opName(node));
  writeTypes(&text, operandsOf(arena, node));
  textFormat(&text, " -> ");
  writeTypes(&text, resultsOf(arena, node));
  textFormat(&text, ": %s", reason);
  return textString(&text);
}

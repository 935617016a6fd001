#include "dialect/origins.h"

#include "dialect/limits.h"

static MlirLocation frameLocation(MlirContext context, const FuseFrame *frame) {
  MlirLocation place = mlirLocationFileLineColGet(context, stringRef(frame->file ? frame->file : ""),
                                                  (unsigned)frame->line, (unsigned)frame->column);
  return frame->function && *frame->function ? mlirLocationNameGet(context, stringRef(frame->function), place)
                                             : place;
}

static MlirNamedAttribute textField(MlirContext context, const char *name, const char *text) {
  return mlirNamedAttributeGet(mlirIdentifierGet(context, stringRef(name)),
                               mlirStringAttrGet(context, stringRef(text ? text : "")));
}

MlirLocation originCreate(MlirContext context, const FuseOrigin *origin) {
  MlirLocation stack = mlirLocationUnknownGet(context);
  int kept = origin->frameCount < MAX_FRAMES ? origin->frameCount : MAX_FRAMES;
  for (int i = kept - 1; i >= 0; i--) {
    MlirLocation frame = frameLocation(context, &origin->frames[i]);
    stack = i == kept - 1 ? frame : mlirLocationCallSiteGet(frame, stack);
  }
  MlirLocation named = mlirLocationNameGet(context, stringRef(origin->name ? origin->name : ""), stack);
  MlirNamedAttribute fields[] = {textField(context, "target", origin->target),
                                 textField(context, "module", origin->module)};
  int count = origin->module && *origin->module ? 2 : 1;
  return mlirLocationFusedGet(context, 1, &named, mlirDictionaryAttrGet(context, count, fields));
}

static bool isUnknown(MlirLocation location) {
  return mlirLocationEqual(location, mlirLocationUnknownGet(mlirLocationGetContext(location)));
}

static bool isUnion(MlirLocation location) {
  return mlirLocationIsAFused(location) && !fieldOf(mlirLocationFusedGetMetadata(location), "target").ptr;
}

static MlirLocation *partsOf(Arena *arena, MlirLocation fused) {
  MlirLocation *parts = NEW(arena, MlirLocation, mlirLocationFusedGetNumLocations(fused));
  mlirLocationFusedGetLocations(fused, parts);
  return parts;
}

void originSetAdd(OriginSet *set, MlirLocation location) {
  if (tableGet(&set->seen, location.ptr) || isUnknown(location)) return;
  tableSet(&set->seen, location.ptr, location.ptr);
  if (!isUnion(location)) {
    PUSH(set->seen.arena, set->members, location);
    return;
  }
  MlirLocation *parts = partsOf(set->seen.arena, location);
  for (unsigned i = 0; i < mlirLocationFusedGetNumLocations(location); i++) originSetAdd(set, parts[i]);
}

MlirLocation originSetLocation(const OriginSet *set, MlirContext context) {
  return mlirLocationFusedGet(context, set->members.count, set->members.items, (MlirAttribute){0});
}

MlirLocation originUnite(Arena *arena, MlirLocation a, MlirLocation b) {
  if (mlirLocationEqual(a, b) || isUnknown(b)) return a;
  if (isUnknown(a)) return b;
  OriginSet set = originSetIn(arena);
  originSetAdd(&set, a);
  originSetAdd(&set, b);
  return originSetLocation(&set, mlirLocationGetContext(a));
}

// MLIR drops unknown parts when it fuses locations.
bool hasOrigin(MlirLocation location) { return !isUnknown(location); }

typedef struct {
  Arena *arena;
  FuseOrigin origin;
  LIST(FuseFrame) frames;
} Reader;

static void readField(Reader *reader, MlirLocation fused, const char *name, const char **field) {
  const char *text = stringOf(fieldOf(mlirLocationFusedGetMetadata(fused), name));
  if (text && !**field) *field = arenaFormat(reader->arena, "%s", text);
}

/// The outermost name is the node's; a name further in is that of a frame's function.
static void readLocation(Reader *reader, MlirLocation location, const char *function, bool outermost) {
  Arena *arena = reader->arena;
  for (; mlirLocationIsACallSite(location); location = mlirLocationCallSiteGetCaller(location)) {
    readLocation(reader, mlirLocationCallSiteGetCallee(location), "", outermost);
    outermost = false;
  }
  if (mlirLocationIsAFileLineColRange(location)) {
    const char *file = refString(arena, mlirIdentifierStr(mlirLocationFileLineColRangeGetFilename(location)));
    PUSH(arena, reader->frames,
         (FuseFrame){file, mlirLocationFileLineColRangeGetStartLine(location),
                     mlirLocationFileLineColRangeGetStartColumn(location), function});
  } else if (mlirLocationIsAName(location)) {
    const char *name = refString(arena, mlirIdentifierStr(mlirLocationNameGetName(location)));
    if (outermost) reader->origin.name = name;
    readLocation(reader, mlirLocationNameGetChildLoc(location), outermost ? "" : name, false);
  } else if (mlirLocationIsAFused(location) && mlirLocationFusedGetNumLocations(location)) {
    readField(reader, location, "target", &reader->origin.target);
    readField(reader, location, "module", &reader->origin.module);
    readLocation(reader, partsOf(arena, location)[0], function, outermost);
  }
}

FuseOrigin originRead(Arena *arena, MlirLocation origin) {
  Reader reader = {.arena = arena, .origin = {.name = "", .target = "", .module = ""}};
  readLocation(&reader, origin, "", true);
  reader.origin.frames = reader.frames.items;
  reader.origin.frameCount = reader.frames.count;
  return reader.origin;
}

const char *originString(Arena *arena, MlirLocation location) {
  FuseOrigin origin = originRead(arena, location);
  if (!origin.frameCount) return origin.name;
  const FuseFrame *frame = origin.frames;
  Text text = {.arena = arena};
  textFormat(&text, "%s", frame->file);
  if (frame->line) textFormat(&text, ":%d", frame->line);
  if (frame->column) textFormat(&text, ":%d", frame->column);
  if (*origin.name) textFormat(&text, " (%s)", origin.name);
  return textString(&text);
}

static MlirWalkResult findMissing(MlirOperation op, void *data) {
  if (hasOrigin(locationOf(op)) || opIs(op, "builtin.module")) return MlirWalkResultAdvance;
  *(MlirOperation *)data = op;
  return MlirWalkResultInterrupt;
}

void restoreOrigins(Arena *arena, MlirOperation root) {
  OpList ops = opsWithin(arena, root);
  for (int i = ops.count - 1; i > 0; i--) {
    MlirOperation op = ops.items[i], source = op;
    if (hasOrigin(locationOf(op))) continue;
    if (resultCount(op) && isUsed(resultAt(op, 0)))
      source = mlirOpOperandGetOwner(mlirValueGetFirstUse(resultAt(op, 0)));
    while (source.ptr != root.ptr && !hasOrigin(locationOf(source)))
      source = mlirOperationGetParentOperation(source);
    mlirOperationSetLocation(op, locationOf(source));
  }
}

bool verifyOrigins(Arena *arena, MlirOperation root) {
  MlirOperation missing = {0};
  mlirOperationWalk(root, findMissing, &missing, MlirWalkPreOrder);
  if (!missing.ptr) return true;
  return errorAt(arena, locationOf(mlirOperationGetParentOperation(missing)), "'%s' in here has no origin",
                 opName(missing));
}

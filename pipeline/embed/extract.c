// Clones a group into a function of its own, and later puts a call in its place.
#include "dialect/origins.h"
#include "pipeline/embed/embed.h"
#include "pipeline/prepare/normalize.h"

typedef struct {
  const Host *host;
  Extract extract;
  Builder b;
  MlirBlock home; ///< The block that holds the members.
  Table members, values, answers;
  bool takesViews; ///< As inputs.
} Extractor;

static bool isPrivateTo(const Extractor *x, MlirValue buffer) {
  for (MlirOpOperand use = mlirValueGetFirstUse(buffer); use.ptr; use = mlirOpOperandGetNextUse(use)) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    if (!isInGroup(&x->members, user) && !opIs(user, "memref.dealloc") &&
        !(isMemrefView(user) && isPrivateTo(x, resultAt(user, 0))))
      return false;
  }
  return true;
}

static bool isTemporary(const Extractor *x, MlirOperation op) {
  return (opIs(op, "memref.alloc") || opIs(op, "memref.alloca")) &&
         mlirOperationGetBlock(op).ptr == x->home.ptr && isPrivateTo(x, resultAt(op, 0));
}

/// Bufferization leaves all strides open unless it is told otherwise. The last is nearly always 1, and the
/// entry copies a buffer for which it is not.
static MlirType likelyType(MlirType type) {
  int64_t sizes[MAX_RANK], strides[MAX_RANK], offset;
  int rank = mlirTypeIsAMemRef(type) ? (int)mlirShapedTypeGetRank(type) : 0;
  if (rank < 1 || rank > MAX_RANK ||
      mlirLogicalResultIsFailure(mlirMemRefTypeGetStridesAndOffset(type, strides, &offset)))
    return type;
  for (int i = 0; i < rank; i++) {
    if (!mlirShapedTypeIsDynamicStrideOrOffset(strides[i])) return type;
    sizes[i] = mlirShapedTypeGetDimSize(type, i);
  }
  strides[rank - 1] = 1;
  return mlirMemRefTypeGet(elementOf(type), rank, sizes,
                           mlirStridedLayoutAttrGet(mlirTypeGetContext(type), offset, rank, strides),
                           (MlirAttribute){0});
}

static void cloneOp(Extractor *x, MlirOperation op);

static void copyGlobal(Extractor *x, MlirOperation global) {
  if (!global.ptr || tableGet(&x->values, global.ptr)) return;
  MlirOperation copy = mlirOperationClone(global);
  tableSet(&x->values, global.ptr, copy.ptr);
  setAttribute(copy, "sym_visibility", stringAttribute(&x->b, "private"));
  mlirBlockAppendOwnedOperation(blockOf(x->extract.module, 0), copy);
}

static void provide(Extractor *x, MlirValue value, MlirLocation user) {
  if (tableGet(&x->values, value.ptr)) return;
  MlirOperation definer = definerOf(value);
  bool isOwn = isTemporary(x, definer);
  if (!(x->takesViews && isMemref(value)) && (isOwn || isCopied(x->host, definer, &x->answers))) {
    copyGlobal(x, constantGlobalOf(x->host, definer));
    cloneOp(x, definer);
    if (isOwn) PUSH(x->b.arena, x->extract.temporaries, definer);
    else PUSH(x->b.arena, x->extract.copied, definer);
    return;
  }
  MlirValue argument = mlirBlockAddArgument(x->b.block, likelyType(typeOf(value)), user);
  if (!mlirTypeEqual(typeOf(argument), typeOf(value)))
    argument = buildValue(&x->b, "memref.cast", typeOf(value), VALUES(argument));
  tableSet(&x->values, value.ptr, argument.ptr);
  PUSH(x->b.arena, x->extract.inputs, value);
}

static void cloneOp(Extractor *x, MlirOperation op) {
  ValueList used = valuesUsedBy(x->b.arena, op);
  EACH(value, used) provide(x, *value, hasOrigin(locationOf(op)) ? locationOf(op) : x->b.origin);
  MlirOperation copy = mlirOperationClone(op);
  OpList ops = opsWithin(x->b.arena, copy);
  EACH(inner, ops) {
    for (int i = 0; i < operandCount(*inner); i++) {
      MlirValue replacement = {tableGet(&x->values, operandAt(*inner, i).ptr)};
      if (replacement.ptr) mlirOperationSetOperand(*inner, i, replacement);
    }
    // The host's ops need have no location, while ours must.
    if (!hasOrigin(locationOf(*inner)))
      mlirOperationSetLocation(
          *inner, inner->ptr == copy.ptr ? x->b.origin : locationOf(mlirOperationGetParentOperation(*inner)));
  }
  mlirBlockAppendOwnedOperation(x->b.block, copy);
  for (int i = 0; i < resultCount(op); i++) tableSet(&x->values, resultAt(op, i).ptr, resultAt(copy, i).ptr);
}

static MlirLocation originOfGroup(OpList members) {
  EACH(op, members)
    if (hasOrigin(locationOf(*op))) return locationOf(*op);
  MlirContext context = mlirOperationGetContext(members.items[0]);
  return mlirLocationNameGet(context, stringRef("unknown"), mlirLocationUnknownGet(context));
}

Extract extractGroup(const Host *host, OpList members) {
  Arena *arena = host->arena;
  MlirLocation origin = originOfGroup(members);
  Table empty = {.arena = arena};
  MlirOperation module = mlirModuleGetOperation(mlirModuleCreateEmpty(origin));
  Builder top = builderAtEnd(arena, blockOf(module, 0), origin);
  Extractor x = {host,
                 {.module = module},
                 builderInNewBlock(&top, 0, NULL),
                 mlirOperationGetBlock(members.items[0]),
                 empty,
                 empty,
                 empty,
                 clashOf(arena, members.items[0]) != CLASH_NONE};
  EACH(op, members) tableSet(&x.members, op->ptr, op->ptr);
  EACH(op, members)
    for (int i = 0; i < resultCount(*op); i++)
      if (isUsedOutside(&x.members, resultAt(*op, i))) PUSH(arena, x.extract.outputs, resultAt(*op, i));
  EACH(op, members) cloneOp(&x, *op);
  ValueList results = {0};
  EACH(output, x.extract.outputs) PUSH(arena, results, (MlirValue){tableGet(&x.values, output->ptr)});
  MlirOperation function = buildFunction(&x.b, results);
  setAttribute(function, "sym_name", stringAttribute(&top, "fuse.group"));
  mlirBlockInsertOwnedOperation(top.block, 0, function);
  return x.extract;
}

static void eraseWithUsers(MlirOperation op) {
  while (resultCount(op) && isUsed(resultAt(op, 0)))
    eraseWithUsers(mlirOpOperandGetOwner(mlirValueGetFirstUse(resultAt(op, 0))));
  mlirOperationDestroy(op);
}

static void callOnBuffers(Builder *b, const Extract *extract, MlirOperation function) {
  MlirAttribute unit = mlirUnitAttrGet(b->context);
  ValueList arguments = {0};
  TypeList types = {0};
  EACH(input, extract->inputs)
    PUSH(b->arena, arguments,
         isTensor(*input) ? buildValueWith(b, "bufferization.to_buffer", bufferTypeOf(typeOf(*input), true),
                                           VALUES(*input), FIELDS({"read_only", unit}))
                          : *input);
  EACH(output, extract->outputs) PUSH(b->arena, types, bufferTypeOf(typeOf(*output), false));
  MlirOperation call =
      buildCall(b, stringOf(attributeOf(function, "sym_name")), (Values)ALL(arguments), (Types)ALL(types));
  for (int i = 0; i < types.count; i++) {
    MlirValue old = extract->outputs.items[i], result = resultAt(call, i);
    if (isTensor(old))
      result = buildValueWith(b, "bufferization.to_tensor", typeOf(old), VALUES(result),
                              FIELDS({"restrict", unit}, {"writable", unit}));
    mlirValueReplaceAllUsesOfWith(old, result);
  }
}

void callInstead(Host *host, const Group *group, const Extract *extract, MlirOperation function) {
  MlirOperation last = group->members.items[group->members.count - 1];
  OriginSet origins = originSetIn(host->arena);
  EACH(op, group->members) originSetAdd(&origins, locationOf(*op));
  Builder b = builderBefore(host->arena, last);
  b.origin = originSetLocation(&origins, b.context);
  callOnBuffers(&b, extract, function);
  EACH(op, group->followers)
    if (mlirOperationIsBeforeInBlock(*op, last)) mlirOperationMoveBefore(*op, last);
  for (int i = group->members.count - 1; i >= 0; i--) mlirOperationDestroy(group->members.items[i]);
  for (int i = extract->copied.count - 1; i >= 0; i--)
    if (!isUsed(resultAt(extract->copied.items[i], 0))) mlirOperationDestroy(extract->copied.items[i]);
  EACH(op, extract->temporaries) eraseWithUsers(*op);
}

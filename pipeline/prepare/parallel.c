// Parallel loops as plain ones. Threads share the kernels inside them instead.
#include "pipeline/prepare/normalize.h"
#include "pipeline/prepare/scalars.h"
#include "pipeline/prepare/slice_lists.h"

typedef struct {
  MlirOperation op;
  ValueList bounds[3]; ///< Lower, upper, and step.
  ValueList arguments; ///< For its body: the counters so far.
} Serializer;

static ValueList buildBody(Builder *b, Serializer *z, ValueList carried) {
  MlirBlock body = blockOf(z->op, 0);
  MlirOperation end = mlirBlockGetTerminator(body);
  const ValueList starts = {COPY(b->arena, carried.items, carried.count), carried.count, carried.count};
  EACH(value, carried) PUSH(b->arena, z->arguments, *value);
  inlineBlock(b, body, (Values)ALL(z->arguments));
  if (!opIs(z->op, "scf.forall")) return carried;
  EACH_OP(insertion, blockOf(end, 0)) {
    b->origin = locationOf(insertion);
    for (int i = 0; i < carried.count; i++)
      if (operandAt(insertion, 1).ptr == starts.items[i].ptr)
        carried.items[i] = buildSliceLike(b, typeOf(starts.items[i]), operandAt(insertion, 0),
                                          carried.items[i], insertion, 2);
  }
  return carried;
}

static ValueList buildNest(Builder *b, Serializer *z, ValueList carried) {
  int depth = z->arguments.count;
  if (depth == z->bounds[0].count) return buildBody(b, z, carried);
  Builder body = builderInNewBlock(b, 1, (MlirType[]){indexType(b)});
  ValueList operands = {0}, inner = {0};
  for (int i = 0; i < LENGTH(z->bounds); i++) PUSH(b->arena, operands, z->bounds[i].items[depth]);
  EACH(value, carried) {
    PUSH(b->arena, operands, *value);
    PUSH(b->arena, inner, mlirBlockAddArgument(body.block, typeOf(*value), b->origin));
  }
  PUSH(b->arena, z->arguments, argumentAt(body.block, 0));
  inner = buildNest(&body, z, inner);
  buildOp(&body, "scf.yield", (OpParts){.operands = ALL(inner)});
  TypeList types = typesOf(b->arena, carried);
  return resultsOf(b->arena,
                   buildOp(b, "scf.for", (OpParts){ALL(operands), ALL(types), {0}, BLOCKS(body.block)}));
}

void serializeLoops(Arena *arena, MlirOperation function) {
  static const char *const LISTS[] = {"staticLowerBound", "staticUpperBound", "staticStep"};
  OpList ops = opsWithin(arena, function);
  for (int position = ops.count - 1; position >= 0; position--) {
    Serializer z = {.op = ops.items[position]};
    bool isForall = opIs(z.op, "scf.forall");
    if (!isForall && !(opIs(z.op, "scf.parallel") && !resultCount(z.op))) continue;
    Builder b = builderBefore(arena, z.op);
    ValueList operands = operandsOf(arena, z.op), results = resultsOf(arena, z.op);
    int next = 0;
    for (int i = 0; i < LENGTH(LISTS); i++) {
      z.bounds[i] = isForall ? valuesOfList(&b, z.op, LISTS[i], &next)
                             : (ValueList){operands.items + next, operands.count / 3, 0};
      next += isForall ? 0 : operands.count / 3;
    }
    ValueList made = buildNest(&b, &z, (ValueList){operands.items + next, results.count, results.count});
    for (int i = 0; i < results.count; i++) mlirValueReplaceAllUsesOfWith(results.items[i], made.items[i]);
    mlirOperationDestroy(z.op);
  }
}

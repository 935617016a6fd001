// Lowerings of branches and loops, to `scf` ops on tensors.
#include "pipeline/lower/in_place.h"
#include "pipeline/lower/structure.h"

static ValueList settledOperands(Lowering *l, MlirOperation op) {
  ValueList values = operandsOf(l->pool->arena, op);
  EACH(value, values) *value = settledValue(l, loweredValue(l, *value));
  return values;
}

static void bindWhole(Lowering *l, MlirValue original, MlirValue lowered) {
  Tensor *tensor = bindLowered(l, original, lowered);
  *tensor = asWhole(l, *tensor);
}

/// The new block is returned even after a failure.
static MlirBlock lowerRegion(Lowering *l, MlirOperation op, int region, TypeList types, bool *lowered) {
  Builder outer = l->function->b, *b = &l->function->b;
  MlirBlock nodes = blockOf(op, region);
  MlirOperation yield = mlirBlockGetTerminator(nodes);
  *b = builderInNewBlock(&outer, argumentCount(nodes), types.items);
  MlirBlock block = b->block;
  for (int i = 0; i < argumentCount(nodes); i++) bindWhole(l, argumentAt(nodes, i), argumentAt(block, i));
  // The nodes inside have their own origins, and not that of the op too.
  b->origin = mlirLocationUnknownGet(b->context);
  *lowered = *lowered && lowerBlock(l, nodes);
  b->origin = outer.origin;
  if (*lowered && opIs(op, "fuse.while") && region == 0) {
    ValueList passed = {0};
    PUSH(b->arena, passed, lowerCondition(l, operandAt(yield, 0)));
    for (int i = 0; i < argumentCount(block); i++) PUSH(b->arena, passed, argumentAt(block, i));
    buildOp(b, "scf.condition", (OpParts){.operands = ALL(passed)});
  } else if (*lowered) {
    ValueList yielded = settledOperands(l, yield);
    buildOp(b, "scf.yield", (OpParts){.operands = ALL(yielded)});
  }
  *b = outer;
  return block;
}

bool lowerControlFlow(Lowering *l, MlirOperation op) {
  Builder *b = &l->function->b;
  bool isLoop = opIs(op, "fuse.while"), lowered = true;
  TypeList described = typesOf(b->arena, resultsOf(b->arena, op)), types = {0};
  EACH(type, described) PUSH(b->arena, types, loweredType(l->pool, *type));
  ValueList operands = isLoop ? settledOperands(l, op) : (ValueList){0};
  MlirBlock first = lowerRegion(l, op, 0, types, &lowered);
  MlirBlock second = lowerRegion(l, op, 1, types, &lowered);
  if (!isLoop) PUSH(b->arena, operands, lowerCondition(l, operandAt(op, 0)));
  Field layouts = {LAYOUTS_ATTRIBUTE, mlirTypeAttrGet(mlirFunctionTypeGet(b->context, 0, NULL,
                                                                          described.count, described.items))};
  MlirOperation result =
      buildOp(b, isLoop ? "scf.while" : "scf.if",
              (OpParts){ALL(operands), ALL(types), FIELDS(layouts), BLOCKS(first, second)});
  for (int i = 0; i < types.count; i++) bindWhole(l, resultAt(op, i), resultAt(result, i));
  return lowered;
}

// Loads whose offsets have no stride along the vector loop.
#include "pipeline/emit/x86.h"

/// Without a gather instruction, a mask costs a branch for each lane. So unwanted lanes read the first
/// element.
static MlirValue gather(Emitter *e, Builder *b, const Buffer *buffer, MlirValue indices, MlirValue mask) {
  MlirType type = vectorType(widthOf(indices), buffer->element);
  Lanes lanes = {baseOf(e, buffer), indices};
  if (e->machine->target.vectorBits == 512 || !buffer->length || buffer->length->low < 1)
    return loadLanes(e, b, lanes, type, mask);
  lanes.indices = buildSelect(b, mask, indices, buildZero(b, typeOf(indices)));
  return buildSelect(b, mask, loadLanes(e, b, lanes, type, buildInteger(b, typeOf(mask), 1)),
                     buildZero(b, type));
}

/// Indices that are computed, as for resampling, often lie within one register of the first. A load and a
/// permutation are then several times as fast as a gather.
static MlirValue gatherNearby(Scope *scope, const Buffer *buffer, MlirValue indices, MlirValue mask) {
  Emitter *e = scope->emitter;
  Builder *b = &scope->b;
  int width = widthOf(indices);
  if (width > e->lanes) {
    MlirValue halves[2];
    for (int i = 0; i < 2; i++)
      halves[i] = gatherNearby(scope, buffer, pickLanes(b, indices, indices, width / 2, i * width / 2, 1),
                               pickLanes(b, mask, mask, width / 2, i * width / 2, 1));
    return pickLanes(b, halves[0], halves[1], width, 0, 1);
  }
  MlirType type = vectorType(width, buffer->element), wide = integerType(b, 64);
  MlirValue base = baseOf(e, buffer), first = firstLane(b, indices);
  MlirValue steps = buildBinary(b, "arith.subi", indices, splat(b, first, width));
  if (typeBytes(typeOf(first)) < 8) first = buildValue(b, "arith.extsi", wide, VALUES(first));
  steps = buildSelect(b, mask, steps, buildZero(b, typeOf(steps)));
  MlirValue isFar = anyLane(b, compareIntegers(b, INT_UGE, steps, buildInteger(b, typeOf(steps), width)));
  MlirValue starts =
      scalarIndex(scope, exprMax(exprOffset(buffer->length, 1 - width), exprScale(buffer->length, 0)));
  isFar = buildBinary(b, "arith.ori", isFar, compareIntegers(b, INT_UGE, first, starts));

  Builder far = builderInNewBlock(b, 0, NULL), near = builderInNewBlock(b, 0, NULL);
  MlirValue gathered = gather(e, &far, buffer, indices, mask);
  buildOp(&far, "scf.yield", (OpParts){.operands = VALUES(gathered)});
  if (typeBytes(typeOf(steps)) > 4)
    steps = buildValue(&near, "arith.trunci", vectorType(width, integerType(b, 32)), VALUES(steps));
  MlirValue window = loadFrom(&near, elementPointer(&near, base, buffer->element, first), type);
  MlirValue picked = permuteRegisters(e, &near, window, steps);
  buildOp(&near, "scf.yield",
          (OpParts){.operands = VALUES(buildSelect(&near, mask, picked, buildZero(&near, type)))});
  return resultAt(
      buildOp(b, "scf.if", (OpParts){VALUES(isFar), TYPES(type), {0}, BLOCKS(far.block, near.block)}), 0);
}

/// A table of one or two registers is read once, and permuted.
static MlirValue lookUp(Scope *scope, const Buffer *table, MlirValue indices, MlirValue mask) {
  Emitter *e = scope->emitter;
  Builder *b = &scope->b;
  int width = widthOf(indices), lanes = e->lanes;
  MlirValue picked = {0};
  if (typeBytes(typeOf(indices)) > 4)
    indices = buildValue(b, "arith.trunci", vectorType(width, integerType(b, 32)), VALUES(indices));
  for (int64_t start = 0; start < table->length->value; start += lanes) {
    Builder *root = &e->root->b;
    int64_t rest = table->length->value - start;
    MlirValue first = addressOf(e->root, table, exprConstant(table->length->pool, start));
    MlirValue inside =
        rest < lanes ? lanesBelow(root, buildInteger(root, integerType(b, 32), rest), lanes) : (MlirValue){0};
    MlirValue part = loadLanes(e, root, (Lanes){.base = first}, vectorType(lanes, table->element), inside);
    int64_t repeated[MAX_WIDTH];
    for (int i = 0; i < width; i++) repeated[i] = i % lanes;
    part = permuteRegisters(e, b, shuffle(root, part, part, width, repeated), indices);
    picked =
        start ? buildSelect(b, compareIntegers(b, INT_SLT, indices, buildInteger(b, typeOf(indices), start)),
                            picked, part)
              : part;
  }
  return buildSelect(b, mask, picked, buildZero(b, typeOf(picked)));
}

MlirValue emitGather(Scope *scope, Term load, MlirValue mask) {
  Emitter *e = scope->emitter;
  const Buffer *buffer = load->buffer;
  MlirValue indices = vectorOffset(scope, buffer, load->expr);
  if (!buffer->length || !mlirTypeIsAF32(load->type) || !canPermute(e))
    return gather(e, &scope->b, buffer, indices, mask);
  bool isTable = exprIsConstant(buffer->length) && buffer->length->value <= (int64_t)2 * e->lanes &&
                 load->expr->hasOpaque;
  return (isTable ? lookUp : gatherNearby)(scope, buffer, indices, mask);
}

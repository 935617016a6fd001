// Loads and stores, by the stride of their offset along the vector loop. Lanes that are past the end, or
// whose guard is false, touch no memory.
#include "pipeline/emit/emit.h"

enum { IRREGULAR = INT32_MAX };

MlirValue baseOf(Emitter *e, const Buffer *buffer) {
  MlirValue base = {tableGet(&e->pointers, buffer)};
  if (base.ptr) return base;
  Builder *b = &e->root->b;
  if (buffer->scratchOffset)
    base = elementPointer(b, argumentAt(b->block, PARAMETER_SCRATCH), integerType(b, 8),
                          scalarIndex(e->root, buffer->scratchOffset));
  else base = loadWord(b, argumentAt(b->block, PARAMETER_ARGUMENTS), 1 + buffer->argument, pointerType(b));
  tableSet(&e->pointers, buffer, base.ptr);
  return base;
}

MlirValue addressOf(Scope *scope, const Buffer *buffer, Expr offset) {
  MlirValue base = baseOf(scope->emitter, buffer);
  return elementPointer(&scope->b, base, buffer->element, scalarIndex(scope, offset));
}

/// The stride if whole vectors and a shuffle serve it.
static int strideOf(const Scope *scope, Expr offset) {
  Expr step = exprStride(offset, scope->vector);
  bool isShort =
      step && exprIsConstant(step) && step->value && step->value >= -1 && step->value <= MAX_SHUFFLED_STRIDE;
  return isShort ? (int)step->value : IRREGULAR;
}

static MlirValue allLanes(Scope *scope, MlirValue mask) {
  return mask.ptr ? mask : buildInteger(&scope->b, vectorType(scope->width, integerType(&scope->b, 1)), 1);
}

static MlirValue reversed(Builder *b, MlirValue vector) {
  return vector.ptr ? pickLanes(b, vector, vector, widthOf(vector), widthOf(vector) - 1, -1) : vector;
}

/// Puts `stride - 1` zeros after each lane.
static MlirValue spread(Builder *b, MlirValue vector, int stride) {
  int64_t lanes[MAX_ACCESS_WIDTH];
  int width = widthOf(vector);
  for (int i = 0; i < width * stride; i++) lanes[i] = i % stride ? width : i / stride;
  return shuffle(b, vector, buildZero(b, typeOf(vector)), width * stride, lanes);
}

static Lanes scatteredLanes(Scope *scope, const Buffer *buffer, Expr offset) {
  Builder *b = &scope->b;
  Expr step = exprStride(offset, scope->vector);
  if (!step) {
    MlirValue base = baseOf(scope->emitter, buffer);
    return (Lanes){base, vectorOffset(scope, buffer, offset)};
  }
  MlirValue first = addressOf(scope, buffer, offset), steps = vectorIndex(scope, step);
  if (typeBytes(typeOf(steps)) == 4 &&
      (step->high > INT32_MAX / MAX_WIDTH || step->low < INT32_MIN / MAX_WIDTH))
    steps = buildValue(b, "arith.extsi", vectorType(scope->width, integerType(b, 64)), VALUES(steps));
  MlirValue offsets =
      buildBinary(b, "arith.muli", steps, laneNumbers(b, scope->width, elementOf(typeOf(steps))));
  return (Lanes){first, offsets};
}

/// A load has to wait for a masked store to reach the cache.
static MlirValue tailMask(const Scope *scope, const Buffer *buffer) {
  return buffer->hasSlack ? (MlirValue){0} : scope->mask;
}

/// The part of a conjunction that differs between the lanes, or the other part.
static Term partOfGuard(Scope *scope, Term guard, bool varies) {
  Terms *t = scope->emitter->terms;
  if (termIs(guard, "arith.andi") && variesAcrossLanes(scope, guard->loops))
    return termAnd(t, partOfGuard(scope, guard->operands[0], varies),
                   partOfGuard(scope, guard->operands[1], varies));
  return variesAcrossLanes(scope, guard->loops) == varies ? guard : t->always;
}

/// What is the same in all lanes needs no mask: where it is false, the load reads the frame's zeros.
static MlirValue guardedAddress(Scope *scope, Term load, Expr offset) {
  Emitter *e = scope->emitter;
  Term guard = partOfGuard(scope, load->operands[0], false);
  if (guard == e->terms->always) return addressOf(scope, load->buffer, offset);
  // Neighbouring loads share one choice, where the zeros are long enough for them all.
  int64_t reach = ZEROS_BYTES / 2 / typeBytes(load->buffer->element);
  bool isShort = (int64_t)scope->width * MAX_SHUFFLED_STRIDE <= reach;
  int64_t apart = isShort && offset->kind == EXPR_SUM && offset->value > 0 ? offset->value % reach : 0;
  Builder *b = &scope->b;
  MlirValue address = addressOf(scope, load->buffer, exprOffset(offset, -apart));
  MlirValue zeros = loadFrom(&e->root->b, frameOf(e), pointerType(b));
  address = buildSelect(b, valueOf(scope, guard), address, zeros);
  return apart ? elementPointer(b, address, load->buffer->element, buildInteger(b, integerType(b, 64), apart))
               : address;
}

/// The lanes of a strided access's span, but for `unwanted` ones at its end.
static MlirValue spanMask(Scope *scope, int stride, int unwanted) {
  if (!scope->mask.ptr && !unwanted) return scope->mask;
  Builder *b = &scope->b;
  MlirType counter = integerType(b, 32);
  MlirValue lanes = scope->remaining.ptr ? scope->remaining : buildInteger(b, counter, scope->width);
  MlirValue span = buildBinary(b, "arith.muli", lanes, buildInteger(b, counter, stride));
  return lanesBelow(b, buildBinary(b, "arith.subi", span, buildInteger(b, counter, unwanted)),
                    scope->width * stride);
}

static MlirValue loadIrregular(Scope *scope, Term load, MlirValue mask) {
  if (!exprStride(load->expr, scope->vector)) return emitGather(scope, load, mask);
  return loadLanes(scope->emitter, &scope->b, scatteredLanes(scope, load->buffer, load->expr),
                   vectorType(scope->width, load->type), mask);
}

/// The place of a strided load within a group of `stride` elements that lies inside the buffer, or -1. Loads
/// from one group then share their instructions.
static int placeInGroup(Term load, int stride) {
  int64_t constant = load->expr->kind == EXPR_SUM ? load->expr->value : 0;
  int place = (int)(constant % stride);
  Expr first = exprOffset(load->expr, -place), length = load->buffer->length;
  bool isInside = length && place >= 0 && exprNeverNegative(first) &&
                  exprNeverNegative(exprSubtract(length, exprOffset(first, stride)));
  return isInside ? place : -1;
}

MlirValue emitLoad(Scope *scope, Term load) {
  Builder *b = &scope->b;
  if (!variesAcrossLanes(scope, load->loops))
    return loadFrom(b, guardedAddress(scope, load, load->expr), load->type);
  int width = scope->width, stride = strideOf(scope, load->expr);
  Term guard = stride == IRREGULAR ? load->operands[0] : partOfGuard(scope, load->operands[0], true);
  bool masks = guard != scope->emitter->terms->always;
  MlirValue mask = masks ? bothMasks(b, vectorOf(scope, guard), scope->mask) : tailMask(scope, load->buffer);
  MlirType type = vectorType(width, load->type);
  if (stride == IRREGULAR) return loadIrregular(scope, load, allLanes(scope, mask));
  int place = stride > 1 && !masks ? placeInGroup(load, stride) : -1, skipped = place < 0 ? 0 : place;
  Lanes run = {.base =
                   guardedAddress(scope, load, exprOffset(load->expr, stride < 0 ? 1 - width : -skipped))};
  if (stride == 1) return loadLanes(scope->emitter, b, run, type, mask);
  if (stride == -1) return reversed(b, loadLanes(scope->emitter, b, run, type, reversed(b, mask)));
  mask = masks ? spread(b, mask, stride) : spanMask(scope, stride, place < 0 ? stride - 1 : 0);
  MlirValue span = loadLanes(scope->emitter, b, run, vectorType(width * stride, load->type), mask);
  return pickLanes(b, span, span, width, skipped, stride);
}

/// Stores the lanes of `mask`, with `b`, which may be inside a branch of the scope.
static void storeVector(Scope *scope, Builder *b, const Store *store, MlirValue value, MlirValue mask) {
  int stride = strideOf(scope, store->offset);
  if (stride == IRREGULAR || stride < 0) {
    Lanes lanes = scatteredLanes(scope, store->buffer, store->offset);
    storeLanes(scope->emitter, b, lanes, value, allLanes(scope, mask));
    return;
  }
  if (stride > 1) {
    value = spread(b, value, stride);
    mask = spread(b, allLanes(scope, mask), stride);
  }
  MlirValue address = addressOf(scope, store->buffer, store->offset);
  if (mask.ptr && mask.ptr == scope->mask.ptr)
    storeFirstLanes(scope->emitter, b, address, value, scope->remaining, mask);
  else storeLanes(scope->emitter, b, (Lanes){.base = address}, value, mask);
}

static void emitStore(Scope *scope, const Store *store) {
  Builder *b = &scope->b;
  MlirValue value = (scope->vector ? vectorOf : valueOf)(scope, store->value),
            mask = tailMask(scope, store->buffer);
  Terms *t = scope->emitter->terms;
  bool isUpdate = store->value->kind == TERM_UPDATE;
  Term guard = isUpdate ? store->value->operands[1] : t->always;
  // The load is emitted here and not shared, since each iteration may have changed what it reads.
  if (isUpdate && store->value->name && guard != t->never)
    value = emitCombine(b, store->value->name,
                        emitLoad(scope, termLoad(t, store->buffer, store->offset, guard)), value);
  // What is the same in all lanes is a branch, since masked stores are slow on some CPUs.
  Term ofLanes = partOfGuard(scope, guard, true), ofAll = partOfGuard(scope, guard, false);
  if (ofLanes != t->always) mask = bothMasks(b, vectorOf(scope, ofLanes), mask);
  MlirValue holds = ofAll == t->always ? (MlirValue){0} : valueOf(scope, ofAll);
  b->origin = store->value->origin;
  Builder taken = holds.ptr ? builderInNewBlock(b, 0, NULL) : *b;
  if (scope->vector) storeVector(scope, &taken, store, value, mask);
  else storeTo(&taken, addressOf(scope, store->buffer, store->offset), value);
  if (!holds.ptr) return;
  buildOp(&taken, "scf.yield", (OpParts){0});
  buildOp(b, "scf.if", (OpParts){.operands = VALUES(holds), .regions = BLOCKS(taken.block, {0})});
}

/// Finds the stores that fill the gaps of `first`, and returns how many there are with it, or else 0.
static int findInterleaved(const Scope *scope, StoreList stores, const Store *first, const Store **group) {
  int stride = scope->vector ? strideOf(scope, first->offset) : 1;
  if (stride < 2 || stride == IRREGULAR) return 0;
  for (int i = 0; i < stride; i++) {
    group[i] = NULL;
    EACH(store, stores)
      if (store->buffer == first->buffer && store->offset == exprOffset(first->offset, i) &&
          store->value->kind != TERM_UPDATE)
        group[i] = store;
    if (!group[i]) return 0;
  }
  return stride;
}

static void storeInterleaved(Scope *scope, const Store **group, int count) {
  Builder *b = &scope->b;
  int width = scope->width;
  MlirValue pairs[2];
  for (int i = 0; i < 2; i++) {
    MlirValue low = vectorOf(scope, group[2 * i % count]->value);
    pairs[i] = pickLanes(b, low, vectorOf(scope, group[(2 * i + 1) % count]->value), 2 * width, 0, 1);
  }
  int64_t lanes[MAX_ACCESS_WIDTH];
  for (int i = 0; i < width * count; i++) lanes[i] = i % count * width + i / count;
  b->origin = group[0]->value->origin;
  MlirValue value = shuffle(b, pairs[0], pairs[1], width * count, lanes), mask = spanMask(scope, count, 0);
  storeLanes(scope->emitter, b, (Lanes){.base = addressOf(scope, group[0]->buffer, group[0]->offset)}, value,
             mask);
}

/// A kernel that overwrites an operand reads only the elements that it writes.
static bool mayClash(Arena *arena, StoreList stores) {
  Table seen = {.arena = arena}, written = {.arena = arena};
  TermList terms = {0};
  EACH(store, stores) {
    tableSet(&written, store->buffer, store);
    tableSet(&written, store->offset, store);
    collectTerms(arena, store->value, &seen, &terms);
  }
  EACH(term, terms)
    if ((*term)->kind == TERM_LOAD &&
        (tableGet(&written, (*term)->buffer) || tableGet(&written, (*term)->expr)))
      return true;
  return false;
}

void emitStores(Scope *scope, StoreList stores) {
  // Every load comes before every store, which LLVM could not arrange: it does not know that they never
  // alias. But many values would not all stay in registers.
  if (2 * stores.count <= scope->emitter->machine->target.registers || mayClash(scope->b.arena, stores))
    EACH(store, stores) valueOf(scope, store->value);
  bool *isDone = NEW(scope->b.arena, bool, stores.count);
  EACH(store, stores) {
    if (isDone[store - stores.items]) continue;
    const Store *group[MAX_SHUFFLED_STRIDE];
    int count = findInterleaved(scope, stores, store, group);
    if (count) storeInterleaved(scope, group, count);
    else emitStore(scope, store);
    for (int i = 0; i < count; i++) isDone[group[i] - stores.items] = true;
  }
}

static void prefetchLine(Scope *scope, const Prefetch *prefetch, int lane) {
  enum { INTO_L2 = 2, INTO_L1 = 3, DATA_CACHE = 1 };
  Builder *b = &scope->b;
  MlirType number = integerType(b, 32);
  Fields fields =
      FIELDS({"rw", mlirIntegerAttrGet(number, prefetch->purpose == FOR_WRITING)},
             {"hint", mlirIntegerAttrGet(number, prefetch->purpose == FOR_LATER ? INTO_L2 : INTO_L1)},
             {"cache", mlirIntegerAttrGet(number, DATA_CACHE)});
  MlirValue address = addressOf(scope, prefetch->buffer, exprOffset(prefetch->offset, lane));
  buildOp(b, "llvm.intr.prefetch", (OpParts){.operands = VALUES(address), .attributes = fields});
}

void emitPrefetch(Scope *scope, const Prefetch *prefetch) {
  if (!scope->vector) return;
  Scope *first = scope;
  // Data that the offset depends on is loaded for lane 0 alone.
  if (prefetch->offset->hasOpaque) {
    first = openScope(scope, scope->b);
    first->binds = bitOf(scope->vector);
    first->vector = NULL;
  }
  for (int lane = 0; lane < scope->width; lane += CACHE_LINE / typeBytes(prefetch->buffer->element))
    prefetchLine(first, prefetch, lane);
}

/// Swaps the blocks off the diagonal, for each block size in turn.
static void transposeRegisters(Builder *b, MlirValue *rows, int size) {
  for (int block = 1; block < size; block *= 2) {
    int64_t upper[MAX_WIDTH], lower[MAX_WIDTH];
    for (int lane = 0; lane < size; lane++) {
      upper[lane] = lane & block ? size + lane - block : lane;
      lower[lane] = lane & block ? size + lane : lane + block;
    }
    for (int row = 0; row < size; row++) {
      if (row & block) continue;
      MlirValue first = rows[row], second = rows[row + block];
      rows[row] = shuffle(b, first, second, size, upper);
      rows[row + block] = shuffle(b, first, second, size, lower);
    }
  }
}

static void transposeBlock(Scope *scope, const Transposition *transposition, int start) {
  Builder *b = &scope->b;
  Term load = transposition->load;
  Expr along = transposition->along, length = exprOffset(extentOf(transposition->across), -start);
  Expr first = exprSubstituteLoop(load->expr, transposition->across, exprConstant(along->pool, start)),
       step = exprStride(first, along);
  int size = scope->width;
  b->origin = load->origin;
  MlirValue mask = {0}, rows[MAX_WIDTH];
  if (length->low < size)
    mask = lanesBelow(
        b, buildValue(b, "arith.trunci", integerType(b, 32), VALUES(scalarIndex(scope, length))), size);
  for (int row = 0; row < size; row++) {
    // Rows past the end repeat the last one.
    Expr position = exprConstant(along->pool, row);
    if (scope->mask.ptr) position = exprMin(position, exprSubtract(exprOffset(extentOf(along), -1), along));
    MlirValue address = addressOf(scope, load->buffer, exprAdd(first, exprMultiply(position, step)));
    rows[row] = loadLanes(scope->emitter, b, (Lanes){.base = address}, vectorType(size, load->type), mask);
    if (!transposition->ahead) continue;
    Expr later = exprAdd(exprAdd(first, exprScale(step, row)), transposition->ahead);
    prefetchLine(scope, &(Prefetch){load->buffer, later, FOR_LATER}, 0);
  }
  transposeRegisters(b, rows, size);
  for (int row = 0; row < size; row++) {
    Expr position = exprSubstituteLoop(transposition->position, transposition->across,
                                       exprConstant(along->pool, start + row));
    Terms *t = scope->emitter->terms;
    if (transposition->staysInRegisters)
      tableSet(&scopeFor(scope, position->loops)->values,
               termLoad(t, transposition->tile, position, t->always), rows[row].ptr);
    else storeTo(b, addressOf(scope, transposition->tile, position), rows[row]);
  }
}

void emitTransposition(Scope *scope, const Transposition *transposition) {
  for (int start = 0; start < transposition->height; start += scope->width)
    transposeBlock(scope, transposition, start);
}

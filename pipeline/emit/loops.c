// Emits loop nests, with the accumulators of their reductions.
//
// A vector loop runs several registers wide while it can, and then one register wide under a mask.
// A long sum is added up in blocks, whose totals are f64.
#include "pipeline/emit/emit.h"
#include "pipeline/linalg/scalar_ops.h"

#include <math.h>

/// The additions that one f32 accumulator takes before it is added to the total.
enum { SUM_BLOCK = 256 };
/// In iterations of the unrolled loop.
enum { SHORT_ROW = 4 };
/// Bodies up to these costs are unrolled four times and twice. Two copies of a long chain of functions hide
/// each other's latency.
static const double TINY_BODY = 16, SMALL_BODY = 48, LONG_BODY = 144;

typedef struct {
  ExprList loops;
  const RowStage *stage; ///< What the innermost body does; null for the stages of the phase.
  TermList reductions;
  int unroll;
  bool isVector, isBlocked;
} LoopNest;

typedef struct {
  MlirValue begin, end;
  int64_t step;
  Expr loop; ///< Null if the body does not bind one.
  int width; ///< 0 for a scalar loop.
  bool isTail;
  int64_t tailLanes; ///< If known; otherwise 0.
  bool isSingle;     ///< It has one iteration, and so needs no op.
} Range;

static void emitLoops(Scope *scope, const LoopNest *nest, int depth, MlirValue *totals);
static void emitStages(Scope *scope, StageList stages);

static MlirValue counter(Builder *b, int64_t value) { return buildInteger(b, integerType(b, 64), value); }

/// Opens the body of a loop; `carried` then names the body's arguments.
static Scope *enterLoop(Scope *outer, Range range, int count, MlirValue *carried) {
  Builder body =
      range.isSingle ? outer->b : builderInNewBlock(&outer->b, 1, (MlirType[]){typeOf(range.begin)});
  MlirValue position = range.isSingle ? range.begin : argumentAt(body.block, 0);
  for (int i = 0; !range.isSingle && i < count; i++)
    carried[i] = mlirBlockAddArgument(body.block, typeOf(carried[i]), body.origin);
  Scope *scope = openScope(outer, body);
  Builder *b = &scope->b;
  if (range.loop) {
    scope->binds = bitOf(range.loop);
    scope->counters[range.loop->value] = position;
  }
  if (!range.width) return scope;
  scope->vector = range.loop;
  scope->width = range.width;
  if (!range.isTail) return scope;
  if (range.tailLanes) scope->remaining = buildInteger(b, integerType(b, 32), range.tailLanes);
  else
    scope->remaining = buildValue(b, "arith.trunci", integerType(b, 32),
                                  VALUES(buildBinary(b, "arith.subi", range.end, position)));
  if (!range.tailLanes)
    scope->remaining =
        buildBinary(b, "arith.minsi", scope->remaining, buildInteger(b, integerType(b, 32), range.width));
  scope->mask = lanesBelow(b, scope->remaining, range.width);
  return scope;
}

/// Closes the loop; `carried` then names its results.
static void leaveLoop(Scope *scope, Range range, int count, const MlirValue *initial, MlirValue *carried) {
  if (range.isSingle) return;
  Builder *b = &scope->parent->b;
  buildOp(&scope->b, "scf.yield", (OpParts){.operands = {count, carried}});
  ValueList operands = {0};
  TypeList types = {0};
  PUSH(b->arena, operands, range.begin);
  PUSH(b->arena, operands, range.end);
  PUSH(b->arena, operands, counter(b, range.step));
  for (int i = 0; i < count; i++) {
    PUSH(b->arena, operands, initial[i]);
    PUSH(b->arena, types, typeOf(initial[i]));
  }
  MlirOperation loop =
      buildOp(b, "scf.for", (OpParts){ALL(operands), ALL(types), {0}, BLOCKS(scope->b.block)});
  for (int i = 0; i < count; i++) carried[i] = resultAt(loop, i);
}

static void runLoop(Scope *outer, const LoopNest *nest, int depth, Range range, MlirValue *totals) {
  int count = nest->reductions.count;
  const MlirValue *initial = COPY(outer->b.arena, totals, count);
  Scope *scope = enterLoop(outer, range, count, totals);
  if (nest->stage && nest->stage->reloads.count) scope->reloads = &nest->stage->reloads;
  emitLoops(scope, nest, depth + 1, totals);
  leaveLoop(scope, range, count, initial, totals);
}

/// `width` is 0 for a scalar.
static MlirValue identityOf(Scope *scope, Term reduction, MlirType element, int width) {
  Term identity = termIdentity(scope->emitter->terms, reduction->name, element);
  return buildConstant(&scope->b, width ? vectorType(width, element) : element, identity->constant);
}

static int widthOrZero(MlirValue value) { return mlirTypeIsAVector(typeOf(value)) ? widthOf(value) : 0; }

/// Combines halves until `width` lanes are left.
static MlirValue foldLanes(Builder *b, const char *combiner, MlirValue vector, int width) {
  for (int half = widthOf(vector) / 2; half >= width; half /= 2) {
    MlirValue low = pickLanes(b, vector, vector, half, 0, 1);
    vector = emitCombine(b, combiner, low, pickLanes(b, vector, vector, half, half, 1));
  }
  return vector;
}

/// Combines all lanes. Looking for a NaN once is quicker than passing it on at each step.
static MlirValue reduceLanes(Builder *b, Term reduction, MlirValue vector) {
  bool isMax = termIs(reduction, LOOSE_MAXIMUM);
  if (!isMax && !termIs(reduction, LOOSE_MINIMUM))
    return firstLane(b, foldLanes(b, reduction->name, vector, 1));
  MlirValue hasNan = anyLane(b, compareFloats(b, FLOAT_UNO, vector, vector));
  MlirValue extreme =
      firstLane(b, foldLanes(b, GREATER_NUMBER, isMax ? vector : buildUnary(b, "arith.negf", vector), 1));
  if (!isMax) extreme = buildUnary(b, "arith.negf", extreme);
  return buildSelect(b, hasNan, buildReal(b, typeOf(extreme), NAN), extreme);
}

static void runWide(Scope *scope, const LoopNest *nest, Range range, MlirValue *totals) {
  int count = nest->reductions.count, lanes = scope->emitter->lanes;
  MlirValue *wide = range.width == lanes ? totals : NEW(scope->b.arena, MlirValue, count);
  for (int i = 0; wide != totals && i < count; i++)
    wide[i] = identityOf(scope, nest->reductions.items[i], nest->reductions.items[i]->type, range.width);
  runLoop(scope, nest, nest->loops.count - 1, range, wide);
  for (int i = 0; wide != totals && i < count; i++) {
    Term reduction = nest->reductions.items[i];
    totals[i] = emitCombine(&scope->b, reduction->name, totals[i],
                            foldLanes(&scope->b, reduction->name, wide[i], lanes));
  }
}

static bool isMultiple(Expr extent, int width) {
  if (extent->kind == EXPR_MIN)
    return isMultiple(extent->operands[0], width) && isMultiple(extent->operands[1], width);
  return exprExactQuotient(extent, exprConstant(extent->pool, width));
}

/// Runs the innermost loop from `begin` to `end`, which are its whole range if `isWhole`.
static void runInnermost(Scope *scope, const LoopNest *nest, MlirValue begin, MlirValue end, bool isWhole,
                         MlirValue *totals) {
  Builder *b = &scope->b;
  int depth = nest->loops.count - 1, lanes = scope->emitter->lanes, width = nest->unroll * lanes;
  Expr loop = nest->loops.items[depth], extent = extentOf(loop);
  if (!nest->isVector) {
    runLoop(scope, nest, depth, (Range){.begin = begin, .end = end, .step = 1, .loop = loop}, totals);
    return;
  }
  MlirValue middle = begin;
  if (extent->high >= width) {
    MlirValue length = buildBinary(b, "arith.subi", end, begin);
    middle = buildBinary(b, "arith.addi", begin, buildBinary(b, "arith.andi", length, counter(b, -width)));
    bool isSingle = isWhole && exprIsConstant(extent) && extent->value / width == 1;
    runWide(scope, nest, (Range){begin, middle, width, loop, width, false, 0, isSingle}, totals);
  }
  int64_t rest = exprIsConstant(extent) ? extent->value % width : -1;
  if (isMultiple(extent, width)) return;
  // Much of a short row is its tail, so that is written out, with a mask on the last vector alone.
  for (int piece = width / 2; isWhole && extent->high <= (int64_t)SHORT_ROW * width && piece >= lanes;
       piece /= 2) {
    if (rest < piece) continue;
    rest -= piece;
    MlirValue next = counter(b, extent->value - rest);
    runWide(scope, nest, (Range){middle, next, piece, loop, piece, false, 0, true}, totals);
    middle = next;
  }
  if (!rest) return;
  bool isMasked = !isMultiple(extent, lanes);
  bool isSingle = isWhole && rest > 0 && rest <= lanes;
  runLoop(scope, nest, depth,
          (Range){middle, end, lanes, loop, lanes, isMasked, isSingle ? rest : 0, isSingle}, totals);
}

static void runBlock(Scope *scope, const LoopNest *nest, MlirValue begin, MlirValue end, bool isWhole,
                     MlirValue *totals) {
  Builder *b = &scope->b;
  MlirValue *parts = NEW(b->arena, MlirValue, nest->reductions.count);
  for (int i = 0; i < nest->reductions.count; i++)
    parts[i] =
        identityOf(scope, nest->reductions.items[i], nest->reductions.items[i]->type, widthOrZero(totals[i]));
  runInnermost(scope, nest, begin, end, isWhole, parts);
  for (int i = 0; i < nest->reductions.count; i++) {
    if (!mlirTypeEqual(typeOf(parts[i]), typeOf(totals[i])))
      parts[i] = buildValue(b, "arith.extf", typeOf(totals[i]), VALUES(parts[i]));
    totals[i] = emitCombine(b, nest->reductions.items[i]->name, totals[i], parts[i]);
  }
}

static void runBlocks(Scope *outer, const LoopNest *nest, Range whole, MlirValue *totals) {
  whole.step = (int64_t)SUM_BLOCK * (nest->isVector ? nest->unroll * outer->emitter->lanes : 1);
  if (extentOf(whole.loop)->high <= whole.step) {
    runBlock(outer, nest, whole.begin, whole.end, true, totals);
    return;
  }
  whole.loop = NULL;
  const MlirValue *initial = COPY(outer->b.arena, totals, nest->reductions.count);
  Scope *scope = enterLoop(outer, whole, nest->reductions.count, totals);
  MlirValue begin = argumentAt(scope->b.block, 0),
            next = buildBinary(&scope->b, "arith.addi", begin, counter(&scope->b, whole.step));
  runBlock(scope, nest, begin, buildBinary(&scope->b, "arith.minsi", next, whole.end), false, totals);
  leaveLoop(scope, whole, nest->reductions.count, initial, totals);
}

/// An element that is an unrolled piece of the reduction is taken one part at a time.
static MlirValue accumulate(Scope *scope, const LoopNest *nest, Term reduction, Term element,
                            MlirValue total) {
  Builder *b = &scope->b;
  MlirValue (*operandOf)(Scope *, Term) = widthOrZero(total) ? vectorOf : valueOf;
  bool isReloaded = scope->reloads && tableGet(scope->reloads, element);
  if (element->kind == TERM_COMBINE && element->name == reduction->name && !isReloaded && !element->level) {
    for (int i = 0; i < 2; i++) total = accumulate(scope, nest, reduction, element->operands[i], total);
    return total;
  }
  bool isPair = termIs(element, PAIR_PRODUCT);
  bool fuses = isPair || (termIs(reduction, "arith.addf") && termIs(element, "arith.mulf") && !isReloaded);
  MlirValue x = operandOf(scope, fuses ? element->operands[0] : element);
  MlirValue y = fuses ? operandOf(scope, element->operands[1]) : x;
  b->origin = reduction->origin;
  MlirValue next = isPair  ? addPairProduct(scope->emitter, b, x, y, total)
                   : fuses ? multiplyAdd(b, x, y, total)
                           : emitCombine(b, reduction->name, total, x);
  return nest->isVector && scope->mask.ptr ? buildSelect(b, scope->mask, next, total) : next;
}

/// Records the scan's value, and returns the total so far. Along lanes it doubles its reach at each step.
static MlirValue advanceScan(Scope *scope, const LoopNest *nest, Term scan, MlirValue total) {
  Builder *b = &scope->b;
  if (nest->isVector) {
    MlirValue prefix = vectorOf(scope, scan->operands[0]);
    MlirValue identity = identityOf(scope, scan, scan->type, scope->width);
    b->origin = scan->origin;
    if (scope->mask.ptr) prefix = buildSelect(b, scope->mask, prefix, identity);
    for (int reach = 1; reach < scope->width; reach *= 2)
      prefix = emitCombine(b, scan->name,
                           pickLanes(b, identity, prefix, scope->width, scope->width - reach, 1), prefix);
    total = emitCombine(b, scan->name, total, prefix);
  } else {
    total = accumulate(scope, nest, scan, scan->operands[0], total);
  }
  tableSet(&scopeFor(scope, scan->loops)->values, scan, total.ptr);
  return nest->isVector ? pickLanes(b, total, total, scope->width, scope->width - 1, 0) : total;
}

static void emitBody(Scope *scope, const LoopNest *nest, MlirValue *totals) {
  const RowStage *stage = nest->stage;
  if (!stage) {
    emitStages(scope, scope->emitter->phase->stages);
    return;
  }
  emitStages(scope, stage->inner);
  EACH(prefetch, stage->prefetches) emitPrefetch(scope, prefetch);
  EACH(transposition, stage->transpositions) emitTransposition(scope, transposition);
  for (int i = 0; i < nest->reductions.count; i++) {
    Term reduction = nest->reductions.items[i];
    totals[i] = reduction->kind == TERM_SCAN
                    ? advanceScan(scope, nest, reduction, totals[i])
                    : accumulate(scope, nest, reduction, reduction->operands[0], totals[i]);
  }
  emitStores(scope, stage->stores);
}

static void emitLoops(Scope *scope, const LoopNest *nest, int depth, MlirValue *totals) {
  if (depth == nest->loops.count) {
    emitBody(scope, nest, totals);
    return;
  }
  Expr loop = nest->loops.items[depth];
  Range whole = {.begin = counter(&scope->b, 0), .step = 1, .loop = loop};
  whole.end = scalarIndex(scope, extentOf(loop));
  if (depth + 1 < nest->loops.count) runLoop(scope, nest, depth, whole, totals);
  else if (nest->isBlocked) runBlocks(scope, nest, whole, totals);
  else runInnermost(scope, nest, whole.begin, whole.end, true, totals);
}

/// The terms of a loop's body, without what an earlier stage has reduced or stored.
static TermList computedTerms(const Emitter *e, const RowStage *body) {
  Arena *arena = e->terms->arena;
  Table seen = {.arena = arena};
  TermList all = {0}, terms = {0};
  EACH(stage, e->phase->stages) {
    const RowStage *row = e->phase->block ? stage->inner.items : stage;
    if (!body) collectStageTerms(arena, stage, &seen, &terms);
    else if (row != body)
      EACH(reduction, row->reductions) tableSet(&seen, *reduction, row);
  }
  if (!body) return terms;
  if (body->reloads.count) collectStageTerms(arena, body, &(Table){.arena = arena}, &all);
  EACH(term, all)
    if (tableGet(&body->reloads, *term)) tableSet(&seen, *term, body);
  collectStageTerms(arena, body, &seen, &terms);
  return terms;
}

/// Unrolling hides the latency of accumulators and the loop's own cost, until registers run out.
static int chooseUnroll(const Emitter *e, const LoopNest *nest) {
  Expr loop = nest->loops.items[nest->loops.count - 1];
  if (nest->stage && nest->stage->transpositions.count) return 1;
  EACH(total, nest->reductions)
    if ((*total)->kind == TERM_SCAN) return 1;
  TermList terms = computedTerms(e, nest->stage);
  double cost = 0;
  int registers = 0;
  EACH(item, terms) {
    Term term = *item;
    if (!((term->loops | bitsOf(term->over)) & bitOf(loop))) continue;
    cost += term->kind == TERM_LOAD && !isContiguous(term->expr, loop) ? e->lanes : termCost(term);
    if (term->kind == TERM_REDUCE) registers += typeBytes(term->type) > 4 ? 2 : 1;
  }
  // Reductions inside the loop wait on their accumulators, whatever else there is to do.
  if (!nest->stage && registers) cost = fmin(cost, SMALL_BODY);
  int unroll = e->phase->unroll    ? e->phase->unroll
               : cost <= TINY_BODY ? MAX_UNROLL
               : cost <= LONG_BODY ? 2
                                   : 1;
  while (!e->phase->unroll && unroll > 1 && 2 * unroll * registers > e->phase->kernel->target->registers)
    unroll /= 2;
  while (unroll > 1 && (int64_t)unroll * e->lanes > extentOf(loop)->high) unroll /= 2;
  return unroll;
}

static bool needsBlocks(const Emitter *e, const LoopNest *nest) {
  double additions = nest->isVector ? 1.0 / (nest->unroll * e->lanes) : 1;
  bool hasSum = false;
  EACH(loop, nest->loops) additions *= (double)extentOf(*loop)->high;
  EACH(reduction, nest->reductions)
    hasSum |= (*reduction)->kind == TERM_REDUCE && termIs(*reduction, "arith.addf");
  return e->phase->blocksSums && hasSum && additions > 2 * SUM_BLOCK;
}

/// The stage's reductions, and the scans that it stores.
static TermList totalsOf(Arena *arena, const RowStage *stage) {
  TermList totals = {stage->reductions.items, stage->reductions.count, stage->reductions.count};
  EACH(store, stage->stores)
    if (store->value->scan) PUSH(arena, totals, store->value->scan);
  return totals;
}

static void emitNest(Scope *scope, ExprList loops, const RowStage *stage) {
  Emitter *e = scope->emitter;
  Builder *b = &scope->b;
  LoopNest nest = {loops, stage, stage ? totalsOf(b->arena, stage) : (TermList){0}, 1, false, false};
  nest.isVector =
      loops.count && !scope->vector && (e->phase->vectorLoops & bitOf(loops.items[loops.count - 1]));
  if (nest.isVector) nest.unroll = chooseUnroll(e, &nest);
  if (stage && stage->needsRegisters) vacateRegisters(b, e->phase->kernel->target);
  nest.isBlocked = needsBlocks(e, &nest);
  MlirValue *totals = NEW(b->arena, MlirValue, nest.reductions.count);
  for (int i = 0; i < nest.reductions.count; i++) {
    Term reduction = nest.reductions.items[i];
    MlirType type =
        nest.isBlocked && termIs(reduction, "arith.addf") ? mlirF64TypeGet(b->context) : reduction->type;
    totals[i] = identityOf(scope, reduction, type,
                           nest.isVector                                ? e->lanes
                           : variesAcrossLanes(scope, reduction->loops) ? scope->width
                                                                        : 0);
  }
  emitLoops(scope, &nest, 0, totals);
  for (int i = 0; i < nest.reductions.count; i++) {
    Term reduction = nest.reductions.items[i];
    MlirValue total = totals[i];
    if (reduction->kind == TERM_SCAN) continue;
    b->origin = reduction->origin;
    if (nest.isVector) total = reduceLanes(b, reduction, total);
    MlirType type = shapedLike(typeOf(total), reduction->type);
    if (!mlirTypeEqual(type, typeOf(total))) total = buildValue(b, "arith.truncf", type, VALUES(total));
    tableSet(&scope->values, reduction, total.ptr);
  }
}

void emitReduction(Scope *scope, Term reduction) {
  RowStage stage = {0};
  EACH(item, scope->emitter->phase->reductions) {
    Term sibling = *item;
    if (sibling->loops == reduction->loops && sibling->level == reduction->level &&
        sameLoops(sibling->over, reduction->over) && !(scope->reloads && tableGet(scope->reloads, sibling)))
      PUSH(scope->b.arena, stage.reductions, sibling);
  }
  emitNest(scope, reduction->over, &stage);
}

static void emitStages(Scope *scope, StageList stages) {
  EACH(stage, stages) emitNest(scope, stage->loops, stage);
}

static void emitTask(Scope *scope) {
  emitStages(scope, scope->emitter->phase->packing);
  emitNest(scope, scope->emitter->phase->rows, NULL);
}

void emitPhase(const Phase *phase, Builder *function, Externals *externals, SizeOperands *sizes) {
  Arena *arena = function->arena;
  Emitter e = {phase, &phase->kernel->terms, phase->kernel->lanes, externals, sizes, NULL, {.arena = arena}};
  e.root = openScope(&(Scope){.emitter = &e}, *function);
  e.root->parent = NULL;
  if (!phase->tasks.count) {
    emitTask(e.root);
    return;
  }
  Range range = {.begin = argumentAt(function->block, PARAMETER_BEGIN),
                 .end = argumentAt(function->block, PARAMETER_END),
                 .step = 1};
  Scope *task = enterLoop(e.root, range, 0, NULL);
  MlirValue rest = argumentAt(task->b.block, 0);
  task->binds = bitsOf(phase->tasks);
  for (int i = phase->tasks.count - 1; i > 0; i--) {
    MlirValue extent = scalarIndex(e.root, extentOf(phase->tasks.items[i]));
    task->counters[phase->tasks.items[i]->value] = buildBinary(&task->b, "arith.remui", rest, extent);
    rest = buildBinary(&task->b, "arith.divui", rest, extent);
  }
  task->counters[phase->tasks.items[0]->value] = rest;
  emitTask(task);
  leaveLoop(task, range, 0, NULL, NULL);
}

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
enum { SHORT_LOOP = 4 };

typedef struct {
  ExprList loops;
  const LoopNest *nest; ///< What the innermost body does; null for the nests of the phase.
  TermList reductions;
  int unroll;
  bool isVector, isBlocked;
} NestPlan;

typedef struct {
  MlirValue begin, end;
  int64_t step;
  Expr loop; ///< Null if the body does not bind one.
  int width; ///< 0 for a scalar loop.
  bool isTail;
  int64_t tailLanes; ///< If known; otherwise 0.
  bool isSingle;     ///< It has one iteration, and so needs no op.
} Range;

static void emitLoops(Scope *scope, const NestPlan *plan, int depth, MlirValue *totals);
static void emitNests(Scope *scope, NestList nests);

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

static bool hasLoop(MlirBlock block) {
  EACH_OP(op, block)
    if (opIs(op, "scf.for")) return true;
  return false;
}

/// Closes the loop; `carried` then names its results.
static void leaveLoop(Scope *scope, Range range, int count, const MlirValue *initial, MlirValue *carried) {
  if (range.isSingle) return;
  Builder *b = &scope->parent->b;
  buildOp(&scope->b, "scf.yield", (OpParts){.operands = {count, carried}});
  if (scope->emitter->phase->kernel->runsOnce || hasLoop(scope->b.block)) hideCounter(&scope->b);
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

static void runLoop(Scope *outer, const NestPlan *plan, int depth, Range range, MlirValue *totals) {
  int count = plan->reductions.count;
  const MlirValue *initial = COPY(outer->b.arena, totals, count);
  Scope *scope = enterLoop(outer, range, count, totals);
  if (plan->nest && plan->nest->reloads.count) scope->reloads = &plan->nest->reloads;
  emitLoops(scope, plan, depth + 1, totals);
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
  if (!isLooseExtreme(reduction->name)) return firstLane(b, foldLanes(b, reduction->name, vector, 1));
  MlirValue hasNan = anyLane(b, compareFloats(b, FLOAT_UNO, vector, vector));
  MlirValue extreme =
      firstLane(b, foldLanes(b, GREATER_NUMBER, isMax ? vector : buildUnary(b, "arith.negf", vector), 1));
  if (!isMax) extreme = buildUnary(b, "arith.negf", extreme);
  return buildSelect(b, hasNan, buildReal(b, typeOf(extreme), NAN), extreme);
}

static void runWide(Scope *scope, const NestPlan *plan, Range range, MlirValue *totals) {
  int count = plan->reductions.count, lanes = scope->emitter->lanes;
  MlirValue *wide = range.width == lanes ? totals : NEW(scope->b.arena, MlirValue, count);
  for (int i = 0; wide != totals && i < count; i++)
    wide[i] = identityOf(scope, plan->reductions.items[i], plan->reductions.items[i]->type, range.width);
  runLoop(scope, plan, plan->loops.count - 1, range, wide);
  for (int i = 0; wide != totals && i < count; i++) {
    Term reduction = plan->reductions.items[i];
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
static void runInnermost(Scope *scope, const NestPlan *plan, MlirValue begin, MlirValue end, bool isWhole,
                         MlirValue *totals) {
  Builder *b = &scope->b;
  int depth = plan->loops.count - 1, lanes = scope->emitter->lanes, width = plan->unroll * lanes;
  Expr loop = plan->loops.items[depth], extent = extentOf(loop);
  if (!plan->isVector) {
    runLoop(scope, plan, depth, (Range){.begin = begin, .end = end, .step = 1, .loop = loop}, totals);
    return;
  }
  MlirValue middle = begin;
  if (extent->high >= width) {
    MlirValue length = buildBinary(b, "arith.subi", end, begin);
    middle = buildBinary(b, "arith.addi", begin, buildBinary(b, "arith.andi", length, counter(b, -width)));
    bool isSingle = isWhole && exprIsConstant(extent) && extent->value / width == 1;
    runWide(scope, plan, (Range){begin, middle, width, loop, width, false, 0, isSingle}, totals);
  }
  int64_t rest = exprIsConstant(extent) ? extent->value % width : -1;
  if (isMultiple(extent, width)) return;
  // Much of a short row is its tail, so that is written out, with a mask on the last vector alone.
  for (int piece = width / 2; isWhole && extent->high <= (int64_t)SHORT_LOOP * width && piece >= lanes;
       piece /= 2) {
    if (rest < piece) continue;
    rest -= piece;
    MlirValue next = counter(b, extent->value - rest);
    runWide(scope, plan, (Range){middle, next, piece, loop, piece, false, 0, true}, totals);
    middle = next;
  }
  if (!rest) return;
  bool isMasked = !isMultiple(extent, lanes);
  bool isSingle = isWhole && rest > 0 && rest <= lanes;
  runLoop(scope, plan, depth,
          (Range){middle, end, lanes, loop, lanes, isMasked, isSingle ? rest : 0, isSingle}, totals);
}

static void runBlock(Scope *scope, const NestPlan *plan, MlirValue begin, MlirValue end, bool isWhole,
                     MlirValue *totals) {
  Builder *b = &scope->b;
  MlirValue *parts = NEW(b->arena, MlirValue, plan->reductions.count);
  for (int i = 0; i < plan->reductions.count; i++)
    parts[i] =
        identityOf(scope, plan->reductions.items[i], plan->reductions.items[i]->type, widthOrZero(totals[i]));
  runInnermost(scope, plan, begin, end, isWhole, parts);
  for (int i = 0; i < plan->reductions.count; i++) {
    if (!mlirTypeEqual(typeOf(parts[i]), typeOf(totals[i])))
      parts[i] = buildValue(b, "arith.extf", typeOf(totals[i]), VALUES(parts[i]));
    totals[i] = emitCombine(b, plan->reductions.items[i]->name, totals[i], parts[i]);
  }
}

static void runBlocks(Scope *outer, const NestPlan *plan, Range whole, MlirValue *totals) {
  whole.step = (int64_t)SUM_BLOCK * (plan->isVector ? plan->unroll * outer->emitter->lanes : 1);
  if (extentOf(whole.loop)->high <= whole.step) {
    runBlock(outer, plan, whole.begin, whole.end, true, totals);
    return;
  }
  whole.loop = NULL;
  const MlirValue *initial = COPY(outer->b.arena, totals, plan->reductions.count);
  Scope *scope = enterLoop(outer, whole, plan->reductions.count, totals);
  MlirValue begin = argumentAt(scope->b.block, 0),
            next = buildBinary(&scope->b, "arith.addi", begin, counter(&scope->b, whole.step));
  runBlock(scope, plan, begin, buildBinary(&scope->b, "arith.minsi", next, whole.end), false, totals);
  leaveLoop(scope, whole, plan->reductions.count, initial, totals);
}

static bool isReloaded(const Scope *scope, Term term) {
  return scope->reloads && tableGet(scope->reloads, term);
}

/// An element that is an unrolled piece of the reduction is taken one part at a time.
static void addParts(const Scope *scope, Term reduction, Term element, TermList *parts) {
  if (element->kind != TERM_COMBINE || element->name != reduction->name || isReloaded(scope, element) ||
      element->level || isLooseExtreme(element->name))
    PUSH(scope->b.arena, *parts, element);
  else
    for (int i = 0; i < 2; i++) addParts(scope, reduction, element->operands[i], parts);
}

static MlirValue accumulate(Scope *scope, const NestPlan *plan, Term reduction, Term element,
                            MlirValue total) {
  Builder *b = &scope->b;
  MlirValue (*operandOf)(Scope *, Term) = widthOrZero(total) ? vectorOf : valueOf;
  bool isDot = termIs(element, DOT_PRODUCT) && element->count == 2 &&
               mlirTypeEqual(elementOf(typeOf(total)), element->type);
  bool fuses = isDot || (termIs(reduction, "arith.addf") && termIs(element, "arith.mulf") &&
                         !isReloaded(scope, element));
  MlirValue x = operandOf(scope, fuses ? element->operands[0] : element);
  MlirValue y = fuses ? operandOf(scope, element->operands[1]) : x;
  b->origin = reduction->origin;
  MlirValue next = isDot   ? addDot(scope->emitter, b, element, x, y, total)
                   : fuses ? multiplyAdd(b, x, y, total)
                           : emitCombine(b, reduction->name, total, x);
  return plan->isVector && scope->mask.ptr ? buildSelect(b, scope->mask, next, total) : next;
}

/// Records the scan's value, and returns the total so far. Along lanes it doubles its reach at each step.
static MlirValue advanceScan(Scope *scope, const NestPlan *plan, Term scan, MlirValue total) {
  Builder *b = &scope->b;
  if (plan->isVector) {
    MlirValue prefix = vectorOf(scope, scan->operands[0]);
    MlirValue identity = identityOf(scope, scan, scan->type, scope->width);
    b->origin = scan->origin;
    if (scope->mask.ptr) prefix = buildSelect(b, scope->mask, prefix, identity);
    for (int reach = 1; reach < scope->width; reach *= 2)
      prefix = emitCombine(b, scan->name,
                           pickLanes(b, identity, prefix, scope->width, scope->width - reach, 1), prefix);
    total = emitCombine(b, scan->name, total, prefix);
  } else {
    total = accumulate(scope, plan, scan, scan->operands[0], total);
  }
  tableSet(&scopeFor(scope, scan->loops)->values, scan, total.ptr);
  return plan->isVector ? pickLanes(b, total, total, scope->width, scope->width - 1, 0) : total;
}

/// Each total takes its first part before any takes its second, so that few operands are in registers at
/// once.
static void advanceTotals(Scope *scope, const NestPlan *plan, MlirValue *totals) {
  int count = plan->reductions.count, most = 1;
  TermList *parts = NEW(scope->b.arena, TermList, count);
  for (int part = 0; part < most; part++) {
    if (part && plan->nest->loadsAnew) forgetLoads(scope);
    for (int i = 0; i < count; i++) {
      Term reduction = plan->reductions.items[i];
      if (!part && reduction->kind == TERM_SCAN) totals[i] = advanceScan(scope, plan, reduction, totals[i]);
      else if (!part) addParts(scope, reduction, reduction->operands[0], &parts[i]);
      if (part < parts[i].count)
        totals[i] = accumulate(scope, plan, reduction, parts[i].items[part], totals[i]);
      if (parts[i].count > most) most = parts[i].count;
    }
  }
}

static void emitBody(Scope *scope, const NestPlan *plan, MlirValue *totals) {
  const LoopNest *nest = plan->nest;
  if (!nest) {
    emitNests(scope, scope->emitter->phase->nests);
    return;
  }
  emitNests(scope, nest->inner);
  EACH(prefetch, nest->prefetches) emitPrefetch(scope, prefetch);
  EACH(transposition, nest->transpositions) emitTransposition(scope, transposition);
  EACH(term, nest->first) valueOf(scope, *term);
  advanceTotals(scope, plan, totals);
  emitStores(scope, nest->stores);
}

static MlirValue startOfSlice(Scope *scope, MlirValue slice, MlirValue extent) {
  Builder *b = &scope->b;
  MlirValue slices = counter(b, scope->emitter->phase->slices);
  return buildBinary(b, "arith.divsi", buildBinary(b, "arith.muli", slice, extent), slices);
}

static void emitLoops(Scope *scope, const NestPlan *plan, int depth, MlirValue *totals) {
  if (depth == plan->loops.count) {
    emitBody(scope, plan, totals);
    return;
  }
  Expr loop = plan->loops.items[depth];
  Range whole = {.begin = counter(&scope->b, 0), .step = 1, .loop = loop};
  whole.end = scalarIndex(scope, extentOf(loop));
  if (loop == scope->emitter->phase->sliced) {
    whole.begin = startOfSlice(scope, scope->emitter->firstSlice, whole.end);
    whole.end = startOfSlice(scope, scope->emitter->endSlice, whole.end);
  }
  if (depth + 1 < plan->loops.count) runLoop(scope, plan, depth, whole, totals);
  else if (plan->isBlocked) runBlocks(scope, plan, whole, totals);
  else runInnermost(scope, plan, whole.begin, whole.end, true, totals);
}

static bool needsBlocks(const Emitter *e, const NestPlan *plan) {
  double additions = plan->isVector ? 1.0 / (plan->unroll * e->lanes) : 1;
  bool hasSum = false;
  EACH(loop, plan->loops) additions *= (double)extentOf(*loop)->high;
  EACH(reduction, plan->reductions)
    hasSum |= (*reduction)->kind == TERM_REDUCE && termIs(*reduction, "arith.addf");
  return e->phase->blocksSums && hasSum && additions > 2 * SUM_BLOCK;
}

static void emitNest(Scope *scope, ExprList loops, const LoopNest *nest) {
  Emitter *e = scope->emitter;
  Builder *b = &scope->b;
  NestPlan plan = {loops, nest, nest ? totalsOf(b->arena, nest) : (TermList){0}, 1, false, false};
  plan.isVector =
      loops.count && !scope->vector && (e->phase->vectorLoops & bitOf(loops.items[loops.count - 1]));
  int unroll = nest ? nest->unroll : e->phase->rowsUnroll;
  if (plan.isVector && unroll) plan.unroll = unroll;
  if (nest && nest->needsRegisters) vacateRegisters(b, e->machine);
  plan.isBlocked = needsBlocks(e, &plan);
  MlirValue *totals = NEW(b->arena, MlirValue, plan.reductions.count);
  for (int i = 0; i < plan.reductions.count; i++) {
    Term reduction = plan.reductions.items[i];
    MlirType type =
        plan.isBlocked && termIs(reduction, "arith.addf") ? mlirF64TypeGet(b->context) : reduction->type;
    totals[i] = identityOf(scope, reduction, type,
                           plan.isVector                                ? e->lanes
                           : variesAcrossLanes(scope, reduction->loops) ? scope->width
                                                                        : 0);
  }
  emitLoops(scope, &plan, 0, totals);
  for (int i = 0; i < plan.reductions.count; i++) {
    Term reduction = plan.reductions.items[i];
    MlirValue total = totals[i];
    if (reduction->kind == TERM_SCAN) continue;
    b->origin = reduction->origin;
    if (plan.isVector) total = reduceLanes(b, reduction, total);
    MlirType type = shapedLike(typeOf(total), reduction->type);
    if (!mlirTypeEqual(type, typeOf(total))) total = buildValue(b, "arith.truncf", type, VALUES(total));
    tableSet(&scope->values, reduction, total.ptr);
  }
}

void emitReduction(Scope *scope, Term reduction) {
  LoopNest nest = {0};
  EACH(group, scope->emitter->phase->reductions) {
    if (!canShareLoops(group->reductions.items[0], reduction)) continue;
    nest.unroll = group->unroll;
    nest.prefetches = group->prefetches;
    EACH(sibling, group->reductions)
      if (!isReloaded(scope, *sibling)) PUSH(scope->b.arena, nest.reductions, *sibling);
  }
  emitNest(scope, reduction->over, &nest);
}

static void emitNests(Scope *scope, NestList nests) {
  EACH(nest, nests) emitNest(scope, nest->loops, nest);
}

static void emitTask(Scope *scope) {
  emitNests(scope, scope->emitter->phase->packing);
  emitNest(scope, scope->emitter->phase->rows, NULL);
}

/// The iterations of the tasks' loops that have a slice among the function's tasks.
static Range iterationsToRun(Emitter *e) {
  Builder *b = &e->root->b;
  Range range = {
      .begin = argumentAt(b->block, PARAMETER_BEGIN), .end = argumentAt(b->block, PARAMETER_END), .step = 1};
  if (!e->phase->sliced) return range;
  MlirValue slices = counter(b, e->phase->slices), last = counter(b, e->phase->slices - 1);
  range.begin = buildBinary(b, "arith.divui", range.begin, slices);
  range.end = buildBinary(b, "arith.divui", buildBinary(b, "arith.addi", range.end, last), slices);
  return range;
}

static void findSlices(Emitter *e, Builder *b, MlirValue iteration) {
  MlirValue zero = counter(b, 0), slices = counter(b, e->phase->slices);
  MlirValue start = buildBinary(b, "arith.muli", iteration, slices);
  MlirValue first = buildBinary(b, "arith.subi", argumentAt(e->root->b.block, PARAMETER_BEGIN), start);
  MlirValue end = buildBinary(b, "arith.subi", argumentAt(e->root->b.block, PARAMETER_END), start);
  e->firstSlice = buildBinary(b, "arith.maxsi", first, zero);
  e->endSlice = buildBinary(b, "arith.minsi", end, slices);
}

void emitPhase(const Phase *phase, Builder *function, Externals *externals, SizeOperands *sizes) {
  KernelContext *kernel = phase->kernel;
  Emitter e = {phase,
               &kernel->terms,
               kernel->machine,
               kernel->lanes,
               externals,
               sizes,
               .pointers = {.arena = function->arena}};
  e.root = openScope(&(Scope){.emitter = &e}, *function);
  e.root->parent = NULL;
  if (!phase->tasks.count) {
    if (phase->sliced) findSlices(&e, &e.root->b, counter(&e.root->b, 0));
    emitTask(e.root);
    return;
  }
  Range range = iterationsToRun(&e);
  Scope *task = enterLoop(e.root, range, 0, NULL);
  MlirValue rest = argumentAt(task->b.block, 0);
  if (phase->sliced) findSlices(&e, &task->b, rest);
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

// For depthwise convolutions: both factors are vectors along the channels, and a tile of neighbouring windows
// shares the loads where they overlap.
#include "pipeline/schedule/contraction.h"
#include "pipeline/schedule/epilogue.h"

#include "pipeline/terms/unroll.h"

#include <math.h>

enum { UNROLLS_TAPS, WINDOWS, CHANNELS, EPILOGUE };

/// The longest window that is unrolled, and the channels of a task.
enum { MAX_UNROLLED_TAPS = 11, USUAL_CHANNELS = 128, NEEDED_LOOPS = 12 };

typedef struct {
  Term sum, image; ///< `image` is the load of the factor that the window slides over.
  Expr channel, slide;
} Windows;

static const char *findWindows(const Program *p, Windows *w) {
  static const char NOT_DEPTHWISE[] = "no window slides over an image whose channels are contiguous";
  Arena *arena = p->kernel->terms.arena;
  Contraction c;
  const char *refusal = findTileable(p, NEEDED_LOOPS, &c);
  if (refusal) return refusal;
  bool swaps = !isSubset(bitsOf(p->shared), c.left->loops);
  Term image = onlyLoad(arena, swaps ? c.right : c.left), taps = onlyLoad(arena, swaps ? c.left : c.right);
  if (!image || !taps) return NOT_DEPTHWISE;
  ExprList slides = sortedByStride(arena, withoutLoops(arena, p->shared, taps->loops), image->expr);
  EACH(loop, p->shared) {
    if (!slides.count || !isContiguous(image->expr, *loop) || !isContiguous(taps->expr, *loop) ||
        2 * exprEstimate(extentOf(*loop)) < p->kernel->lanes)
      continue;
    *w = (Windows){c.sum, image, *loop, slides.items[slides.count - 1]};
    return NULL;
  }
  return NOT_DEPTHWISE;
}

/// Narrows `first` and `end` to where the parts of a guard that only `loop` and `fixed` change hold.
static void boundByGuard(Rewriter *r, Term guard, Expr loop, LoopSet fixed, Expr *first, Expr *end) {
  for (int i = 0; termIs(guard, "arith.andi") && i < 2; i++)
    boundByGuard(r, guard->operands[i], loop, fixed, first, end);
  if (guard->kind != TERM_CONDITION || guard->expr->hasOpaque || !isSubset(guard->loops, fixed | bitOf(loop)))
    return;
  Expr step = exprStride(guard->expr, loop);
  if (!step || !exprIsConstant(step) || !step->value) return;
  Expr rest = exprSubtract(guard->expr, exprMultiply(step, loop));
  if (step->value > 0) *first = exprMax(*first, exprCeilDivide(exprScale(rest, -1), step));
  else *end = exprMin(*end, exprOffset(exprFloorDivide(rest, exprScale(step, -1)), 1));
  tableSet(&r->done, guard, r->terms->always);
}

/// The sum with its steps in the image's order, and without the rows of the window that lie in padding.
static Term skipPadding(Program *p, const Windows *w, LoopSet fixed) {
  Terms *t = &p->kernel->terms;
  ExprList steps = sortedByStride(t->arena, w->sum->over, w->image->expr);
  Term element = w->sum->operands[0];
  Rewriter *r = rewriterCreate(t);
  bool addsZeros = termIs(element, "arith.mulf") && termIs(w->sum, "arith.addf") &&
                   (element->operands[0] == w->image || element->operands[1] == w->image);
  for (int i = 0; addsZeros && i < steps.count - 1; i++) {
    Expr first = exprConstant(t->exprs, 0), end = extentOf(steps.items[i]);
    boundByGuard(r, w->image->operands[0], steps.items[i], fixed, &first, &end);
    Expr inside = newLoop(p, exprMax(exprSubtract(end, first), exprScale(end, 0)));
    replaceLoop(r, steps.items[i], exprAdd(first, inside), 1, &inside);
  }
  element = rewriteTerm(r, element);
  t->origin = w->sum->origin;
  return termReduce(t, w->sum->name, element, rewriteLoops(r, steps));
}

/// Tiles of even length. Long ones gain more from shared loads than they lose to a lack of registers.
static int tileLength(Expr windows) {
  int most = MAX_TILE_ROWS;
  if (!exprIsConstant(windows)) return most;
  int64_t tiles = (windows->value + most - 1) / most;
  return (int)((windows->value + tiles - 1) / tiles);
}

static ExprList outerLoops(const Program *p, const Windows *w) {
  return withoutLoops(p->kernel->terms.arena, p->shared, bitOf(w->channel) | bitOf(w->slide));
}

static const char *complete(Program p, Schedule *s) {
  Windows w;
  const char *refusal = findWindows(&p, &w);
  if (refusal) return refusal;
  Term sum = skipPadding(&p, &w, bitsOf(outerLoops(&p, &w)));
  if (sum->kind != TERM_REDUCE) return "its windows lie in the padding";
  Expr taps = extentOf(sum->over.items[sum->over.count - 1]);
  bool canUnroll = exprIsConstant(taps) && taps->value <= MAX_UNROLLED_TAPS;
  if (knobOr(s, UNROLLS_TAPS, canUnroll) && !canUnroll) return "a row of the window is too long to unroll";
  knobOr(s, WINDOWS, tileLength(extentOf(w.slide)));
  // Blocks of even length, in whole cache lines.
  Expr channels = extentOf(w.channel);
  double even = exprEstimate(channels) / ceil(exprEstimate(channels) / USUAL_CHANNELS);
  knobOr(s, CHANNELS, exprIsConstant(channels) ? 16 * (int64_t)ceil(even / 16) : USUAL_CHANNELS);
  bool isCheap = false;
  refusal = exprIsConstant(extentOf(w.slide))
                ? whyNotFromRegisters(&p, w.sum, LOOPS(p.kernel->terms.arena, w.channel), &isCheap)
                : "the image's width is symbolic";
  return completeEpilogue(&p, s, EPILOGUE, refusal, isCheap);
}

typedef struct {
  Program *p;
  Phase *phase;
  Windows w;
  Term sum;
  int unrolled; ///< Taps.
  Block tile, channels;
  Expr channel;
} Task;

/// Has a rewriter name one window, and put its sum for the program's.
static Rewriter *atWindow(const Task *task, Expr position) {
  Terms *t = &task->p->kernel->terms;
  Rewriter *r = rewriterCreate(t);
  bindLoop(r, task->w.channel, exprAdd(task->channels.start, task->channel));
  bindLoop(r, task->w.slide, position);
  tableSet(&r->done, task->w.sum,
           unrollSum(task->p, rewriteTerm(r, task->sum), task->unrolled, rewriterCreate(t)));
  return r;
}

/// A short last tile has code of its own, and each kind is in a loop of one iteration or none.
static void nestInRegisters(const Task *task, int64_t length) {
  Terms *t = &task->p->kernel->terms;
  int64_t windows = extentOf(task->w.slide)->value, whole = windows / length;
  Expr isShort = exprMax(exprOffset(task->tile.loop, 1 - whole), exprConstant(t->exprs, 0));
  for (int last = 0; last < 2; last++) {
    Expr runs = last ? isShort : exprOffset(exprScale(isShort, -1), 1);
    if (exprIs(runs, 0)) continue;
    LoopNest around = {.loops = LOOPS(t->arena, task->channel), .needsRegisters = true};
    for (int i = 0; i < (last ? windows % length : length); i++) {
      Expr first = last ? exprConstant(t->exprs, whole * length) : task->tile.start;
      StoreList stores = rewriteStores(atWindow(task, exprOffset(first, i)), task->p->stores);
      EACH(store, stores) PUSH(t->arena, around.stores, *store);
    }
    LoopNest *outer = appendNest(t->arena, &task->phase->nests, LOOPS(t->arena, newLoop(task->p, runs)));
    PUSH(t->arena, outer->inner, around);
  }
}

static void nestInScratch(const Task *task, int64_t length, int64_t pitch) {
  Program *p = task->p;
  Terms *t = &p->kernel->terms;
  Expr windows = extentOf(task->w.slide);
  const Buffer *sums = addScratch(task->phase, task->sum->type, exprConstant(t->exprs, length * pitch));
  // The last tile steps back to be whole. If the image may be narrower than a tile, it repeats a window.
  bool isWide = windows->low >= length;
  Expr first = isWide && !exprIs(task->tile.extent, length)
                   ? exprMin(task->tile.start, exprOffset(windows, -length))
                   : task->tile.start;
  LoopNest around = {.loops = LOOPS(t->arena, task->channel), .needsRegisters = true};
  for (int i = 0; i < length; i++) {
    Expr position = isWide ? exprOffset(first, i) : exprMin(exprOffset(first, i), exprOffset(windows, -1));
    Store store = {.buffer = sums,
                   .offset = exprOffset(task->channel, i * pitch),
                   .value = rewriteTerm(atWindow(task, position), task->w.sum)};
    PUSH(t->arena, around.stores, store);
  }
  PUSH(t->arena, task->phase->nests, around);

  Expr window = newLoop(p, task->tile.extent), position = exprAdd(task->tile.start, window);
  Rewriter *r = atWindow(task, position);
  Expr place = exprAdd(exprScale(exprSubtract(position, first), pitch), task->channel);
  tableSet(&r->done, task->w.sum, termLoad(t, sums, place, t->always));
  nestEpilogue(p, task->phase, &task->phase->nests, rewriteStores(r, p->stores), window, task->channel);
}

static void build(Program *p, const Schedule *s, Phase *phase) {
  Arena *arena = p->kernel->terms.arena;
  Task task = {.p = p, .phase = phase};
  if (findWindows(p, &task.w)) return;
  phase->tasks = outerLoops(p, &task.w);
  phase->formula = p->stores;
  phase->blocksSums = mayBeLong(task.w.sum);
  task.sum = skipPadding(p, &task.w, bitsOf(phase->tasks));
  task.unrolled =
      s->knobs[UNROLLS_TAPS] ? (int)extentOf(task.sum->over.items[task.sum->over.count - 1])->value : 1;
  task.tile = cutIntoBlocks(p, extentOf(task.w.slide), s->knobs[WINDOWS]);
  task.channels = cutIntoBlocks(p, extentOf(task.w.channel), s->knobs[CHANNELS]);
  task.channel = newVectorLoop(p, phase, task.channels.extent);
  phase->rows = LOOPS(arena, task.tile.loop, task.channels.loop);
  if (s->knobs[EPILOGUE] == FROM_REGISTERS) nestInRegisters(&task, s->knobs[WINDOWS]);
  else nestInScratch(&task, s->knobs[WINDOWS], s->knobs[CHANNELS]);
}

const Strategy DEPTHWISE = {
    .name = "depthwise",
    .knobs = {[UNROLLS_TAPS] = {"unroll_taps", YES_OR_NO},
              [WINDOWS] = {"windows", 1, 16, .steps = BY_ONES},
              [CHANNELS] = {"channels", 16, 2048},
              [EPILOGUE] = EPILOGUE_KNOB},
    .complete = complete,
    .build = build,
};

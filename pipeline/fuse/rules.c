// The rules of fusion. Each gives its reason for refusing.
#include "pipeline/fuse/plan.h"
#include "pipeline/machine/tile_shape.h"

#include <math.h>

// Bounds that keep code generation quick and the vectorizer's recursion shallow.
enum { MAX_MEMBERS = 200, MAX_OUTPUTS = 16, MAX_PLANNED_LOOPS = 40, MAX_DEMANDS = 24, MAX_COPIES = 4 };
enum { MAX_VALUES = 4096 };
/// Longer groups gain more from tiles of their own than from not being stored.
enum { LONGEST_GROUP = 256 };

/// Each reshape of a transposed tensor can multiply the size of an index.
enum { MAX_INDEX_WEIGHT = 150 };

/// A kernel of its own takes about 0.3 microseconds to start, and tens of milliseconds to compile.
static const double KERNEL_COST = 40000;
/// Work on frozen weights up to this takes less time, once, than compiling a kernel.
static const double ONCE_WORK = 1e10;

/// With fewer rows than this, each longer than that, threads gain more from splitting a row.
static const double ENOUGH_ROWS = 16, LONG_ROW = 1 << 16;

/// "It" is the stored value. Each text gives the cause and then, where there is one, the remedy.
const char *refusalText(Refusal refusal) {
  static const char *const TEXTS[] = {
      [REFUSE_NONE] = NULL,
      [REFUSE_RESULT] = "it is a result",
      [REFUSE_RESULT_READ_LATER] = "it is a result, and the consumer's kernel does not visit its elements in "
                                   "a way that could also store "
                                   "them; return it only if the caller needs it",
      [REFUSE_OUTSIDE_USE] =
          "it is needed in memory by a call-out, a reference kernel, a branch, a loop, a sort or "
          "a scatter; writing that consumer "
          "with supported ops that are none of these would let the two fuse",
      [REFUSE_DISABLED] = "fusion is off",
      [REFUSE_KERNEL_FULL] =
          "the consumer's kernel has reached its size limit, which keeps compiling quick; the "
          "cut costs one store and one load of it",
      [REFUSE_INDEX_COMPLEX] =
          "the views between it and its consumer make too complex an index; avoid reshaping "
          "a tensor again after each transpose",
      [REFUSE_RECOMPUTED] = "its elements are used several times, through a broadcast, a window or several "
                            "consumers, and storing costs less than computing them again",
      [REFUSE_REDUCTION_REPEATED] = "the consumer would repeat this reduction, because it reads each result "
                                    "several times or in several places",
      [REFUSE_LOOPS_DIFFER] =
          "the consumer already reduces over other dimensions, or has this reduction's "
          "rows inside its own; reductions share a kernel when they keep the same dimensions",
      [REFUSE_TOO_FEW_ROWS] = "it has a few long rows, which threads share better in a kernel of their own; "
                              "with more rows, such as a larger batch, it would fuse",
      [REFUSE_CONTRACTION_OPERAND] =
          "a contraction reads each of its elements many times, so it is computed once and stored; work "
          "that can be moved after the matrix product or convolution, such as scaling, fuses with it",
      [REFUSE_CONTRACTION_CONSUMER] = "a matrix product or convolution shares a kernel only with pointwise "
                                      "ops on its own result, and not "
                                      "with a reduction, a pooling window or a second product",
      [REFUSE_FROZEN] = "it follows from frozen weights alone, so it is computed once and kept",
      [REFUSE_TRANSPOSED] =
          "a reduction reads it beside a tensor that lies in memory in another order, so it is "
          "transposed first; with the same strides for both, it would fuse",
      [REFUSE_PER_CHANNEL] =
          "a sum over groups of neighbouring channels is quicker a channel at a time, and it has a "
          "value for each channel",
      [REFUSE_ATTENTION] = "it is the result of attention, whose kernel takes no consumers",
      [REFUSE_CHECK] = "it is a run-time check, which must pass before the kernels after it run",
      [REFUSE_ORDERED] =
          "it is a scatter, a sort or a running total, whose elements are final only once all of it has run",
      [REFUSE_ORDERED_CONSUMER] = "the consumer is a scatter or a running total, whose kernel holds no "
                                  "matrix product and has no other result",
      [REFUSE_OVERWRITTEN] =
          "it reads a tensor that is then changed in place, and storing it saves copying that tensor",
      [REFUSE_OTHER_GROUP] =
          "the partitioner put it and its consumer in different groups, or left one outside",
      [REFUSE_LEAVES_REGION] = "it is in a strict region, and work outside the region needs it",
      [REFUSE_NO_COMMON_LOOPS] = "it has no leading dimension in common with the rest of its strict region; "
                                 "give it a region of its own",
  };
  return TEXTS[refusal];
}

bool isLongReduction(const FusionNode *node) { return !isShortReduction(node->s); }

bool isFull(const Kernel *kernel) {
  int values = 0;
  EACH(member, kernel->members) values += (*member)->s ? (*member)->s->valueCount : 0;
  return kernel->members.count >= MAX_MEMBERS || kernel->outputs.count >= MAX_OUTPUTS ||
         kernel->extents.count >= MAX_PLANNED_LOOPS || values >= MAX_VALUES;
}

LoopSet useLoops(const FusionNode *node, const Use *use) {
  LoopSet loops = 0;
  for (int loop = 0; loop < node->s->loopCount; loop++)
    if (use->byLoop[loop]) loops |= use->byLoop[loop]->loops;
  return loops;
}

static bool hasTooFewRows(const Use *use, double rows, double rowLength) {
  return !use->isForced && rows < ENOUGH_ROWS && rowLength > LONG_ROW;
}

/// Whether the kernel can make `loops` its shared ones, so that work over them is done once a row.
static Refusal whyNotRows(const Use *use, LoopSet loops, double rowLength) {
  const Kernel *kernel = use->kernel;
  if (kernel->pinned ? loops != kernel->shared : !isSubset(loops, kernel->shared))
    return kernel->hasContraction ? REFUSE_CONTRACTION_CONSUMER : REFUSE_LOOPS_DIFFER;
  rowLength = fmax(rowLength, tripsOf(kernel, use->enclosing & ~loops));
  return hasTooFewRows(use, tripsOf(kernel, loops), rowLength) ? REFUSE_TOO_FEW_ROWS : REFUSE_NONE;
}

/// Whether the node is a short product of integers, whose results the one reduction of its kernel sums.
static bool isSumOfGroup(const FusionNode *node, const Use *use) {
  double length = 1;
  EACH_LOOP(loop, node->s->reduced) length *= (double)node->s->extents[loop]->high;
  int reductions = 0;
  EACH(member, use->kernel->members) reductions += (*member)->s && isLongReduction(*member);
  return isContraction(node->s) && mlirTypeIsAInteger(elementOf(typeOf(resultAt(node->op, 0)))) &&
         length <= LONGEST_GROUP && use->inReduction && reductions == 1 &&
         useLoops(node, use) == use->enclosing && !use->kernel->isOrdered;
}

static Refusal whyNotReduceThere(const FusionNode *node, const Use *use) {
  const Kernel *kernel = use->kernel;
  LoopSet loops = useLoops(node, use);
  double length = 1;
  EACH_LOOP(loop, node->s->reduced) length *= exprEstimate(node->s->extents[loop]);
  if (tripsOf(kernel, loops) > node->elements) return REFUSE_REDUCTION_REPEATED;
  if (isSumOfGroup(node, use)) return REFUSE_NONE;
  if (isContraction(node->s)) {
    if (kernel->isOrdered) return REFUSE_ORDERED_CONSUMER;
    bool isEpilogue = loops == use->enclosing && loops == kernel->shared && !use->inReduction;
    return isEpilogue && !kernel->hasContraction ? REFUSE_NONE : REFUSE_CONTRACTION_CONSUMER;
  }
  if (kernel->hasContraction) return REFUSE_CONTRACTION_CONSUMER;
  if (loops != use->enclosing) return whyNotRows(use, loops, length);
  double rowLength = length * tripsOf(kernel, loops & ~kernel->shared);
  return use->inReduction && hasTooFewRows(use, tripsOf(kernel, kernel->shared), rowLength)
             ? REFUSE_TOO_FEW_ROWS
             : REFUSE_NONE;
}

/// The loop that is likely to be innermost around a use: the last of the first output that is there.
static LoopSet innermostLoop(const Use *use, Arena *arena) {
  const Kernel *kernel = use->kernel;
  LoopOrder order = currentOrder(kernel, arena, kernel->outputs.items[0].loops);
  LoopSet reduced = use->enclosing & ~setOf(order);
  if (reduced && use->inReduction) return loopBit(63 - __builtin_clzll(reduced));
  return order.count ? loopBit(order.items[order.count - 1]) : 0;
}

/// How many elements' worth of work a use causes.
static double evaluations(const FusionNode *node, const Use *use, Arena *arena) {
  const Kernel *kernel = use->kernel;
  LoopSet loops = useLoops(node, use), innermost = innermostLoop(use, arena);
  double everywhere = tripsOf(kernel, use->enclosing) * use->share;
  bool isStatistic = node->reducedSource && !whyNotRows(use, loops, 1);
  if (isStatistic) return fmin(everywhere, tripsOf(kernel, loops));
  if (loops == innermost && !use->inReduction && !kernel->pinned)
    return fmax(node->elements, everywhere / PACKED_ROWS);
  if (loops & innermost) return everywhere;
  return fmin(everywhere, tripsOf(kernel, use->enclosing & ~innermost));
}

static bool hasComplexIndex(const Use *use) {
  for (int loop = 0; loop < MAX_NEST_LOOPS; loop++)
    if (use->byLoop[loop] && use->byLoop[loop]->weight > MAX_INDEX_WEIGHT) return true;
  return false;
}

static bool sharesOrigin(const FusionNode *node, const Kernel *kernel) {
  return mlirLocationEqual(locationOf(node->op), locationOf(kernel->root->op));
}

bool isPerChannel(const FusionNode *node) { return isMarked(node->op, STORED_ATTRIBUTE, STORED_PER_CHANNEL); }

Refusal whyApart(const Plan *plan, const FusionNode *node, const Kernel *kernel) {
  if (isMarked(node->op, STORED_ATTRIBUTE, STORED_TRANSPOSED)) return REFUSE_TRANSPOSED;
  if (isPerChannel(node) && !(node->s->reduced && isPerChannel(kernel->root))) return REFUSE_PER_CHANNEL;
  if (attributeOf(node->op, STORED_ATTRIBUTE).ptr && !isPerChannel(node))
    return isMarked(node->op, STORED_ATTRIBUTE, STORED_FROZEN) ? REFUSE_FROZEN : REFUSE_CONTRACTION_OPERAND;
  if (isFull(kernel)) return REFUSE_KERNEL_FULL;
  if (kernel->number <= node->deadline) return REFUSE_OVERWRITTEN;
  if (node->group.ptr && kernel->group.ptr && node->group.ptr != kernel->group.ptr) return REFUSE_OTHER_GROUP;
  return !node->isFree && plan->mode == FUSE_MODE_UNFUSED && !sharesOrigin(node, kernel) ? REFUSE_DISABLED
                                                                                         : REFUSE_NONE;
}

Refusal whyNotInline(const Plan *plan, const FusionNode *node, const Kernel *only, bool couldJoin) {
  Arena *arena = plan->analysis->pool->arena;
  Table kernels = {.arena = arena};
  int uses = 0;
  double work = 0;
  const Use *last = NULL;
  bool decodes = attributeOf(node->op, DECODER_ATTRIBUTE).ptr;
  if (!node->s->reads.count && node->isFree) return REFUSE_NONE;
  EACH(use, node->uses) {
    if (only && use->kernel != only) continue;
    Refusal refusal = whyApart(plan, node, use->kernel);
    if (refusal) return refusal;
    if (hasComplexIndex(use)) return REFUSE_INDEX_COMPLEX;
    if (use->inContraction && decodes) continue;
    if (use->inContraction && !use->isForced && !isSumOfGroup(node, use) &&
        (!node->isFree || node->s->reads.count > 1))
      return REFUSE_CONTRACTION_OPERAND;
    tableSet(&kernels, use->kernel, use);
    work += evaluations(node, use, arena);
    uses++;
    last = use;
  }
  if (!last) return REFUSE_NONE;
  if (isLongReduction(node)) return uses > 1 ? REFUSE_REDUCTION_REPEATED : whyNotReduceThere(node, last);
  if (node->isFree || node->isPosition)
    return uses > MAX_DEMANDS * (int)kernels.count ? REFUSE_RECOMPUTED : REFUSE_NONE;
  if (uses > MAX_DEMANDS || kernels.count > MAX_COPIES) return REFUSE_RECOMPUTED;
  // What runs once is better repeated than given a kernel and memory.
  bool runsOnce = isMarked(last->kernel->root->op, STORED_ATTRIBUTE, STORED_FROZEN) &&
                  work * node->inlineCost <= ONCE_WORK;
  if ((last->isForced || runsOnce) && kernels.count == 1) return REFUSE_NONE;
  // A later call may have far larger sizes than the hints, beside which a kernel's own cost is nothing.
  bool isFixed = true;
  for (int loop = 0; loop < node->s->loopCount; loop++) isFixed &= exprIsConstant(node->s->extents[loop]);
  double storing = node->elements * (STORE_COST + LOAD_COST) + work +
                   ((couldJoin && kernels.count > 1) || !isFixed ? 0 : KERNEL_COST);
  return (work - node->elements) * node->inlineCost > storing ? REFUSE_RECOMPUTED : REFUSE_NONE;
}

const FusionNode *blamedConsumer(const Plan *plan, const FusionNode *node, Refusal refusal) {
  if (refusal == REFUSE_OUTSIDE_USE && node->storedFor > 0)
    return plan->kernels.items[node->storedFor - 1]->root;
  FusionNode alone = *node;
  alone.uses.count = 1;
  EACH(use, node->uses) {
    alone.uses.items = use;
    if (whyNotInline(plan, &alone, NULL, false) == refusal) return use->consumer;
  }
  // No use is refused by itself, only all together. The last was made by the consumer that runs first.
  bool isShared = node->uses.count && refusal != REFUSE_RESULT;
  return isShared ? node->uses.items[node->uses.count - 1].consumer : NULL;
}

Refusal whyNotOutput(const Plan *plan, const FusionNode *node, const Use *use, LoopSet loops) {
  const Kernel *kernel = use->kernel;
  Refusal refusal = whyApart(plan, node, kernel);
  if (refusal) return refusal;
  if (kernel->isOrdered) return REFUSE_ORDERED_CONSUMER;
  if (plan->mode == FUSE_MODE_UNFUSED && !sharesOrigin(node, kernel)) return REFUSE_DISABLED;
  if (use->inContraction) return REFUSE_CONTRACTION_OPERAND;
  if (kernel->hasContraction && loops != kernel->shared) return REFUSE_CONTRACTION_CONSUMER;
  if (isSubset(kernel->shared, loops))
    return hasTooFewRows(use, tripsOf(kernel, kernel->shared), tripsOf(kernel, loops & ~kernel->shared))
               ? REFUSE_TOO_FEW_ROWS
               : REFUSE_NONE;
  // A smaller output dictates the loop order, which only a row statistic is worth.
  return node->reducedSource || use->isForced ? whyNotRows(use, loops, 1) : REFUSE_LOOPS_DIFFER;
}

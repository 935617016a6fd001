// A sum over pixels and a group of channels, where the channels lie last, as in a group normalization after a
// convolution. A group is too short for vectors, so each channel is summed by itself, and then each group.
#include "pipeline/arrange/arrange.h"

#include "dialect/marks.h"

/// The pixels and the elements that pay for the further kernels.
static const double LEAST_PIXELS = 32, LEAST_ELEMENTS = 1 << 15;

typedef struct {
  Arranger *r;
  Expr group, member; ///< The channel is `group * extent of member + member`.
  int dim;            ///< Of the groups in the result.
  Shape channels;     ///< The result's shape, with the channels there.
} Groups;

/// The op's index along the dimension in which the memory behind its largest read is contiguous, or null.
static Expr innermostIndex(Arranger *r, const Structured *s) {
  const Access *leading = leadingRead(r, s);
  if (!leading) return NULL;
  Access element = *leading;
  for (const Structured *view; (view = structuredSource(r, element.tensor)) && isCopy(view) &&
                               !attributeOf(view->op, STORED_ATTRIBUTE).ptr;) {
    const Visit *at = visitAt(view, &element);
    element = view->reads.items[0];
    for (int i = 0; i < element.rank; i++)
      element.index[i] = exprSubstitute(element.index[i], ~(LoopSet)0, at->byLoop);
  }
  int innermost = tensorLayout(r, element.tensor).innermost;
  return innermost < 0 ? NULL : element.index[innermost];
}

static bool findGroups(Groups *g, const Structured *s) {
  Expr channel = innermostIndex(g->r, s);
  if (!channel || __builtin_popcountll(channel->loops) != 2 ||
      __builtin_popcountll(channel->loops & s->reduced) != 1)
    return false;
  int member = __builtin_ctzll(channel->loops & s->reduced),
      group = __builtin_ctzll(channel->loops & ~s->reduced);
  g->member = exprLoop(member, s->extents[member]);
  g->group = exprLoop(group, s->extents[group]);
  g->dim = dimOf(g->r, &s->operands[s->inputCount], g->group);
  if (g->dim < 0 || !exprIsConstant(s->extents[member]) ||
      channel != exprAdd(exprMultiply(g->group, s->extents[member]), g->member))
    return false;
  g->channels = *shapeOf(g->r->analysis, resultAt(s->op, 0));
  g->channels.sizes[g->dim] = exprMultiply(s->extents[group], s->extents[member]);
  double pixels = tripsOfLoops(s, s->reduced & ~g->member->loops);
  return pixels >= LEAST_PIXELS &&
         pixels * exprEstimate(elementTotal(s->pool, &g->channels)) >= LEAST_ELEMENTS;
}

/// A value of each group, such as its centre, is first stored for each channel.
static MlirValue readForChannel(Replay *outer, Place p, const Access *element) {
  (void)p;
  Groups *g = outer->data;
  LoopSet loops = loopsOfAccess(element);
  if (!(loops & loopBit(g->dim)) || loops >> g->channels.rank || element->guarded) return (MlirValue){0};
  const void *key[2 + 2 * MAX_RANK] = {element->tensor.ptr, g->r->function->b.block.ptr};
  for (int i = 0; i < element->rank; i++) key[2 + i] = element->index[i];
  for (int i = 0; i < g->channels.rank; i++) key[2 + MAX_RANK + i] = g->channels.sizes[i];
  void **slot = internerSlot(&g->r->perChannel, (const void *)key, sizeof key);
  if (!*slot) {
    Nest nest = beginNest(g->r->function, g->channels);
    const Shape *shape = shapeOf(g->r->analysis, element->tensor);
    *slot = (void *)finishMap(&nest, readElement(&nest, element->tensor, shape, element->index)).ptr;
    keepStored((MlirValue){*slot}, STORED_PER_CHANNEL);
  }
  return readElement(outer->nest, (MlirValue){*slot}, &g->channels, outer->nest->index);
}

static MlirValue finishSum(Nest *nest, MlirValue element) {
  return finishReduction(nest, element, "arith.addf",
                         mlirFloatAttrDoubleGet(nest->b.context, typeOf(element), 0));
}

static MlirValue sumChannels(Groups *g, const Structured *s, MlirValue element) {
  Nest nest = beginNest(g->r->function, g->channels);
  Visit at = {.s = s};
  Expr channel = nest.index[g->dim], size = g->member->operands[0], group = exprFloorDivide(channel, size);
  bindResult(s, nest.index, at.byLoop);
  at.byLoop[g->group->value] = group;
  at.byLoop[g->member->value] = exprSubtract(channel, exprMultiply(group, size));
  EACH_LOOP(loop, s->reduced & ~g->member->loops) at.byLoop[loop] = addReducedLoop(&nest, s->extents[loop]);
  Replay replaying = {g->r->analysis, &nest, &at, {.arena = s->pool->arena}, readForChannel, g};
  MlirValue sums = finishSum(&nest, replay(&replaying, element));
  keepStored(sums, STORED_PER_CHANNEL);
  return sums;
}

static bool startsFromZero(Arranger *r, const Structured *s) {
  const Structured *fill = structuredSource(r, s->operands[s->inputCount].tensor);
  if (!fill || fill->reads.count || resultCount(fill->op) != 1) return false;
  MlirAttribute start = constantOf(operandAt(terminatorOf(fill->op, 0), 0));
  return start.ptr &&
         start.ptr == mlirFloatAttrDoubleGet(r->function->b.context, mlirAttributeGetType(start), 0).ptr;
}

bool sumChannelsFirst(Arranger *r, MlirOperation op) {
  const Structured *s = structuredOf(r->analysis, op);
  MlirValue element;
  Groups g = {.r = r};
  if (!s || s->unsupported || __builtin_popcountll(s->reduced) < 2 || s->hasAssertions ||
      resultCount(op) != 1 || isContraction(s) || isFrozen(r, resultAt(op, 0)) || outermostRegion(op).ptr ||
      attributeOf(op, ATTENTION_ATTRIBUTE).ptr || !opIs(combinerOf(s, 0, &element), "arith.addf") ||
      typeBytes(typeOf(element)) < 4 || !startsFromZero(r, s) || !findGroups(&g, s))
    return false;
  MlirValue sums = sumChannels(&g, s, element), result = resultAt(op, 0);
  Nest nest = beginTyped(r->function, *shapeOf(r->analysis, result), typeOf(result));
  Expr size = g.member->operands[0];
  nest.index[g.dim] = exprAdd(exprMultiply(nest.index[g.dim], size), addReducedLoop(&nest, size));
  mlirValueReplaceAllUsesOfWith(result, finishSum(&nest, readElement(&nest, sums, &g.channels, nest.index)));
  return true;
}

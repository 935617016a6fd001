// Reductions whose operands lie in memory in different orders. A pointwise kernel transposes tiles, and so
// does one that reduces over a single loop. One with more loops would gather an operand element by element.
#include "pipeline/arrange/arrange.h"

#include "dialect/marks.h"
#include "pipeline/linalg/index.h"

/// Below this, a copy's kernel takes longer to compile than the gathers would ever take.
static const double MIN_ELEMENTS = 1 << 16;
/// How many pointwise ops are followed, to the memory that they read.
enum { MAX_DEPTH = 6 };

static bool isStored(const Structured *s) { return attributeOf(s->op, STORED_ATTRIBUTE).ptr; }

static bool reducesSeveralLoops(const Structured *s) {
  return !isContraction(s) && __builtin_popcountll(s->reduced) > 1 && !isShortReduction(s);
}

/// The dimension of `tensor` along which the memory that it is computed from is contiguous, or -1.
static int contiguousDim(Arranger *r, MlirValue tensor, int depth) {
  const Structured *s = structuredSource(r, tensor);
  Layout layout = tensorLayout(r, tensor);
  const Access *read = s && !s->reduced && !isStored(s) && !layout.isChosen ? leadingRead(r, s) : NULL;
  if (!read) return layout.innermost;
  int source = depth < MAX_DEPTH ? contiguousDim(r, read->tensor, depth + 1) : -1;
  const Access *written = &s->operands[s->inputCount + mlirOpResultGetResultNumber(tensor)];
  for (int dim = 0; source >= 0 && dim < written->rank; dim++)
    if (written->index[dim]->kind == EXPR_LOOP && firstStride(read->index[source], written->index[dim]) == 1)
      return dim;
  return -1;
}

/// The loop along which a large read of every element is contiguous, if that is long enough for vectors.
static Expr contiguousLoop(Arranger *r, const Structured *s, const Access *read) {
  double elements = exprEstimate(elementTotal(r->analysis->pool, shapeOf(r->analysis, read->tensor)));
  if (elements < MIN_ELEMENTS || !isPlain(r, read)) return NULL;
  for (int loop = 0; loop < s->loopCount; loop++)
    if (!exprIs(s->extents[loop], 1) && !(loopsOfAccess(read) & loopBit(loop))) return NULL;
  int dim = contiguousDim(r, read->tensor, 0);
  Expr loop = dim < 0 ? NULL : read->index[dim];
  return loop && loop->loops && exprEstimate(loop->operands[0]) >= r->machine->lanes ? loop : NULL;
}

void alignLayouts(Arranger *r, MlirOperation op) {
  const Structured *s = structuredOf(r->analysis, op);
  if (!s || s->unsupported || s->reads.count < 2 || outermostRegion(op).ptr) return;
  const Access *largest = leadingRead(r, s);
  Expr leading = largest ? contiguousLoop(r, s, largest) : NULL;
  EACH(read, s->reads) {
    Expr loop = leading ? contiguousLoop(r, s, read) : NULL;
    if (loop && loop != leading && (s->reduced ? reducesSeveralLoops(s) : leadsTo(r, s, reducesSeveralLoops)))
      keepStored(transposedCopy(r, s, *read, leading->loops), STORED_TRANSPOSED);
  }
}

// A reduction over a few elements for each pair of rows, such as a distance. Vectors along those elements
// would each end in a horizontal step. With the second operand transposed, they run along its rows instead.
#include "pipeline/arrange/arrange.h"

#include "dialect/marks.h"
#include "pipeline/linalg/trace.h"

/// The longest such reduction, in vectors, and the uses of each element that pay for a copy.
static const double MOST_VECTORS = 16, LEAST_REUSE = 32;
enum { MOST_OPS = 64 };

typedef struct {
  const Visit *reader;
  Access element;
} Source;
typedef LIST(Source) Sources;

/// The stored elements that the scalar is computed from. False if there are too many ops to follow.
static bool findSources(Arranger *r, Place p, Sources *sources, int *budget) {
  Source source;
  const Structured *s;
  while (accessOf(r->analysis, p, &source.element)) {
    source.reader = p.at;
    s = structuredSource(r, source.element.tensor);
    // What is computed for fewer loops than its reader has will be stored.
    bool isInlined = s && !attributeOf(s->op, STORED_ATTRIBUTE).ptr &&
                     (isCopy(s) || __builtin_popcountll(loopsOfAccess(&source.element)) > 2);
    if (isInlined && stepBack(r->analysis, &p)) continue;
    PUSH(r->analysis->pool->arena, *sources, source);
    return true;
  }
  MlirOperation op = definerOf(p.value);
  if (!op.ptr || !isWithin(op, p.at->s->op)) return true;
  for (int i = 0; i < operandCount(op); i++)
    if (--*budget < 0 || !findSources(r, operandPlace(p, i), sources, budget)) return false;
  return !regionCount(op) && !opIs(op, "tensor.extract");
}

static void transposeSource(Arranger *r, const Source *source, LoopSet along) {
  const Structured *reader = source->reader->s;
  EACH(read, reader->reads) {
    if (read->tensor.ptr != source->element.tensor.ptr || !isPlain(r, read)) continue;
    LoopSet own = 0;
    for (int i = 0; i < read->rank; i++)
      if (source->element.index[i]->loops & along) own |= read->index[i]->loops;
    if (own) keepStored(transposedCopy(r, reader, *read, own), STORED_TRANSPOSED);
    return;
  }
}

void transposeShortSums(Arranger *r, MlirOperation op) {
  const Structured *s = structuredOf(r->analysis, op);
  if (!s || s->unsupported || __builtin_popcountll(s->reduced) != 1 || isShortReduction(s) ||
      outermostRegion(op).ptr || attributeOf(op, ATTENTION_ATTRIBUTE).ptr)
    return;
  const Access *result = &s->operands[s->inputCount];
  double lanes = r->machine->lanes;
  Expr column = result->rank > 1 ? result->index[result->rank - 1] : NULL;
  if (!column || !column->loops || exprEstimate(column->operands[0]) < 2 * lanes ||
      (double)s->extents[__builtin_ctzll(s->reduced)]->high > MOST_VECTORS * lanes)
    return;
  Place element = {.at = visitOf(s)};
  Sources sources = {0}, transposed = {0};
  Table seen = {.arena = s->pool->arena};
  combinerOf(s, 0, &element.value);
  if (!findSources(r, element, &sources, &(int){MOST_OPS})) return;
  EACH(source, sources) {
    LoopSet loops = loopsOfAccess(&source->element);
    int innermost = tensorLayout(r, source->element.tensor).innermost;
    if (!(loops & column->loops) || innermost < 0 ||
        (source->element.index[innermost]->loops & column->loops))
      continue;
    double reuse = 1;
    EACH_LOOP(loop, loopsOfAccess(result) & ~loops) reuse *= exprEstimate(s->extents[loop]);
    if (reuse < LEAST_REUSE || outermostRegion(source->reader->s->op).ptr) return;
    if (!tableGet(&seen, source->reader->s)) PUSH(s->pool->arena, transposed, *source);
    tableSet(&seen, source->reader->s, source);
  }
  EACH(source, transposed) transposeSource(r, source, column->loops);
}

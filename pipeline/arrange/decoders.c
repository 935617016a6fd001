// Finds decoders: the pointwise ops and views between stored tensors and a contraction's operand, where those
// tensors are the smaller. Fusion computes a decoder inside the contraction.
#include "pipeline/arrange/arrange.h"

#include "dialect/marks.h"

#include <math.h>

/// A decoder reads at most this share of the bits that it gives, and at least one bit for each element.
static const double MOST_SHARE = 0.75;
/// In the units of scalar_ops.h. Beyond it, computing an element again for each block of rows costs too much.
static const double MOST_COST = 400, SIMPLE_COST = 10;
enum { MOST_DEPTH = 32 };

const Structured *pointwiseSource(Arranger *r, MlirValue tensor) {
  const Structured *s = structuredSource(r, tensor);
  return s && !s->reduced && resultCount(s->op) == 1 && !attributeOf(s->op, STORED_ATTRIBUTE).ptr &&
                 !attributeOf(s->op, ATTENTION_ATTRIBUTE).ptr && !outermostRegion(s->op).ptr
             ? s
             : NULL;
}

/// For an element of a tensor.
typedef struct {
  double bits, cost;
  const Structured *op; ///< Null if the tensor is best read from memory.
} Reading;

static const Reading *cheapestReading(Arranger *r, Table *known, MlirValue tensor, int depth) {
  Reading *best = tableGet(known, tensor.ptr);
  if (best) return best;
  best = COPY(known->arena, &(Reading){.bits = 8.0 * typeBytes(typeOf(tensor))}, 1);
  tableSet(known, tensor.ptr, best);
  const Structured *s = depth < MOST_DEPTH ? pointwiseSource(r, tensor) : NULL;
  if (!s) return best;
  Reading computed = {0, s->cost, s};
  EACH(read, s->reads) {
    if (!isTensor(read->tensor)) continue;
    const Reading *source = cheapestReading(r, known, read->tensor, depth + 1);
    double share = fmin(1, elementsOfTensor(r, read->tensor) / fmax(elementsOfTensor(r, tensor), 1));
    computed.bits += share * source->bits;
    computed.cost += share * source->cost;
  }
  // A second, small operand, such as a zero point or a shift, is no reason to store a result.
  if (computed.bits <= best->bits / MOST_SHARE && computed.cost <= MOST_COST) *best = computed;
  return best;
}

bool isDecoded(Arranger *r, MlirValue tensor) {
  const Reading *reading = cheapestReading(r, &(Table){.arena = r->analysis->pool->arena}, tensor, 0);
  return reading->cost > 0 && reading->bits >= 1 &&
         reading->bits <= MOST_SHARE * 8 * typeBytes(typeOf(tensor));
}

void markDecoder(MlirOperation op) {
  setAttribute(op, DECODER_ATTRIBUTE, mlirUnitAttrGet(mlirOperationGetContext(op)));
}

/// What is much smaller than the operand, such as its scales, is computed beforehand unless it is simple.
static void markFrom(Arranger *r, Table *known, MlirValue tensor, double least) {
  const Structured *s = cheapestReading(r, known, tensor, 0)->op;
  if (!s || attributeOf(s->op, DECODER_ATTRIBUTE).ptr) return;
  if (elementsOfTensor(r, tensor) < least && s->cost > SIMPLE_COST) return;
  markDecoder(s->op);
  EACH(read, s->reads)
    if (isTensor(read->tensor)) markFrom(r, known, read->tensor, least);
}

void decodeInPlace(Arranger *r, MlirValue tensor) {
  enum { MOST_CODES_IN_ELEMENT = 16 };
  markFrom(r, &(Table){.arena = r->analysis->pool->arena}, tensor,
           elementsOfTensor(r, tensor) / MOST_CODES_IN_ELEMENT);
}

// Recognizes contractions by their indexing maps, and lays out their operands. The op itself stays as it is:
// an operand is replaced by a view of a copy, and fusion looks through the view.
#include "pipeline/arrange/panels.h"

#include "dialect/marks.h"
#include "pipeline/linalg/index.h"

#include <math.h>

static const double MAX_WINDOW = 1024, SMALL_WINDOW = 25;
/// The rows that pay for packing an operand in each call: for one product, and for a loop of them.
static const double REPACKING_ROWS = 64, LOOP_PACKING_ROWS = 4;
/// One operand is the one to pack if the other has so many times its rows or columns. The left one has no
/// more rows than the second number.
static const double SIDE_RATIO = 3, MOST_PACKED_ROWS = 80;
/// The rows and columns from which a transposed copy pays, and the size from which it is needed.
static const double TRANSPOSED_SIDE = 256, TRANSPOSED_ELEMENTS = 1 << 16;

double tripsOfLoops(const Structured *s, LoopSet loops) {
  double trips = 1;
  EACH_LOOP(loop, loops) trips *= exprEstimate(s->extents[loop]);
  return trips;
}

/// The access to whatever the views behind `access` read. It is guarded if any of them is.
static Access throughViews(Arranger *r, Access access) {
  enum { MAX_VIEWS = 8 };
  const Structured *s;
  for (int depth = 0; depth < MAX_VIEWS && (s = structuredSource(r, access.tensor)) && isCopy(s) &&
                      !attributeOf(s->op, STORED_ATTRIBUTE).ptr;
       depth++) {
    Expr byLoop[MAX_LOOPS];
    Access source = s->reads.items[0];
    loopsAtResult(s, (int)mlirOpResultGetResultNumber(access.tensor), access.index, byLoop);
    for (int i = 0; i < source.rank; i++)
      if (source.index[i]->hasOpaque) return access;
    for (int i = 0; i < source.rank; i++)
      source.index[i] = exprSubstitute(source.index[i], ~(LoopSet)0, byLoop);
    source.guarded |= access.guarded;
    access = source;
  }
  return access;
}

/// How much the operand looks like weights.
static int weightRank(Arranger *r, MlirValue tensor) {
  return isFrozen(r, tensor) ? 2 : isDecoded(r, tensor);
}

bool matchContraction(Arranger *r, MlirOperation op, ContractionOp *product) {
  const Structured *s = structuredOf(r->analysis, op);
  if (!s || s->unsupported || !isContraction(s) || resultCount(op) != 1 || isFrozen(r, resultAt(op, 0)) ||
      attributeOf(op, ATTENTION_ATTRIBUTE).ptr || outermostRegion(op).ptr || tripsOfLoops(s, s->reduced) < 1)
    return false;
  Access streams[2] = {0};
  int count = 0;
  EACH(read, s->reads) {
    if (!(loopsOfAccess(read) & s->reduced)) continue;
    if (count == 2) return false;
    streams[count++] = *read;
  }
  if (count < 2) return false;
  bool plain[] = {isPlain(r, &streams[0]), isPlain(r, &streams[1])};
  bool swaps = !plain[1] || (plain[0] && weightRank(r, streams[0].tensor) > weightRank(r, streams[1].tensor));
  *product =
      (ContractionOp){.s = s, .left = streams[swaps], .right = streams[!swaps], .slides = !plain[swaps]};
  Access source = throughViews(r, product->right);
  LoopSet left = loopsOfAccess(&product->left) & ~s->reduced, right = loopsOfAccess(&source);
  product->rows = left & ~right;
  product->batches = left & right;
  product->columns = right & ~left & ~s->reduced;
  return plain[!swaps] && streams[0].tensor.ptr != streams[1].tensor.ptr && isSubset(s->reduced, right);
}

LoopSet contiguousK(Arranger *r, const ContractionOp *product) {
  int innermost = tensorLayout(r, product->left.tensor).innermost;
  return innermost < 0 ? 0 : product->left.index[innermost]->loops & product->s->reduced;
}

MlirOperation repeatingLoop(const ContractionOp *product) {
  MlirOperation loop = {0}, home = scopeOf(product->right.tensor);
  for (MlirOperation op = mlirOperationGetParentOperation(product->s->op); op.ptr != home.ptr;
       op = mlirOperationGetParentOperation(op))
    if (opIs(op, "scf.while")) loop = op;
  return loop;
}

/// Returns what the user then reads.
static MlirValue transposeOperand(Arranger *r, const Structured *user, Access access, LoopSet loops) {
  int innermost = tensorLayout(r, access.tensor).innermost;
  if (innermost >= 0 && (access.index[innermost]->loops & loops)) return access.tensor;
  Builder here = r->function->b;
  MlirValue copy = storeOperand(r, transposedCopy(r, user, access, loops));
  r->function->b = here;
  return copy;
}

MlirValue withInnermost(Arranger *r, const ContractionOp *product, LoopSet loops) {
  const Structured *padding = structuredSource(r, product->left.tensor);
  if (!padding || !isCopy(padding) || !padding->reads.items[0].guarded)
    return transposeOperand(r, product->s, product->left, loops);
  LoopSet channels = 0;
  for (int dim = 0; dim < product->left.rank; dim++)
    if (product->left.index[dim]->loops & loops)
      channels |= padding->operands[padding->inputCount].index[dim]->loops;
  transposeOperand(r, padding, padding->reads.items[0], channels);
  return product->left.tensor;
}

/// Tiles broadcast each element of the left operand many times, so its padding is written out. The dimensions
/// along which `innermost` runs come last.
static void storeLeft(Arranger *r, const ContractionOp *product, LoopSet innermost) {
  const Structured *view = structuredSource(r, product->left.tensor);
  if (innermost) withInnermost(r, product, innermost);
  if (!view || !isCopy(view) || !throughViews(r, product->left).guarded) return;
  if (innermost) chooseLayout(r, &product->left, 0, innermost);
  else noteLayout(r, view->op, true);
  storeOperand(r, product->left.tensor);
}

/// The steps that move the window.
static LoopSet tapsOf(const ContractionOp *product) {
  LoopSet taps = 0;
  for (int dim = 0; dim < product->left.rank; dim++)
    if (product->left.index[dim]->kind != EXPR_LOOP)
      taps |= product->left.index[dim]->loops & product->s->reduced;
  return taps;
}

/// If weights that may change are larger than the image, tasks copy them in the order in which they lie, and
/// the image gets that order. Returns the loops that the image should then have innermost, or none.
static LoopSet followWeights(Arranger *r, const ContractionOp *product) {
  MlirValue weights = product->right.tensor;
  int innermost = tensorLayout(r, weights).innermost;
  LoopSet taps = tapsOf(product);
  if (!product->slides || tripsOfLoops(product->s, taps) > MAX_WINDOW || product->isTransformed ||
      product->dot || innermost < 0 || isFrozen(r, weights) || isDecoded(r, weights) ||
      repeatingLoop(product).ptr || elementsOfTensor(r, weights) < elementsOfTensor(r, product->left.tensor))
    return 0;
  LoopSet last = product->right.index[innermost]->loops & product->s->reduced;
  return last & taps ? taps : last;
}

/// Tiles that step down the columns of a large matrix use a few bytes of each line and page that they touch.
static bool isWorthTransposing(Arranger *r, const ContractionOp *product) {
  const Structured *s = product->s;
  double rows = tripsOfLoops(s, product->rows);
  // Narrow floats are widened or paired by vectors along K, and otherwise a few at a time, for each panel.
  double eagerness = typeBytes(typeOf(product->left.tensor)) == 2 ? 16 : 1;
  return !product->slides && !contiguousK(r, product) && rows * eagerness >= TRANSPOSED_SIDE &&
         tripsOfLoops(s, product->columns) * sqrt(eagerness) >= TRANSPOSED_SIDE &&
         rows * tripsOfLoops(s, s->reduced) * eagerness >= TRANSPOSED_ELEMENTS;
}

/// Another compiler may have packed the columns in tiles that are too narrow for ours.
static bool hasNarrowTiles(Arranger *r, const ContractionOp *product, const Access *result) {
  const Structured *s = product->s;
  LoopSet innermost = result->index[result->rank - 1]->loops & product->columns;
  return innermost && innermost != product->columns && tripsOfLoops(s, product->rows) >= REPACKING_ROWS &&
         tripsOfLoops(s, innermost) < 2 * r->machine->lanes;
}

/// A convolution's weights are few and much reused, so they are decoded beforehand.
static void arrangeRight(Arranger *r, const ContractionOp *product, bool packs) {
  Panels panels;
  MlirValue operand = product->right.tensor;
  packs = packs && planPanels(r, product, &panels);
  if (product->slides || !isDecoded(r, operand)) {
    if (packs) packPanels(&panels);
  } else if (!packs || !isFrozen(r, operand) || !packDecoder(&panels)) {
    decodeInPlace(r, operand);
  }
}

/// Those whose extents are constants. The others may be 1 in a later call, or far above their hints.
static LoopSet fixedLoops(const Structured *s, LoopSet loops) {
  EACH_LOOP(loop, loops)
    if (!exprIsConstant(s->extents[loop])) loops &= ~loopBit(loop);
  return loops;
}

/// Whether an operand with so many rows or columns is the smaller by far and stays in cache, while the other
/// operand or the result does not.
static bool isSmallSide(Arranger *r, const ContractionOp *product, double own, double other) {
  double steps = tripsOfLoops(product->s, product->s->reduced),
         cached = (double)r->machine->caches.l2Bytes / sizeof(float);
  return other >= SIDE_RATIO * own && !product->batches && own * steps <= 2 * cached &&
         other * fmax(steps, own) > cached;
}

/// Has the tiles broadcast the right operand from where it lies, and returns true, if it is better to pack
/// the left one. The results are then transposed.
static bool packLeft(Arranger *r, const ContractionOp *product) {
  const Structured *s = product->s;
  ContractionOp turned = {
      s,     product->right, product->left, product->columns, product->rows, product->batches,
      false, false,          NULL};
  double rows = tripsOfLoops(s, product->rows), lanes = r->machine->lanes;
  Panels panels;
  // Copying each panel of the right operand costs as much as this many more rows would.
  double copying = r->machine->costs.transpose * r->machine->pipes.fmasPerCycle;
  if (product->slides || product->dot || product->left.guarded ||
      fixedLoops(s, product->rows) != product->rows || rows < 1.5 * lanes || rows > MOST_PACKED_ROWS ||
      ceil(rows / lanes) * lanes - rows > copying ||
      !isSmallSide(r, product, rows, tripsOfLoops(s, product->columns)) || !contiguousK(r, &turned) ||
      isDecoded(r, product->right.tensor) || !planPanels(r, &turned, &panels))
    return false;
  packPanels(&panels);
  return true;
}

/// Whether a small window moves along long contiguous rows, and nothing after it wants the channels last.
/// Vectors along the rows then save two transpositions.
static bool suitsPlanes(Arranger *r, const ContractionOp *product) {
  const Structured *s = product->s;
  Layout layout = tensorLayout(r, product->left.tensor);
  if (layout.isChosen || layout.innermost < 0 || tripsOfLoops(s, s->reduced) > SMALL_WINDOW ||
      leadsTo(r, s, isContraction))
    return false;
  Expr index = product->left.index[layout.innermost];
  EACH_LOOP(loop, index->loops & product->rows)
    if (firstStride(index, exprLoop(loop, s->extents[loop])) == 1 &&
        exprEstimate(s->extents[loop]) >= 3 * r->machine->lanes)
      return true;
  return false;
}

void arrangeContraction(Arranger *r, const ContractionOp *product) {
  const Structured *s = product->s;
  Access result = s->operands[s->inputCount];
  result.tensor = resultAt(s->op, 0);
  // A weight's gradient has a window as large as the image, which is not worth transposing.
  bool isDepthwise = !product->columns && product->slides && tripsOfLoops(s, s->reduced) <= MAX_WINDOW;
  if (isDepthwise && 2 * tripsOfLoops(s, product->batches) >= r->machine->lanes && !suitsPlanes(r, product)) {
    // Both operands are read as vectors along the channels.
    transposeOperand(r, s, product->right, product->batches);
    withInnermost(r, product, product->batches);
    chooseLayout(r, &result, 0, product->batches);
    return;
  }
  LoopSet followed = tripsOfLoops(s, product->columns) < MIN_COLUMNS ? 0 : followWeights(r, product);
  // A weight's gradient sums over the image, so each channel should lie together.
  bool sumsImage =
      product->slides && !contiguousK(r, product) && tripsOfLoops(s, product->columns) >= TRANSPOSED_SIDE / 4;
  storeLeft(r, product, followed || !sumsImage ? followed : tapsOf(product));
  if (tripsOfLoops(s, product->columns) < MIN_COLUMNS) {
    if (product->slides && contiguousK(r, product))
      transposeOperand(r, s, product->right, contiguousK(r, product));
    return;
  }
  if (isWorthTransposing(r, product)) transposeOperand(r, s, product->left, s->reduced);
  // The schedule can copy a panel of one loop of steps itself, while it is in cache.
  bool packs = (repeatingLoop(product).ptr && tripsOfLoops(s, product->rows) >= LOOP_PACKING_ROWS) ||
               hasNarrowTiles(r, product, &result) || isFrozen(r, product->right.tensor) ||
               (product->slides && __builtin_popcountll(s->reduced) > 1 && !followed) ||
               isSmallSide(r, product, tripsOfLoops(s, product->columns),
                           tripsOfLoops(s, fixedLoops(s, product->rows))) ||
               product->isTransformed;
  if (packs || !packLeft(r, product)) arrangeRight(r, product, packs);
  bool isMatrix =
      __builtin_popcountll(product->rows) < 2 && (result.index[result.rank - 1]->loops & product->columns);
  if (!isMatrix && (packs || product->slides || tensorLayout(r, product->left.tensor).isChosen))
    chooseLayout(r, &result, product->batches, product->columns);
}

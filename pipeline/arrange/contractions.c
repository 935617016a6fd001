// Recognizes contractions by their indexing maps, and lays out their operands. The op itself stays as it is:
// an operand is replaced by a view of a copy, and fusion looks through the view.
#include "pipeline/arrange/arrange.h"

#include "dialect/marks.h"
#include "pipeline/linalg/packing.h"
#include "pipeline/machine/tile_shape.h"

/// Narrower results are better served by dot products.
static const double MIN_COLUMNS = 4;
static const double MAX_WINDOW = 1024;
/// The rows that pay for packing an operand in each call: for one product, and for a loop of them.
static const double REPACKING_ROWS = 64, LOOP_PACKING_ROWS = 4;
/// The rows and columns from which a transposed copy pays, and the size from which it is needed.
static const double TRANSPOSED_SIDE = 256, TRANSPOSED_ELEMENTS = 1 << 16;

static double tripsIn(const Structured *s, LoopSet loops) {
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

bool matchContraction(Arranger *r, MlirOperation op, ContractionOp *product) {
  const Structured *s = structuredOf(r->analysis, op);
  if (!s || s->unsupported || !isContraction(s) || resultCount(op) != 1 || isFrozen(r, resultAt(op, 0)) ||
      attributeOf(op, ATTENTION_ATTRIBUTE).ptr || outermostRegion(op).ptr || tripsIn(s, s->reduced) < 1)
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
  bool swaps = !plain[1] || (plain[0] && isFrozen(r, streams[0].tensor) && !isFrozen(r, streams[1].tensor));
  *product =
      (ContractionOp){.s = s, .left = streams[swaps], .right = streams[!swaps], .slides = !plain[swaps]};
  Access source = throughViews(r, product->right);
  LoopSet left = loopsOfAccess(&product->left) & ~s->reduced, right = loopsOfAccess(&source);
  product->rows = left & ~right;
  product->batches = left & right;
  product->columns = right & ~left & ~s->reduced;
  return plain[!swaps] && streams[0].tensor.ptr != streams[1].tensor.ptr && isSubset(s->reduced, right);
}

/// Some of an operand's dimensions, in an order.
typedef struct {
  int count;
  int dims[MAX_RANK];
} Dims;

/// Adds the dimensions of the right operand that `loops` run along, in the order in which `order` has them.
static void addDims(Dims *dims, const ContractionOp *product, LoopSet loops, const Access *order) {
  LoopSet taken = 0;
  for (int position = 0; position <= order->rank; position++) {
    LoopSet here = loops & ~taken & (position < order->rank ? order->index[position]->loops : loops);
    for (int dim = 0; dim < product->right.rank; dim++)
      if (product->right.index[dim]->loops & here) dims->dims[dims->count++] = dim;
    taken |= here;
  }
}

/// The steps along which the left operand is contiguous, if any.
static LoopSet contiguousK(Arranger *r, const ContractionOp *product) {
  int innermost = tensorLayout(r, product->left.tensor).innermost;
  return innermost < 0 ? 0 : product->left.index[innermost]->loops & product->s->reduced;
}

/// The outermost loop around the product in which its right operand stays the same, or null.
static MlirOperation repeatingLoop(const ContractionOp *product) {
  MlirOperation loop = {0}, home = scopeOf(product->right.tensor);
  for (MlirOperation op = mlirOperationGetParentOperation(product->s->op); op.ptr != home.ptr;
       op = mlirOperationGetParentOperation(op))
    if (opIs(op, "scf.while")) loop = op;
  return loop;
}

/// Replaces the right operand by panels of `[batches..., panel, steps..., column]`, with zeros after the last
/// column. The steps come in the order in which the left operand has them in memory.
static void packPanels(Arranger *r, const ContractionOp *product) {
  const Structured *s = product->s;
  const Access *written = &s->operands[s->inputCount];
  ExprPool *pool = r->analysis->pool;
  const Shape *whole = shapeOf(r->analysis, product->right.tensor);
  LoopSet finest = contiguousK(r, product);
  Dims kept = {0}, columns = {0};
  addDims(&kept, product, product->batches, written);
  int batchCount = kept.count;
  addDims(&kept, product, s->reduced & ~finest, &product->left);
  addDims(&kept, product, finest, &product->left);
  addDims(&columns, product, product->columns, written);
  if (kept.count + 2 > MAX_RANK) return;
  Shape across = {.rank = columns.count}, packed = {.rank = kept.count + 2};
  for (int i = 0; i < columns.count; i++) across.sizes[i] = whole->sizes[columns.dims[i]];
  TileShape tile = chooseTileShape(r->machine, typeBytes(typeOf(written->tensor)), tripsIn(s, product->rows),
                                   tripsIn(s, product->columns));
  Expr width = exprConstant(pool, tile.nr), count = elementTotal(pool, &across);
  for (int i = 0; i < kept.count; i++) packed.sizes[i + (i >= batchCount)] = whole->sizes[kept.dims[i]];
  packed.sizes[batchCount] = exprCeilDivide(count, width);
  packed.sizes[packed.rank - 1] = width;

  Builder here = r->function->b;
  MlirOperation loop = repeatingLoop(product);
  if (loop.ptr) r->function->b.block = mlirOperationGetBlock(loop), r->function->b.before = loop;
  Nest nest = beginNest(r->function, packed);
  Expr index[MAX_RANK], digits[MAX_RANK];
  Expr column = exprAdd(exprMultiply(nest.index[batchCount], width), nest.index[packed.rank - 1]);
  unflattenIndex(&across, column, digits);
  for (int dim = 0; dim < whole->rank; dim++) index[dim] = exprConstant(pool, 0);
  for (int i = 0; i < kept.count; i++) index[kept.dims[i]] = nest.index[i + (i >= batchCount)];
  for (int i = 0; i < columns.count; i++) index[columns.dims[i]] = digits[i];
  MlirValue zero = buildZero(&nest.b, elementOf(typeOf(product->right.tensor)));
  Guard inside = beginGuard(&nest, 1, (Expr[]){exprSubtract(exprOffset(count, -1), column)});
  MlirValue value = endGuard(&nest, inside, readElement(&nest, product->right.tensor, whole, index), zero);
  MlirValue panels = storeOperand(r, noteNew(r, finishMap(&nest, value)));
  r->function->b = here;

  nest = beginNest(r->function, *whole);
  nest.type = typeOf(product->right.tensor);
  for (int i = 0; i < columns.count; i++) digits[i] = nest.index[columns.dims[i]];
  column = flattenIndex(pool, &across, digits);
  for (int i = 0; i < kept.count; i++) index[i + (i >= batchCount)] = nest.index[kept.dims[i]];
  index[batchCount] = exprFloorDivide(column, width);
  index[packed.rank - 1] = exprModulo(column, width);
  // The view is not noted as frozen, which would move it out of a branch, and so out of its kernel's sight.
  MlirValue view = finishMap(&nest, readElement(&nest, panels, &packed, index));
  setPacking(definerOf(view), (Packing){tile.nr});
  replaceOperand(r, s, product->right.tensor, view);
}

static void transposeOperand(Arranger *r, const Structured *user, Access access, LoopSet loops) {
  int innermost = tensorLayout(r, access.tensor).innermost;
  if (innermost < 0 || !(access.index[innermost]->loops & loops))
    storeOperand(r, transposedCopy(r, user, access, loops));
}

/// Both operands are read as vectors along the channels. Padding stays a guard, and is applied after the
/// copy.
static void arrangeDepthwise(Arranger *r, const ContractionOp *product) {
  transposeOperand(r, product->s, product->right, product->batches);
  const Structured *padding = structuredSource(r, product->left.tensor);
  if (!padding || !isCopy(padding) || !padding->reads.items[0].guarded) {
    transposeOperand(r, product->s, product->left, product->batches);
    return;
  }
  LoopSet channels = 0;
  for (int dim = 0; dim < product->left.rank; dim++)
    if (product->left.index[dim]->loops & product->batches)
      channels |= padding->operands[padding->inputCount].index[dim]->loops;
  transposeOperand(r, padding, padding->reads.items[0], channels);
}

/// Tiles broadcast each element of the left operand many times, so its padding is written out.
static void storePadding(Arranger *r, const ContractionOp *product) {
  const Structured *view = structuredSource(r, product->left.tensor);
  if (!view || !isCopy(view) || !throughViews(r, product->left).guarded) return;
  noteLayout(r, view->op, true);
  storeOperand(r, product->left.tensor);
}

/// Tiles that step down the columns of a large matrix use a few bytes of each line and page that they touch.
static bool isWorthTransposing(Arranger *r, const ContractionOp *product) {
  const Structured *s = product->s;
  double rows = tripsIn(s, product->rows);
  return !product->slides && !contiguousK(r, product) && rows >= TRANSPOSED_SIDE &&
         tripsIn(s, product->columns) >= TRANSPOSED_SIDE &&
         rows * tripsIn(s, s->reduced) >= TRANSPOSED_ELEMENTS;
}

/// Another compiler may have packed the columns in tiles that are too narrow for ours.
static bool hasNarrowTiles(Arranger *r, const ContractionOp *product, const Access *result) {
  const Structured *s = product->s;
  LoopSet innermost = result->index[result->rank - 1]->loops & product->columns;
  return innermost && innermost != product->columns && tripsIn(s, product->rows) >= REPACKING_ROWS &&
         tripsIn(s, innermost) < 2 * r->machine->lanes;
}

void arrangeContraction(Arranger *r, const ContractionOp *product) {
  const Structured *s = product->s;
  Access result = s->operands[s->inputCount];
  result.tensor = resultAt(s->op, 0);
  // A weight's gradient has a window as large as the image, which is not worth transposing.
  bool isDepthwise = !product->columns && product->slides && tripsIn(s, s->reduced) <= MAX_WINDOW;
  if (isDepthwise && 2 * tripsIn(s, product->batches) >= r->machine->lanes) {
    arrangeDepthwise(r, product);
    chooseLayout(r, &result, 0, product->batches);
    return;
  }
  storePadding(r, product);
  if (tripsIn(s, product->columns) < MIN_COLUMNS) {
    if (product->slides && contiguousK(r, product))
      transposeOperand(r, s, product->right, contiguousK(r, product));
    return;
  }
  if (isWorthTransposing(r, product)) transposeOperand(r, s, product->left, s->reduced);
  // The schedule can copy a panel of one loop of steps itself, while it is in cache.
  bool packs = (repeatingLoop(product).ptr && tripsIn(s, product->rows) >= LOOP_PACKING_ROWS) ||
               hasNarrowTiles(r, product, &result) || isFrozen(r, product->right.tensor) ||
               (product->slides && __builtin_popcountll(s->reduced) > 1);
  if (packs) packPanels(r, product);
  bool isMatrix =
      __builtin_popcountll(product->rows) < 2 && (result.index[result.rank - 1]->loops & product->columns);
  if (!isMatrix && (packs || product->slides || tensorLayout(r, product->left.tensor).isChosen))
    chooseLayout(r, &result, product->batches, product->columns);
}

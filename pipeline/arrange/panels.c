#include "pipeline/arrange/panels.h"

#include "pipeline/linalg/packing.h"
#include "pipeline/machine/tile_shape.h"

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

bool planPanels(Arranger *r, const ContractionOp *product, Panels *panels) {
  const Structured *s = product->s;
  const Access *written = &s->operands[s->inputCount];
  LoopSet finest = contiguousK(r, product);
  *panels = (Panels){r, product, .whole = *shapeOf(r->analysis, product->right.tensor)};
  addDims(&panels->kept, product, product->batches, written);
  panels->batchCount = panels->kept.count;
  addDims(&panels->kept, product, s->reduced & ~finest, &product->left);
  addDims(&panels->kept, product, finest, &product->left);
  for (int i = 0; i < panels->kept.count; i++) panels->lastStep = panels->kept.dims[i];
  addDims(&panels->columns, product, product->columns, written);
  panels->across.rank = panels->columns.count;
  for (int i = 0; i < panels->columns.count; i++)
    panels->across.sizes[i] = panels->whole.sizes[panels->columns.dims[i]];
  // The panels of a frozen matrix do not depend on the rows, so that graphs for any number can share them.
  bool isShared = !product->slides && isFrozen(r, product->right.tensor);
  panels->nr = chooseTileShape(machineForDot(s->pool->arena, r->machine, product->dot),
                               typeBytes(typeOf(written->tensor)),
                               isShared ? ENDLESS_ROWS : tripsOfLoops(s, product->rows),
                               tripsOfLoops(s, product->columns),
                               exprIsConstant(elementTotal(s->pool, &panels->across)))
                   .nr;
  return panels->kept.count + 2 <= MAX_RANK;
}

void widenPanels(Panels *panels) {
  int64_t wide = (int64_t)STREAMED_VECTORS * panels->r->machine->lanes;
  if (panels->nr < wide && exprExactQuotient(elementTotal(panels->r->analysis->pool, &panels->across),
                                             exprConstant(panels->r->analysis->pool, wide)))
    panels->nr = wide;
}

/// The dimension of a packed tensor for one that is kept.
static int packedDim(const Panels *panels, int kept) { return kept + (kept >= panels->batchCount); }

/// The last steps that one position of a packed tensor covers.
static Expr stepsInPlace(const Panels *panels, const Part *part) {
  return exprConstant(panels->r->analysis->pool, part->run * part->fields * part->neighbours);
}

static Shape packedShape(const Panels *panels, const Part *part) {
  ExprPool *pool = panels->r->analysis->pool;
  Shape packed = {.rank = panels->kept.count + 2};
  for (int i = 0; i < panels->kept.count; i++) {
    int dim = panels->kept.dims[i];
    Expr size = panels->whole.sizes[dim];
    packed.sizes[packedDim(panels, i)] = !(part->dims & loopBit(dim)) ? exprConstant(pool, 1)
                                         : dim == panels->lastStep
                                             ? exprFloorDivide(size, stepsInPlace(panels, part))
                                             : size;
  }
  packed.sizes[panels->batchCount] =
      exprCeilDivide(elementTotal(pool, &panels->across), exprConstant(pool, panels->nr));
  packed.sizes[packed.rank - 1] = exprConstant(pool, panels->nr * part->neighbours);
  return packed;
}

static MlirValue fieldShift(Nest *nest, const Part *part, Expr field) {
  return buildValue(&nest->b, "arith.index_cast", part->type,
                    VALUES(indexValue(nest, exprScale(field, 32 / part->fields))));
}

static MlirValue storePart(const Panels *panels, const Part *part, Shape packed) {
  Arranger *r = panels->r;
  ExprPool *pool = r->analysis->pool;
  Nest nest = beginNest(r->function, packed);
  Expr index[MAX_RANK], digits[MAX_RANK], last = nest.index[packed.rank - 1],
                                          neighbours = exprConstant(pool, part->neighbours);
  Expr column =
      exprAdd(exprScale(nest.index[panels->batchCount], panels->nr), exprFloorDivide(last, neighbours));
  Expr within = part->fields > 1 ? addReducedLoop(&nest, exprConstant(pool, part->fields))
                                 : exprModulo(last, neighbours);
  unflattenIndex(&panels->across, column, digits);
  for (int dim = 0; dim < panels->whole.rank; dim++) index[dim] = exprConstant(pool, 0);
  for (int i = 0; i < panels->kept.count; i++) index[panels->kept.dims[i]] = nest.index[packedDim(panels, i)];
  for (int i = 0; i < panels->columns.count; i++) index[panels->columns.dims[i]] = digits[i];
  index[panels->lastStep] =
      exprAdd(exprMultiply(index[panels->lastStep], stepsInPlace(panels, part)), within);
  MlirValue zero = buildZero(&nest.b, part->type);
  Guard inside = beginGuard(
      &nest, 1, (Expr[]){exprSubtract(exprOffset(elementTotal(pool, &panels->across), -1), column)});
  MlirValue value = endGuard(&nest, inside, part->build(part, &nest, index), zero);
  if (part->fields == 1) return storeOperand(r, noteNew(r, finishMap(&nest, value)));
  value = buildBinary(&nest.b, "arith.shli", value, fieldShift(&nest, part, within));
  return storeOperand(r,
                      noteNew(r, finishReduction(&nest, value, "arith.addi", wrappedInteger(part->type, 0))));
}

/// A transform stores to all the batches at once. If its result is the larger operand, each thread makes a
/// whole panel and uses it while it is in cache.
static void layOutTransformed(const Panels *panels, MlirValue tensor, int rank) {
  const ContractionOp *product = panels->product;
  Builder *b = &panels->r->function->b;
  int64_t order[MAX_RANK];
  for (int i = 0; i < rank; i++) order[i] = i > panels->batchCount ? i : i ? i - 1 : panels->batchCount;
  if (tripsOfLoops(product->s, product->columns) > tripsOfLoops(product->s, product->rows))
    setAttribute(definerOf(tensor), ORDER_ATTRIBUTE, mlirDenseI64ArrayGet(b->context, rank, order));
  setAttribute(definerOf(tensor), SKEW_ATTRIBUTE, integerAttribute(b, panels->batchCount - 1));
}

MlirValue packPart(const Panels *panels, const Part *part, Nest *view) {
  Function *f = panels->r->function;
  Shape packed = packedShape(panels, part);
  Builder here = f->b;
  MlirOperation loop = repeatingLoop(panels->product);
  if (loop.ptr) f->b.block = mlirOperationGetBlock(loop), f->b.before = loop;
  MlirValue tensor = storePart(panels, part, packed);
  f->b = here;
  if (panels->product->isTransformed && !isFrozen(panels->r, tensor))
    layOutTransformed(panels, tensor, packed.rank);

  Expr index[MAX_RANK], digits[MAX_RANK], width = exprConstant(f->pool, panels->nr);
  Expr step = view->index[panels->lastStep];
  for (int i = 0; i < panels->columns.count; i++) digits[i] = view->index[panels->columns.dims[i]];
  for (int i = 0; i < panels->kept.count; i++) {
    int dim = panels->kept.dims[i];
    Expr position =
        dim == panels->lastStep ? exprFloorDivide(step, stepsInPlace(panels, part)) : view->index[dim];
    index[packedDim(panels, i)] = exprScale(position, (part->dims & loopBit(dim)) != 0);
  }
  Expr column = flattenIndex(f->pool, &panels->across, digits);
  index[panels->batchCount] = exprFloorDivide(column, width);
  index[packed.rank - 1] = exprAdd(exprScale(exprModulo(column, width), part->neighbours),
                                   exprModulo(step, exprConstant(f->pool, part->neighbours)));
  MlirValue value = readElement(view, tensor, &packed, index);
  if (part->fields == 1) return value;
  value = buildBinary(&view->b, "arith.shrui", value,
                      fieldShift(view, part, exprModulo(step, exprConstant(f->pool, part->fields))));
  return buildBinary(&view->b, "arith.andi", value,
                     buildInteger(&view->b, part->type, (1 << 32 / part->fields) - 1));
}

Nest beginView(const Panels *panels) {
  Nest view = beginNest(panels->r->function, panels->whole);
  view.type = typeOf(panels->product->right.tensor);
  return view;
}

// The view is not noted as frozen, which would move it out of a branch, and so out of its kernel's sight.
MlirOperation finishView(const Panels *panels, Nest *view, MlirValue element) {
  MlirValue tensor = finishMap(view, element);
  setPacking(definerOf(tensor), (Packing){panels->nr});
  replaceOperand(panels->r, panels->product->s, panels->product->right.tensor, tensor);
  return definerOf(tensor);
}

static MlirValue readOperand(const Part *part, Nest *nest, const Expr *index) {
  const Panels *panels = part->data;
  return readElement(nest, panels->product->right.tensor, &panels->whole, index);
}

void packPanels(const Panels *panels) {
  Nest view = beginView(panels);
  Part all = {readOperand,
              panels,
              elementOf(view.type),
              ~(LoopSet)0,
              1,
              1,
              panels->product->dot ? panels->product->dot->k : 1};
  finishView(panels, &view, packPart(panels, &all, &view));
}

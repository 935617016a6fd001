// Carries the layout that a convolution chose for its result through the ops that follow it, so that nothing
// is reordered between layers. Arguments, results and the operands of call-outs keep their own.
#include "pipeline/arrange/arrange.h"

#include "pipeline/linalg/index.h"

typedef struct {
  int count;
  int64_t dims[MAX_RANK];
} Order;

static void setLayout(Arranger *r, MlirValue tensor, Layout layout) {
  tableSet(&r->layouts, tensor.ptr, COPY(r->analysis->pool->arena, &layout, 1));
}

/// The order in which the tensor would be stored as things are.
static Order orderOf(Arranger *r, MlirValue tensor, int rank) {
  MlirOperation op = definerOf(tensor);
  MlirAttribute asked = op.ptr ? attributeOf(op, ORDER_ATTRIBUTE) : (MlirAttribute){0};
  MlirType declared = declaredType(r->analysis, tensor);
  Order order = {rank, {0, 1, 2, 3, 4, 5, 6, 7}};
  ValueType type;
  int dims[MAX_RANK];
  if (declared.ptr && readType(r->analysis->pool, declared, &type) && type.shape.rank == rank) {
    memoryOrder(&type, dims);
    for (int i = 0; i < rank; i++) order.dims[i] = dims[i];
  } else if (asked.ptr && mlirAttributeIsADenseI64Array(asked) &&
             mlirDenseArrayGetNumElements(asked) == rank) {
    for (int i = 0; i < rank; i++)
      order.dims[i] = (int64_t)((uint64_t)mlirDenseI64ArrayGetElement(asked, i) % (uint64_t)rank);
  }
  return order;
}

Layout tensorLayout(Arranger *r, MlirValue tensor) {
  const Layout *known = tableGet(&r->layouts, tensor.ptr);
  const Shape *shape = known ? NULL : shapeOf(r->analysis, tensor);
  Layout layout = {-1, false};
  if (!shape) return known ? *known : layout;
  Order order = orderOf(r, tensor, shape->rank);
  for (int i = 0; i < order.count; i++)
    if (!exprIs(shape->sizes[order.dims[i]], 1)) layout.innermost = (int)order.dims[i];
  return layout;
}

/// Moves the dimensions along which `loops` run to the end.
static void moveLast(Order *order, const Access *tensor, LoopSet loops) {
  Order moved = {0};
  for (int last = 0; last < 2; last++)
    for (int i = 0; i < order->count; i++)
      if (((tensor->index[order->dims[i]]->loops & loops) != 0) == last)
        moved.dims[moved.count++] = order->dims[i];
  *order = moved;
}

void chooseLayout(Arranger *r, const Access *tensor, LoopSet outer, LoopSet inner) {
  Order order = orderOf(r, tensor->tensor, tensor->rank);
  moveLast(&order, tensor, outer);
  moveLast(&order, tensor, inner);
  setAttribute(definerOf(tensor->tensor), ORDER_ATTRIBUTE,
               mlirDenseI64ArrayGet(r->function->b.context, order.count, order.dims));
  setLayout(r, tensor->tensor, (Layout){(int)order.dims[order.count - 1], true});
}

const Access *leadingRead(Arranger *r, const Structured *s) {
  const Access *leading = NULL;
  double largest = 0;
  EACH(read, s->reads) {
    double size = exprEstimate(elementTotal(r->analysis->pool, shapeOf(r->analysis, read->tensor)));
    size += tensorLayout(r, read->tensor).isChosen ? 0.5 : 0;
    if (size <= largest) continue;
    largest = size;
    leading = read;
  }
  return leading;
}

/// The parallel loop that moves `index` least, or null.
static Expr finestLoop(const Structured *s, Expr index) {
  Expr finest = NULL;
  EACH_LOOP(number, index->loops & ~s->reduced) {
    Expr loop = exprLoop(number, s->extents[number]);
    double step = firstStride(index, loop);
    if (step > 0 && (!finest || step < firstStride(index, finest))) finest = loop;
  }
  return finest;
}

void noteLayout(Arranger *r, MlirOperation op, bool follows) {
  const Structured *s = structuredOf(r->analysis, op);
  const Access *read = s && !s->unsupported && !isContraction(s) ? leadingRead(r, s) : NULL;
  Layout source = read ? tensorLayout(r, read->tensor) : (Layout){-1, false};
  Expr loop = source.innermost < 0 ? NULL : finestLoop(s, read->index[source.innermost]);
  for (int i = 0; loop && i < resultCount(op); i++) {
    const Access *written = &s->operands[s->inputCount + i];
    Access result = *written;
    result.tensor = resultAt(op, i);
    if (source.isChosen || follows) chooseLayout(r, &result, 0, loop->loops);
    else if (isCopy(s))
      for (int dim = 0; dim < result.rank; dim++)
        if (result.index[dim] == loop) setLayout(r, result.tensor, (Layout){dim, false});
  }
}

// Estimates the bytes that a step moves, and the work that each of its ops does.
//
// A kernel's ops are visited from last to first, each asking its operands for as many elements as it can
// touch. So a slice or a gather of a large tensor counts for what it reads, and not for the whole.
#include "pipeline/explain/reading.h"
#include "pipeline/linalg/ordered.h"
#include "pipeline/linalg/scalar_ops.h"

typedef struct {
  Reading *r;
  ReportStep *step;
  Table needed;    ///< From a tensor to the number of its elements that are read.
  Table positions; ///< From a Source to its place among the step's ops, plus one.
} Meter;

/// In f32 multiplications. Integers are held to the best that the machine can do.
static double productCost(const Machine *machine, MlirType sum) {
  EACH(dot, machine->dots)
    if ((*dot)->sum == FUSE_I32 && mlirTypeIsAInteger(sum) && typeBytes(sum) == 4) return 1.0 / (*dot)->k;
  return typeBytes(sum) > 4 ? 2 : 1;
}

/// The one that is less for typical sizes. A formula with `min` in it would be exact, and unreadable.
static Expr lesser(Expr a, Expr b) { return exprEstimate(b) < exprEstimate(a) ? b : a; }

static Expr bufferBytes(ExprPool *pool, const ReportBuffer *buffer, Expr elements) {
  Expr bytes = exprScale(elements, dtypeBytes(buffer->type.dtype));
  return buffer->type.hasStrides ? lesser(bytes, byteSpan(pool, &buffer->type)) : bytes;
}

static void addTraffic(Reading *r, ReportStep *step, MlirValue value, Expr elements, bool isWrite) {
  ExprPool *pool = r->report->pool;
  if (valueType(pool, typeOf(value)).value) return;
  ReportBuffer *buffer = bufferFor(r, value);
  Expr bytes = bufferBytes(pool, buffer, elements ? elements : elementTotal(pool, &buffer->type.shape));
  Traffic traffic = {buffer, isWrite ? NULL : tableGet(&r->writers, buffer), bytes, {0}};
  TrafficList *list = isWrite ? &step->writes : &step->reads;
  PUSH(r->arena, *list, traffic);
  list->bytes = exprAdd(list->bytes, bytes);
  if (!isWrite) return;
  tableSet(&r->writers, buffer, step);
  if (!buffer->producer) buffer->producer = step;
}

static void addOps(Meter *m, MlirLocation location) {
  Sources sources = sourcesOf(m->r, location);
  EACH(source, sources) {
    PUSH(m->r->arena, m->step->ops, (ReportOp){.source = *source});
    tableSet(&m->positions, *source, (const void *)(uintptr_t)m->step->ops.count);
  }
}

/// A node that was merged or folded into another costs nothing.
static void charge(Meter *m, MlirOperation op, Expr count, double cost) {
  const Source *source = mainSource(m->r, locationOf(op));
  uintptr_t position = source ? (uintptr_t)tableGet(&m->positions, source) : 0;
  if (position) PUSH(m->r->arena, m->step->ops.items[position - 1].work, (Work){count, cost});
}

/// 1 for a scalar, or for a tensor whose sizes are unknown.
static Expr elementsOf(const Meter *m, MlirValue value) {
  const Shape *shape = isTensor(value) ? shapeOf(&m->r->analysis, value) : NULL;
  return shape ? elementTotal(m->r->report->pool, shape) : exprConstant(m->r->report->pool, 1);
}

static void need(Meter *m, MlirValue tensor, Expr elements) {
  Expr before = tableGet(&m->needed, tensor.ptr);
  tableSet(&m->needed, tensor.ptr,
           lesser(elementsOf(m, tensor), before ? exprAdd(before, elements) : elements));
}

static void noteRead(Meter *m, MlirOperation op, MlirValue tensor, Expr elements) {
  elements = lesser(elementsOf(m, tensor), elements);
  need(m, tensor, elements);
  if (mlirValueIsABlockArgument(tensor)) charge(m, op, elements, LOAD_COST);
}

static Expr iterationsOf(const Structured *s, LoopSet loops, Expr factor) {
  EACH_LOOP(loop, loops) factor = exprMultiply(factor, s->extents[loop]);
  return factor;
}

/// Whether it is a reduction that ends where data says, as in terms/ragged.h. Its rows share out one loop's
/// length.
static bool hasRaggedRows(Analysis *a, const Structured *s) {
  MlirValue element;
  if (!s->reduced || (s->reduced & 1) || !combinerOf(s, 0, &element).ptr ||
      !opIs(definerOf(element), "scf.if"))
    return false;
  MlirOperation test = definerOf(operandAt(definerOf(element), 0));
  if (!opIs(test, "arith.cmpi") || !mlirTypeIsAIndex(typeOf(operandAt(test, 0)))) return false;
  Expr slack = indexOf(a, operandAt(test, 0));
  return slack->hasOpaque && (slack->loops & s->reduced);
}

/// A scatter updates its destination in place, so it touches only as many elements as it has values.
static Expr writtenElements(const Meter *m, MlirValue output) {
  return elementsOf(m, opIs(definerOf(output), "fuse.insert") ? orderedValues(definerOf(output)) : output);
}

static void measureScatter(Meter *m, MlirOperation op) {
  Expr elements = writtenElements(m, resultAt(op, 0));
  for (int i = !attributeOf(op, "combiner").ptr; i < operandCount(op); i++)
    noteRead(m, op, operandAt(op, i), elements);
}

static void measureOp(Meter *m, MlirOperation op) {
  ExprPool *pool = m->r->report->pool;
  Expr elements = exprConstant(pool, !resultCount(op));
  for (int i = 0; i < resultCount(op); i++) {
    Expr needed = tableGet(&m->needed, resultAt(op, i).ptr);
    if (needed && exprEstimate(needed) >= exprEstimate(elements)) elements = needed;
  }
  const Structured *s = structuredOf(&m->r->analysis, op);
  if (!s || s->unsupported) {
    if (opIs(op, "tensor.empty") || opIs(op, "tensor.dim")) return;
    ValueList used = valuesUsedBy(m->r->arena, op);
    EACH(value, used) noteRead(m, op, *value, opIs(op, "tensor.extract") ? elements : elementsOf(m, *value));
    charge(m, op, elements, 1);
    return;
  }
  Expr iterations = iterationsOf(s, s->reduced, elements);
  if (hasRaggedRows(&m->r->analysis, s)) iterations = exprCeilDivide(iterations, s->extents[0]);
  charge(m, op, iterations, s->cost);
  if (s->reduced && isContraction(s))
    PUSH(m->r->arena, m->step->products,
         (Work){exprScale(iterations, 2), productCost(m->r->machine, elementOf(typeOf(resultAt(op, 0))))});
  EACH(read, s->reads) {
    LoopSet loops = 0;
    for (int dim = 0; dim < read->rank; dim++) loops |= read->index[dim]->loops;
    noteRead(m, op, read->tensor, lesser(iterations, iterationsOf(s, loops, exprConstant(pool, 1))));
  }
  // Scalars that the body takes from outside.
  ValueList used = valuesUsedBy(m->r->arena, op);
  EACH(value, used)
    if (!isTensor(*value)) need(m, *value, exprConstant(pool, 1));
}

void measureKernel(Reading *r, MlirOperation kernel, ReportStep *step) {
  Meter m = {r, step, {.arena = r->arena}, {.arena = r->arena}};
  MlirBlock body = blockOf(kernel, 0);
  OpList ops = opsOf(r->arena, body);
  MlirOperation yield = ops.items[ops.count - 1];
  int inputs = argumentCount(body);
  addOps(&m, locationOf(kernel));
  for (int i = 0; i < operandCount(yield); i++) {
    MlirValue output = operandAt(yield, i);
    need(&m, output, elementsOf(&m, output));
    if (definerOf(output).ptr) charge(&m, definerOf(output), writtenElements(&m, output), STORE_COST);
  }
  for (int i = ops.count - 2; i >= 0; i--)
    (opIs(ops.items[i], "fuse.insert") ? measureScatter : measureOp)(&m, ops.items[i]);
  for (int i = 0; i < inputs; i++) {
    Expr elements = tableGet(&m.needed, argumentAt(body, i).ptr);
    if (elements) addTraffic(r, step, operandAt(kernel, i), elements, false);
  }
  for (int i = inputs; i < operandCount(kernel); i++) {
    MlirValue output = operandAt(yield, i - inputs);
    addTraffic(r, step, operandAt(kernel, i), lesser(elementsOf(&m, output), writtenElements(&m, output)),
               true);
  }
}

void measureWhole(Reading *r, MlirOperation op, ReportStep *step) {
  Meter m = {r, step, {.arena = r->arena}, {.arena = r->arena}};
  addOps(&m, locationOf(op));
  charge(&m, op, exprConstant(r->report->pool, 1), 1);
  for (int i = 0; i < operandCount(op); i++) addTraffic(r, step, operandAt(op, i), NULL, false);
  for (int i = 0; i < resultCount(op); i++) addTraffic(r, step, resultAt(op, i), NULL, true);
}

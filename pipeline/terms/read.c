#include "pipeline/terms/read.h"

#include "pipeline/linalg/ordered.h"
#include "pipeline/linalg/scalar_ops.h"
#include "pipeline/terms/narrow.h"
#include "pipeline/terms/ragged.h"
#include "pipeline/terms/weights.h"

#include <math.h>
#include <string.h>

typedef struct {
  Analysis *analysis;
  Terms *t;
  Program *program;
  MlirOperation kernel;
  Buffer *buffers;
  ExprList reusable; ///< Loops that a reduction may take: all but the shared ones.
  Interner evaluated;
  Table checks; ///< From a `cf.assert` to its number, plus one.
  const char *failure;
  bool mayKeepNegativeZero; ///< Some sum may start from -0.
} Reader;

/// One iteration of one op's body.
typedef struct {
  Reader *reader;
  const Structured *s;
  Expr byLoop[MAX_NEST_LOOPS];
  Table values;
  Term guard; ///< Where the op that is being read runs.
  TermList checks;
} Iteration;

static Term evaluate(Reader *r, MlirValue tensor, const Expr *index, Term guard);
static void evaluateOp(Iteration *it, MlirOperation op);
static Term scalarOf(Iteration *it, MlirValue value);

static Term loadArgument(Reader *r, MlirValue argument, const Expr *index, Term guard) {
  int position = (int)mlirBlockArgumentGetArgNumber(argument);
  ValueType type = valueType(r->t->exprs, typeOf(operandAt(r->kernel, position)));
  bool inside = true;
  for (int i = 0; i < type.shape.rank; i++)
    inside &= exprNeverNegative(index[i]) && exprAlwaysNegative(exprSubtract(index[i], type.shape.sizes[i]));
  if (exprIs(elementTotal(r->t->exprs, &type.shape), 0)) guard = r->t->never;
  else if (inside) guard = r->t->always;
  Expr offset = linearIndex(r->t->exprs, type.shape.rank, index, type.strides);
  return fromMemory(r->t, termLoad(r->t, &r->buffers[position], offset, guard), elementOf(typeOf(argument)));
}

static Expr bindAtom(Expr atom, void *data) {
  Iteration *it = data;
  if (atom->kind == EXPR_SYMBOL) return NULL;
  return atom->kind == EXPR_LOOP ? it->byLoop[atom->value]
                                 : termAsIndex(it->reader->t, scalarOf(it, (MlirValue){atom->source}));
}

static Expr bindIndex(Iteration *it, Expr index) { return exprRewrite(index, bindAtom, it); }

static Term scalarOf(Iteration *it, MlirValue value) {
  Reader *r = it->reader;
  Term term = tableGet(&it->values, value.ptr);
  if (term) return term;
  Expr index = mlirTypeIsAIndex(typeOf(value)) ? indexOf(r->analysis, value) : NULL;
  if (index && index->source != value.ptr) return termIndex(r->t, bindIndex(it, index));
  if (!definerOf(value).ptr) return loadArgument(r, value, (Expr[MAX_RANK]){0}, r->t->always);
  // Only a scalar from outside the op's body can be still unknown; no guard of this iteration applies to it.
  Term guard = it->guard;
  it->guard = r->t->always;
  evaluateOp(it, definerOf(value));
  it->guard = guard;
  return tableGet(&it->values, value.ptr);
}

static Term applyOp(Terms *t, MlirOperation op, Term *x) {
  MlirType type = typeOf(resultAt(op, 0)), held = heldType(type);
  if (opIs(op, "arith.select")) return termSelect(t, x[0], x[1], x[2]);
  if (opIs(op, "arith.bitcast")) return termConvert(t, opName(op), held, x[0]);
  if (opIs(op, "arith.index_cast") || opIs(op, "arith.index_castui")) {
    bool shrinks = mlirIntegerTypeGetWidth(held) < mlirIntegerTypeGetWidth(x[0]->type);
    return termConvert(t,
                       shrinks                        ? "arith.trunci"
                       : opIs(op, "arith.index_cast") ? "arith.extsi"
                                                      : "arith.extui",
                       held, x[0]);
  }
  for (int i = 0; i < operandCount(op); i++) x[i] = widen(t, x[i], typeOf(operandAt(op, i)));
  MlirType computed = isNarrowFloatType(type) ? mlirF32TypeGet(t->context) : held;
  if (opIs(op, "arith.extf") || opIs(op, "arith.truncf"))
    return narrow(t, termConvert(t, opName(op), computed, x[0]), type);
  return narrow(
      t, termOp(t, opName(op), computed, (int)integerOf(attributeOf(op, "predicate")), operandCount(op), x),
      type);
}

static void evaluateIf(Iteration *it, MlirOperation op) {
  Terms *t = it->reader->t;
  Term outer = it->guard, condition = scalarOf(it, operandAt(op, 0));
  Term *yielded[] = {NEW(t->arena, Term, resultCount(op)), NEW(t->arena, Term, resultCount(op))};
  for (int side = 0; side < 2 && blockOf(op, side).ptr; side++) {
    it->guard = termAnd(t, outer, side ? termNot(t, condition) : condition);
    EACH_OP(inner, blockOf(op, side)) evaluateOp(it, inner);
    for (int i = 0; i < resultCount(op); i++)
      yielded[side][i] = scalarOf(it, operandAt(terminatorOf(op, side), i));
  }
  it->guard = outer;
  for (int i = 0; i < resultCount(op); i++)
    tableSet(&it->values, resultAt(op, i).ptr, termSelect(t, condition, yielded[0][i], yielded[1][i]));
}

/// What follows a failed assertion must touch no memory, so its condition joins the guard.
static void evaluateAssert(Iteration *it, MlirOperation op) {
  Terms *t = it->reader->t;
  Term holds = scalarOf(it, operandAt(op, 0));
  int number = (int)(uintptr_t)tableGet(&it->reader->checks, op.ptr) - 1;
  // A check that no loop changes is made before them, and so also where one of them is empty.
  Term fails = termAnd(t, it->guard, termNot(t, holds));
  for (int loop = 0; loop < it->s->loopCount; loop++)
    fails = termAnd(t, fails, termCondition(t, exprOffset(it->s->extents[loop], -1)));
  PUSH(t->arena, it->checks, termCheck(t, fails, number));
  it->guard = termAnd(t, it->guard, holds);
}

static Term evaluateValue(Iteration *it, MlirOperation op) {
  Reader *r = it->reader;
  Expr value;
  bool isEquality;
  if (opIs(op, "arith.constant")) return heldConstant(r->t, attributeOf(op, "value"));
  if (readComparison(r->analysis, resultAt(op, 0), &value, &isEquality)) {
    value = bindIndex(it, value);
    Term atLeast = termCondition(r->t, value);
    return isEquality ? termAnd(r->t, atLeast, termCondition(r->t, exprScale(value, -1))) : atLeast;
  }
  if (opIs(op, "tensor.extract")) {
    Expr index[MAX_RANK] = {0};
    for (int i = 1; i < operandCount(op); i++)
      index[i - 1] = bindIndex(it, indexOf(r->analysis, operandAt(op, i)));
    return evaluate(r, operandAt(op, 0), index, it->guard);
  }
  Term operands[] = {r->t->never, r->t->never, r->t->never};
  for (int i = 0; i < operandCount(op); i++) operands[i] = scalarOf(it, operandAt(op, i));
  r->t->origin = locationOf(op);
  return applyOp(r->t, op, operands);
}

static void evaluateOp(Iteration *it, MlirOperation op) {
  it->reader->t->origin = locationOf(op);
  if (opIs(op, "scf.if")) {
    evaluateIf(it, op);
  } else if (opIs(op, "cf.assert")) {
    evaluateAssert(it, op);
  } else if (resultCount(op)) {
    MlirValue result = resultAt(op, 0);
    bool isExpression =
        mlirTypeIsAIndex(typeOf(result)) && indexOf(it->reader->analysis, result)->source != result.ptr;
    if (!isExpression) tableSet(&it->values, result.ptr, evaluateValue(it, op));
  }
}

static Term readAccess(Iteration *it, const Access *access) {
  if (!isTensor(access->tensor)) return scalarOf(it, access->tensor);
  Expr index[MAX_RANK];
  for (int i = 0; i < access->rank; i++) index[i] = bindIndex(it, access->index[i]);
  return evaluate(it->reader, access->tensor, index, it->guard);
}

static bool isCombinerOf(const Structured *s, MlirOperation op) {
  MlirValue element;
  for (int i = 0; s->reduced && i < resultCount(s->op); i++)
    if (combinerOf(s, i, &element).ptr == op.ptr) return true;
  return false;
}

/// The value of `wanted` in the iteration `byLoop`, with the checks that the body makes.
static Term evaluateBody(Reader *r, const Structured *s, const Expr *byLoop, Term guard, MlirValue wanted) {
  Iteration it = {.reader = r, .s = s, .values = {.arena = r->t->arena}, .guard = guard};
  memcpy(it.byLoop, byLoop, sizeof it.byLoop);
  MlirBlock body = blockOf(s->op, 0);
  for (int i = 0; i < (s->reduced ? s->inputCount : argumentCount(body)); i++)
    if (isUsed(argumentAt(body, i)))
      tableSet(&it.values, argumentAt(body, i).ptr, readAccess(&it, &s->operands[i]));
  EACH_OP(op, body)
    if (!isCombinerOf(s, op)) evaluateOp(&it, op);
  Term value = scalarOf(&it, wanted);
  EACH(check, it.checks) value = termAfter(r->t, value, *check);
  return value;
}

/// Reductions of the same extent take the same loop where they can, so that their terms are shared.
static Expr reducedLoop(Reader *r, Expr extent, LoopSet taken) {
  EACH(loop, r->reusable)
    if (extentOf(*loop) == extent && !(taken & bitOf(*loop))) return *loop;
  if (!hasSpareLoops(r->program, 1)) {
    r->failure = "it has too many loops";
    return exprConstant(extent->pool, 0);
  }
  PUSH(r->t->arena, r->reusable, newLoop(r->program, extent));
  return r->reusable.items[r->reusable.count - 1];
}

static const char *stepName(Arena *arena, MlirOperation combiner) {
  if (!ignoresSignOfZero(arena, combiner)) return opName(combiner);
  return opIs(combiner, "arith.maximumf")   ? LOOSE_MAXIMUM
         : opIs(combiner, "arith.minimumf") ? LOOSE_MINIMUM
                                            : opName(combiner);
}

static Term evaluateReduction(Reader *r, const Structured *s, int result, Expr *byLoop, const Expr *index,
                              Term guard) {
  Terms *t = r->t;
  MlirValue element;
  MlirOperation combiner = combinerOf(s, result, &element);
  MlirType type = typeOf(element);
  Term total = widen(t, evaluate(r, s->operands[s->inputCount + result].tensor, index, guard), type);
  LoopSet taken = guard->loops;
  for (int loop = 0; loop < s->loopCount; loop++) taken |= byLoop[loop] ? byLoop[loop]->loops : 0;
  bool isKnown = total->kind == TERM_CONSTANT && mlirTypeIsAFloat(total->type);
  double start = isKnown ? mlirFloatAttrGetValueDouble(total->constant) : 0;
  const char *step = stepName(t->arena, combiner);
  const char *name = opIs(combiner, "arith.maxnumf") && isKnown && !isnan(start) ? GREATER_NUMBER : step;
  r->mayKeepNegativeZero |= opIs(combiner, "arith.addf") && (!isKnown || (start == 0 && signbit(start)));
  ExprList over = {0};
  int64_t steps = 1;
  LoopSet unrolled = isShortReduction(s) ? s->reduced : 0;
  for (int loop = 0; loop < MAX_NEST_LOOPS; loop++) {
    if (unrolled & loopBit(loop)) steps *= s->extents[loop]->value;
    if (!(s->reduced & ~unrolled & loopBit(loop))) continue;
    byLoop[loop] = reducedLoop(r, s->extents[loop], taken | bitsOf(over));
    if (byLoop[loop]->kind == EXPR_LOOP) PUSH(t->arena, over, byLoop[loop]);
  }
  for (int64_t position = 0; position < steps; position++) {
    int64_t rest = position;
    for (int loop = MAX_NEST_LOOPS - 1; loop >= 0; loop--) {
      if (!(unrolled & loopBit(loop))) continue;
      byLoop[loop] = exprConstant(t->exprs, rest % s->extents[loop]->value);
      rest /= s->extents[loop]->value;
    }
    Term value = widen(t, evaluateBody(r, s, byLoop, guard, element), type);
    t->origin = locationOf(combiner);
    total = termCombine(t, step, total, termRaggedReduce(r->program, name, value, over));
  }
  return narrow(t, total, type);
}

static Term evaluate(Reader *r, MlirValue tensor, const Expr *index, Term guard) {
  MlirOperation op = definerOf(tensor);
  if (!op.ptr) return loadArgument(r, tensor, index, guard);
  const Structured *s = structuredOf(r->analysis, op);
  if (!s || s->unsupported || guard == r->t->never || r->failure) {
    if (s ? s->unsupported != NULL : !opIs(op, "tensor.empty"))
      r->failure =
          arenaFormat(r->t->arena, "%s: %s", opName(op), s ? s->unsupported : "it is not a structured op");
    return termZero(r->t, heldType(elementOf(typeOf(tensor))));
  }
  int rank = (int)mlirShapedTypeGetRank(typeOf(tensor)), result = (int)mlirOpResultGetResultNumber(tensor);
  const void *key[2 + MAX_RANK] = {tensor.ptr, guard};
  for (int i = 0; i < rank; i++) key[2 + i] = index[i];
  void **slot = internerSlot(&r->evaluated, key, sizeof key);
  if (*slot) return *slot;
  Expr byLoop[MAX_NEST_LOOPS] = {0};
  loopsAtResult(s, result, index, byLoop);
  r->t->origin = locationOf(op);
  Term term = s->reduced ? evaluateReduction(r, s, result, byLoop, index, guard)
                         : evaluateBody(r, s, byLoop, guard, operandAt(terminatorOf(op, 0), result));
  *slot = (void *)term;
  return term;
}

static ExprList loopsNumbered(Arena *arena, const Expr *loops, MlirAttribute numbers) {
  ExprList list = {0};
  for (intptr_t i = 0; i < mlirDenseArrayGetNumElements(numbers); i++) {
    Expr loop = loops[mlirDenseI64ArrayGetElement(numbers, i)];
    if (loop->kind == EXPR_LOOP) PUSH(arena, list, loop);
  }
  return list;
}

/// A position that fails a check is not stored at.
static void readScatter(Reader *r, MlirOperation op, const ValueType *type, const Expr *index, Store *store) {
  Terms *t = r->t;
  Term value = toMemory(t, evaluate(r, orderedValues(op), index, t->always)), guard = t->always;
  const char *combiner = stringOf(attributeOf(op, "combiner"));
  Expr position[MAX_RANK] = {0};
  Table seen = {.arena = t->arena};
  for (int i = 0; i < type->shape.rank; i++) {
    Term term = evaluate(r, operandAt(op, 2 + i), index, t->always);
    for (; term->kind == TERM_AFTER; term = term->operands[0]) {
      Term check = term->operands[1];
      if (tableGet(&seen, check)) continue;
      tableSet(&seen, check, check);
      guard = termAnd(t, guard, termNot(t, check->operands[0]));
      value = termAfter(t, value, check);
    }
    position[i] = termAsIndex(t, term);
  }
  if (definerOf(operandAt(op, 0)).ptr ||
      (combiner && isNarrowFloatType(elementOf(typeOf(orderedValues(op))))))
    r->failure = "fuse.insert: it combines 16-bit floats, or its destination is not an input of the kernel";
  t->origin = locationOf(op);
  store->offset = linearIndex(t->exprs, type->shape.rank, position, type->strides);
  store->value = termUpdate(t, combiner, value, guard, store->offset);
}

static Term readScan(Reader *r, MlirOperation op, const Expr *index, Expr offset) {
  Terms *t = r->t;
  MlirType from = elementOf(typeOf(orderedValues(op))), to = elementOf(typeOf(resultAt(op, 0)));
  Term element = widen(t, evaluate(r, orderedValues(op), index, t->always), from);
  t->origin = locationOf(op);
  Term total = termScan(t, stringOf(attributeOf(op, "combiner")), element, offset);
  return mlirTypeIsAF32(to) ? termConvert(t, "arith.truncf", to, total) : narrow(t, total, to);
}

static void readOutput(Reader *r, int output, ExprList loops) {
  Terms *t = r->t;
  int position = segmentSize(r->kernel, 0) + output;
  MlirValue result = operandAt(terminatorOf(r->kernel, 0), output);
  MlirOperation root = definerOf(result);
  ValueType type = valueType(t->exprs, typeOf(operandAt(r->kernel, position)));
  const Shape *shape = opIs(root, "fuse.insert") ? shapeOf(r->analysis, orderedValues(root)) : &type.shape;
  Expr total = flatExtent(t->exprs, loops), extents[MAX_LOOPS], index[MAX_RANK];
  for (int i = 0; i < loops.count; i++) extents[i] = extentOf(loops.items[i]);
  if (!shape || total != elementTotal(t->exprs, shape) ||
      !isSubset(bitsOf(r->program->shared), bitsOf(loops)))
    r->failure = "its loops do not match its outputs";
  if (!shape || r->failure || exprIs(total, 0)) return;
  reshapeIndex(loops.count, extents, loops.items, shape, index);
  Store store = {&r->buffers[position], NULL, NULL,
                 withoutLoops(t->arena, loops, bitsOf(r->program->shared))};
  if (opIs(root, "fuse.insert")) {
    readScatter(r, root, &type, index, &store);
  } else {
    store.offset = linearIndex(t->exprs, shape->rank, index, type.strides);
    store.value = toMemory(t, isOrdered(root) ? readScan(r, root, index, store.offset)
                                              : evaluate(r, result, index, t->always));
  }
  PUSH(t->arena, r->program->stores, store);
}

/// Gaps between the elements can be read too. Null if a stride might run backwards.
static Expr readableLength(ExprPool *pool, const ValueType *type) {
  int order[MAX_RANK];
  if (memoryOrder(type, order)) return elementTotal(pool, &type->shape);
  for (int i = 0; i < type->shape.rank; i++)
    if (!exprIsConstant(type->strides[i]) || type->strides[i]->value < 0) return NULL;
  return exprFloorDivide(byteSpan(pool, type), exprConstant(pool, dtypeBytes(type->dtype)));
}

const char *readKernel(Analysis *a, MlirOperation kernel, KernelContext *context, Program *program) {
  Arena *arena = a->pool->arena;
  *program = (Program){.kernel = context};
  Reader r = {.analysis = a,
              .t = &context->terms,
              .program = program,
              .kernel = kernel,
              .buffers = NEW(arena, Buffer, operandCount(kernel)),
              .evaluated = internerIn(arena),
              .checks = {.arena = arena}};
  for (int i = 0; i < operandCount(kernel); i++) {
    ValueType type = valueType(a->pool, typeOf(operandAt(kernel, i)));
    r.buffers[i] = (Buffer){.element = memoryType(dtypeStorage(r.t->context, type.dtype)),
                            .argument = i,
                            .length = readableLength(a->pool, &type)};
  }
  EACH_OP(op, blockOf(kernel, 0)) {
    const Structured *view = packingOf(op).nr > 0 ? structuredOf(a, op) : NULL;
    if (!view) continue;
    EACH(read, view->reads)
      if (isTensor(read->tensor) && !definerOf(read->tensor).ptr)
        r.buffers[mlirBlockArgumentGetArgNumber(read->tensor)].packing = packingOf(op);
  }
  OpList assertions = assertionsOf(arena, kernel);
  for (int i = 0; i < assertions.count; i++)
    tableSet(&r.checks, assertions.items[i].ptr, (void *)(uintptr_t)(i + 1));
  MlirAttribute extents = attributeOf(kernel, "loops");
  if (!hasSpareLoops(program, elementCount(extents))) return "it has too many loops";
  int count = elementCount(extents);
  Expr *loops = NEW(arena, Expr, count);
  for (int i = 0; i < count; i++) loops[i] = newLoop(program, readSize(a->pool, elementAt(extents, i)));
  program->shared = loopsNumbered(arena, loops, attributeOf(kernel, "shared_loops"));
  EACH_OP(op, blockOf(kernel, 0)) program->isOrdered |= isOrdered(op);
  bool isAttention = false;
  EACH_OP(op, blockOf(kernel, 0)) isAttention |= isMarked(op, ATTENTION_ATTRIBUTE, ATTENTION_RESULT);
  // Reductions keep away from ordered loops, which cannot be vectorized, and from the features of attention.
  for (int i = 0; i < count && !program->isOrdered && !isAttention; i++)
    if (loops[i]->kind == EXPR_LOOP && !containsLoop(program->shared, loops[i]))
      PUSH(arena, r.reusable, loops[i]);
  for (int i = 0; i < segmentSize(kernel, 1); i++)
    readOutput(&r, i, loopsNumbered(arena, loops, elementAt(attributeOf(kernel, "output_loops"), i)));
  if (!r.failure && !isAttention) avoidDenormals(program);
  if (r.failure || !r.mayKeepNegativeZero || r.t->keepsNegativeZero) return r.failure;
  r.t->keepsNegativeZero = true;
  return readKernel(a, kernel, context, program);
}

// Lowerings of reductions over bags of a matrix's rows. Each loops over all of `index`, and takes nothing
// past its bag's end; the vectorizer stops there.
#include "pipeline/lower/lowering.h"

/// A nest at one place in a bag, inside the guard that the bag has that place.
typedef struct {
  Nest nest;
  Guard inside;
  Scalar identity;
  Expr position; ///< In `index`.
  Scalar row;
} Member;

static Expr indexCount(const Lowering *l) { return operand(l, "index")->shape.sizes[0]; }

static Expr asIndex(Nest *nest, Scalar x) {
  return dataIndex(nest, buildValue(&nest->b, "arith.index_cast", indexType(&nest->b), VALUES(x.value)));
}

/// A bag that fails the check is empty.
static Tensor bagLengths(Lowering *l) {
  Nest nest = beginNest(l->function, (Shape){1, {resultType(l, 0)->shape.sizes[0]}});
  Builder *b = &nest.b;
  Scalar zero = scalarInteger(b, FUSE_I64, 0), count = readIndex(&nest, indexCount(l), FUSE_I64);
  Scalar start = readAt(&nest, operand(l, "bounds"), nest.index, FUSE_I64);
  Scalar end = readAt(&nest, operand(l, "bounds"), (Expr[]){exprOffset(nest.index[0], 1)}, FUSE_I64);
  Scalar isValid = scalarAtMost(b, zero, start);
  isValid = scalarAnd(b, isValid, scalarAtMost(b, start, end));
  isValid = scalarAnd(b, isValid, scalarAtMost(b, end, count));
  buildAssert(b, isValid.value, FUSE_ERROR_ASSERTION,
              arenaFormat(b->arena, "%s: the offsets of bags must not fall, and must stay within the indices",
                          l->node->info->name));
  return mapResult(&nest, scalarWhere(b, isValid, scalarSubtract(b, end, start), zero));
}

static void beginMember(Lowering *l, Member *m, const Tensor *lengths, Shape shape, DType dtype,
                        Reducer reducer) {
  Nest *nest = &m->nest;
  *nest = beginNest(l->function, shape);
  Expr place = addReducedLoop(nest, indexCount(l));
  Expr start = asIndex(nest, readAt(nest, operand(l, "bounds"), nest->index, FUSE_I64));
  Expr length = asIndex(nest, readAt(nest, lengths, nest->index, FUSE_I64));
  m->identity = identityOf(&nest->b, dtype, reducer);
  m->inside = beginGuard(nest, 1, (Expr[]){exprSubtract(exprOffset(length, -1), place)});
  m->position = exprAdd(start, place);
  m->row = readAt(nest, operand(l, "index"), &m->position, FUSE_I64);
}

static Scalar readRow(Lowering *l, Member *m) {
  const Tensor *input = operand(l, "input");
  Expr index[] = {checkedPosition(l, &m->nest, m->row, 0, false), m->nest.index[1]};
  return readAt(&m->nest, input, index, computeType(input->dtype));
}

static Tensor reduceMembers(Lowering *l, Member *m, Scalar element, Reducer reducer) {
  Builder *b = &m->nest.b;
  if (nodeHas(l->node, "padding")) {
    Scalar isPadding = scalarEqual(b, m->row, scalarInteger(b, FUSE_I64, nodeInt(l->node, "padding", 0)));
    element = scalarWhere(b, isPadding, m->identity, element);
  }
  element.value = endGuard(&m->nest, m->inside, element.value, m->identity.value);
  return reduceResult(&m->nest, element, reducer);
}

void lowerBagSum(Lowering *l) {
  const ValueType *type = resultType(l, 0);
  Tensor lengths = bagLengths(l);
  Member m;
  beginMember(l, &m, &lengths, type->shape, computeType(type->dtype), REDUCE_SUM);
  Scalar x = readRow(l, &m);
  if (operand(l, "weights"))
    x = scalarMultiply(&m.nest.b, x, readAt(&m.nest, operand(l, "weights"), &m.position, x.type));
  yieldTensor(l, reduceMembers(l, &m, x, REDUCE_SUM));
}

static Tensor firstPositions(Lowering *l, const Tensor *lengths) {
  Member m;
  beginMember(l, &m, lengths, lengths->shape, FUSE_I64, REDUCE_MIN);
  return reduceMembers(l, &m, readIndex(&m.nest, m.position, FUSE_I64), REDUCE_MIN);
}

static Scalar isFirst(Member *m, const Tensor *firsts) {
  Scalar position = readIndex(&m->nest, m->position, FUSE_I64);
  return scalarEqual(&m->nest.b, position, readAt(&m->nest, firsts, m->nest.index, FUSE_I64));
}

/// Guards that the nest's bag has a member. `zero` gets what stands for none.
static Guard beginFilled(Lowering *l, Nest *nest, const Tensor *firsts, DType dtype, Scalar *zero) {
  Expr first = asIndex(nest, readAt(nest, firsts, nest->index, FUSE_I64));
  *zero = scalarLiteral(&nest->b, dtype, 0);
  return beginGuard(nest, 1, (Expr[]){exprSubtract(exprOffset(indexCount(l), -1), first)});
}

/// As in PyTorch, a row wins only by being greater than those before it. So a NaN counts only in the first.
void lowerBagMax(Lowering *l) {
  const ValueType *type = resultType(l, 0);
  Tensor lengths = bagLengths(l), firsts = firstPositions(l, &lengths);
  Member m;
  Builder *b = &m.nest.b;
  beginMember(l, &m, &lengths, type->shape, computeType(type->dtype), REDUCE_MAX);
  Scalar x = readRow(l, &m), counts = scalarEqual(b, x, x);
  counts = scalarOr(b, counts, isFirst(&m, &firsts));
  Tensor maxima = reduceMembers(l, &m, scalarWhere(b, counts, x, m.identity), REDUCE_MAX);

  beginMember(l, &m, &lengths, type->shape, FUSE_I64, REDUCE_MIN);
  x = readRow(l, &m);
  Scalar greatest = readHere(&m.nest, &maxima, x.type), wins = scalarEqual(b, x, greatest);
  wins = scalarOr(b, wins, scalarNotEqual(b, greatest, greatest));
  Scalar position = scalarWhere(b, wins, readIndex(&m.nest, m.position, FUSE_I64), m.identity);
  Tensor winners = reduceMembers(l, &m, position, REDUCE_MIN);

  Nest nest = beginResult(l);
  Guard filled = beginFilled(l, &nest, &firsts, maxima.dtype, &x);
  x.value = endGuard(&nest, filled, readHere(&nest, &maxima, x.type).value, x.value);
  yieldElement(l, &nest, x);
  nest = beginResult(l);
  filled = beginFilled(l, &nest, &firsts, FUSE_I64, &x);
  Expr winner = asIndex(&nest, readHere(&nest, &winners, FUSE_I64));
  x.value = endGuard(&nest, filled, readAt(&nest, operand(l, "index"), &winner, FUSE_I64).value, x.value);
  yieldElement(l, &nest, x);
}

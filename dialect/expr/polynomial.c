// Shared expression nodes, and sums and products in canonical form.
#include "dialect/expr/polynomial.h"

#include <stdlib.h>
#include <string.h>

enum { INLINE_TERMS = 16 };

ExprPool *exprPoolCreate(Arena *arena) {
  ExprPool *pool = NEW(arena, ExprPool, 1);
  *pool =
      (ExprPool){arena, internerIn(arena), internerIn(arena), {.arena = arena}, {.arena = arena}, 0, false};
  return pool;
}

static Expr share(struct ExprNode node) {
  Arena *arena = node.pool->arena;
  size_t words = 4 + 2 * (size_t)node.count;
  uint64_t small[4 + 2 * INLINE_TERMS];
  uint64_t *key = node.count <= INLINE_TERMS ? small : NEW(arena, uint64_t, words);
  key[0] = node.kind;
  key[1] = (uint64_t)node.value;
  key[2] = (uintptr_t)node.source;
  key[3] = node.loops;
  for (int i = 0; i < node.count; i++) {
    key[4 + 2 * i] = (uintptr_t)node.operands[i];
    key[5 + 2 * i] = node.factors ? (uint64_t)node.factors[i] : 0;
  }
  void **slot = internerSlot(&node.pool->nodes, key, words * sizeof *key);
  if (*slot) return *slot;
  node.weight = 1;
  for (int i = 0; i < node.count; i++) {
    node.weight = node.weight + node.operands[i]->weight < MAX_WEIGHT ? node.weight + node.operands[i]->weight
                                                                      : MAX_WEIGHT;
    node.loops |= node.operands[i]->loops;
    node.hasOpaque |= node.operands[i]->hasOpaque;
  }
  node.operands = COPY(arena, node.operands, node.count);
  if (node.factors) node.factors = COPY(arena, node.factors, node.count);
  node.serial = node.pool->created++;
  computeBounds(&node);
  return *slot = COPY(arena, &node, 1);
}

Expr exprConstant(ExprPool *pool, int64_t value) {
  return share((struct ExprNode){.pool = pool, .kind = EXPR_CONSTANT, .value = value});
}

Expr exprSymbol(ExprPool *pool, const char *name, size_t length) {
  void **slot = internerSlot(&pool->names, name, length);
  if (!*slot) *slot = arenaString(pool->arena, name, length);
  Expr fixed = tableGet(&pool->fixed, *slot);
  return fixed ? fixed
               : share((struct ExprNode){.pool = pool, .kind = EXPR_SYMBOL, .name = *slot, .source = *slot});
}

void exprFixSymbol(Expr symbol, int64_t value) {
  tableSet(&symbol->pool->fixed, symbol->name, exprConstant(symbol->pool, value));
}

Expr exprNamed(ExprPool *pool, const char *name) { return exprSymbol(pool, name, strlen(name)); }

Expr exprLoop(int number, Expr extent) {
  if (exprIs(extent, 1)) return exprConstant(extent->pool, 0);
  return share((struct ExprNode){.pool = extent->pool,
                                 .kind = EXPR_LOOP,
                                 .value = number,
                                 .count = 1,
                                 .operands = &extent,
                                 .loops = loopBit(number)});
}

Expr exprOpaque(ExprPool *pool, const void *source, LoopSet loops) {
  return share((struct ExprNode){
      .pool = pool, .kind = EXPR_OPAQUE, .source = source, .loops = loops, .hasOpaque = true});
}

Expr exprBinaryAtom(ExprKind kind, Expr a, Expr b) {
  return share((struct ExprNode){.pool = a->pool, .kind = kind, .count = 2, .operands = (Expr[]){a, b}});
}

static int compareIntegers(int64_t a, int64_t b) { return (a > b) - (a < b); }

int exprCompare(Expr a, Expr b) {
  if (a == b) return 0;
  if (!a || !b) return a ? -1 : 1;
  if (a->kind != b->kind) return compareIntegers(a->kind, b->kind);
  if (a->kind == EXPR_SYMBOL) return strcmp(a->name, b->name);
  if (a->kind == EXPR_OPAQUE) return compareIntegers(a->serial, b->serial);
  if (a->value != b->value) return compareIntegers(a->value, b->value);
  for (int i = 0; i < a->count && i < b->count; i++) {
    if (a->operands[i] != b->operands[i]) return exprCompare(a->operands[i], b->operands[i]);
    if (a->factors && a->factors[i] != b->factors[i]) return compareIntegers(a->factors[i], b->factors[i]);
  }
  return compareIntegers(a->count, b->count);
}

int monomialCount(Expr e) {
  if (exprIsConstant(e)) return e->value != 0;
  return e->kind == EXPR_SUM ? e->count + (e->value != 0) : 1;
}

Monomial monomialAt(Expr e, int index) {
  if (e->kind != EXPR_SUM && !exprIsConstant(e)) return (Monomial){1, e};
  return index < e->count ? (Monomial){e->factors[index], e->operands[index]} : (Monomial){e->value, NULL};
}

int atomCount(Expr product) { return !product ? 0 : product->kind == EXPR_PRODUCT ? product->count : 1; }
Expr atomAt(Expr product, int index) {
  return product->kind == EXPR_PRODUCT ? product->operands[index] : product;
}

Expr exprOfMonomial(ExprPool *pool, Monomial monomial) {
  if (!monomial.product || !monomial.factor) return exprConstant(pool, monomial.factor);
  if (monomial.factor == 1) return monomial.product;
  return share((struct ExprNode){.pool = pool,
                                 .kind = EXPR_SUM,
                                 .count = 1,
                                 .operands = &monomial.product,
                                 .factors = &monomial.factor});
}

/// `a + scale * b`, by merging two sorted lists of monomials.
static Expr addScaled(Expr a, Expr b, int64_t scale) {
  ExprPool *pool = a->pool;
  int left = monomialCount(a), right = monomialCount(b);
  Expr fewOperands[INLINE_TERMS];
  int64_t fewFactors[INLINE_TERMS];
  bool few = left + right <= INLINE_TERMS;
  struct ExprNode sum = {.pool = pool,
                         .kind = EXPR_SUM,
                         .operands = few ? fewOperands : NEW(pool->arena, Expr, left + right),
                         .factors = few ? fewFactors : NEW(pool->arena, int64_t, left + right)};
  for (int i = 0, j = 0; i < left || j < right;) {
    int order = i == left    ? 1
                : j == right ? -1
                             : exprCompare(monomialAt(a, i).product, monomialAt(b, j).product);
    Monomial next = order <= 0 ? monomialAt(a, i++) : (Monomial){0, monomialAt(b, j).product};
    if (order >= 0) {
      int64_t scaled;
      pool->overflowed |= __builtin_mul_overflow(monomialAt(b, j++).factor, scale, &scaled);
      pool->overflowed |= __builtin_add_overflow(next.factor, scaled, &next.factor);
    }
    if (!next.product) {
      sum.value = next.factor;
    } else if (next.factor) {
      sum.operands[sum.count] = next.product;
      sum.factors[sum.count++] = next.factor;
    }
  }
  if (sum.count == 0) return exprConstant(pool, sum.value);
  if (sum.count == 1 && sum.value == 0 && sum.factors[0] == 1) return sum.operands[0];
  return share(sum);
}

Expr exprAdd(Expr a, Expr b) { return addScaled(a, b, 1); }
Expr exprSubtract(Expr a, Expr b) { return addScaled(a, b, -1); }
Expr exprOffset(Expr a, int64_t offset) { return addScaled(a, exprConstant(a->pool, offset), 1); }
Expr exprScale(Expr a, int64_t factor) { return addScaled(exprConstant(a->pool, 0), a, factor); }

static int compareAtoms(const void *a, const void *b) {
  return exprCompare(*(const Expr *)a, *(const Expr *)b);
}

static Expr multiplyProducts(Expr a, Expr b) {
  if (!a || !b) return a ? a : b;
  int count = atomCount(a) + atomCount(b);
  Expr few[INLINE_TERMS];
  Expr *atoms = count <= INLINE_TERMS ? few : NEW(a->pool->arena, Expr, count);
  for (int i = 0; i < count; i++) atoms[i] = i < atomCount(a) ? atomAt(a, i) : atomAt(b, i - atomCount(a));
  qsort(atoms, (size_t)count, sizeof *atoms, compareAtoms);
  return share((struct ExprNode){.pool = a->pool, .kind = EXPR_PRODUCT, .count = count, .operands = atoms});
}

Expr exprMultiply(Expr a, Expr b) {
  if (exprIsConstant(a)) return exprScale(b, a->value);
  if (exprIsConstant(b)) return exprScale(a, b->value);
  Expr sum = exprConstant(a->pool, 0);
  for (int i = 0; i < monomialCount(a); i++) {
    for (int j = 0; j < monomialCount(b); j++) {
      Monomial left = monomialAt(a, i), right = monomialAt(b, j);
      Expr term =
          exprOfMonomial(a->pool, (Monomial){left.factor, multiplyProducts(left.product, right.product)});
      sum = addScaled(sum, term, right.factor);
    }
  }
  return sum;
}

Expr exprProduct(ExprPool *pool, int count, const Expr *factors) {
  Expr product = exprConstant(pool, 1);
  for (int i = 0; i < count; i++) product = exprMultiply(product, factors[i]);
  return product;
}

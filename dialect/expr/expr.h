// Integer expressions for sizes, strides and indices.
//
// An expression is a polynomial over atoms, in a canonical form and shared within its pool, so equal
// pointers mean equal values. A remainder is written `a - d*(a//d)`: an index that was split into
// dimensions and joined again then cancels by plain arithmetic.
#pragma once

#include "dialect/support/table.h"
#include "dialect/support/text.h"

/// A set of loops, a bit for each loop number.
typedef uint64_t LoopSet;
enum { MAX_LOOPS = 64 };

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is declared.
#define EACH_LOOP(loop, set)                                                                                 \
  for (int loop = 0; loop < MAX_LOOPS && (set) >> loop; loop++)                                              \
    if ((set) >> loop & 1)
// NOLINTEND(bugprone-macro-parentheses)

static inline LoopSet loopBit(int loop) { return (LoopSet)1 << ((unsigned)loop % MAX_LOOPS); }
static inline bool isSubset(LoopSet part, LoopSet whole) { return (part & ~whole) == 0; }

typedef enum {
  EXPR_CONSTANT,
  EXPR_SYMBOL,   ///< A named size, never negative.
  EXPR_LOOP,     ///< Loop number `value`, which counts from 0 to below operands[0].
  EXPR_OPAQUE,   ///< An integer that `source` yields at run time.
  EXPR_FLOORDIV, ///< operands[0] over operands[1], which is positive wherever the result matters.
  EXPR_MIN,
  EXPR_MAX,
  EXPR_PRODUCT, ///< Of two or more atoms.
  EXPR_SUM,     ///< `value` plus each operand times its factor.
} ExprKind;

enum { MAX_WEIGHT = 1 << 20 };

typedef struct ExprPool ExprPool;
typedef const struct ExprNode *Expr;
typedef LIST(Expr) ExprList;

struct ExprNode {
  ExprPool *pool;
  ExprKind kind;
  int count;
  int64_t value;
  const char *name;
  const void *source;
  Expr *operands;
  int64_t *factors;
  int64_t low, high; ///< Bounds; INT64_MIN and INT64_MAX stand for none.
  LoopSet loops;     ///< The loops that the value varies with.
  int serial;        ///< Order of creation.
  int weight;        ///< How many nodes a walk over it visits, up to MAX_WEIGHT.
  bool hasOpaque;
};

struct ExprPool {
  Arena *arena;
  Interner nodes, names;
  Table hints;
  Table fixed; ///< From the name of a symbol to the constant that stands for it.
  int created;
  bool overflowed; ///< Some constant left the range of int64_t, so results mean nothing.
};

ExprPool *exprPoolCreate(Arena *arena);

Expr exprConstant(ExprPool *pool, int64_t value);
Expr exprSymbol(ExprPool *pool, const char *name, size_t length);
Expr exprNamed(ExprPool *pool, const char *name);
/// The constant 0 if `extent` is 1.
Expr exprLoop(int number, Expr extent);
Expr exprOpaque(ExprPool *pool, const void *source, LoopSet loops);

Expr exprAdd(Expr a, Expr b);
Expr exprSubtract(Expr a, Expr b);
Expr exprMultiply(Expr a, Expr b);
Expr exprOffset(Expr a, int64_t offset);
Expr exprScale(Expr a, int64_t factor);
Expr exprProduct(ExprPool *pool, int count, const Expr *factors);
Expr exprFloorDivide(Expr a, Expr divisor);
Expr exprCeilDivide(Expr a, Expr divisor);
Expr exprModulo(Expr a, Expr divisor);
Expr exprMin(Expr a, Expr b);
Expr exprMax(Expr a, Expr b);

/// `a / divisor` if that is a polynomial, else null.
Expr exprExactQuotient(Expr a, Expr divisor);

/// The greatest.
int64_t commonDivisor(int64_t a, int64_t b);

static inline bool exprIsConstant(Expr e) { return e->kind == EXPR_CONSTANT; }
static inline bool exprIs(Expr e, int64_t value) { return exprIsConstant(e) && e->value == value; }

/// True only if `e >= 0` for all values of its symbols and loops.
bool exprNeverNegative(Expr e);
bool exprAlwaysNegative(Expr e);

/// The most that `e` is away from 0 if symbols are at most `size`, and loops with no bound at most `counter`.
double exprMagnitude(Expr e, double size, double counter);
/// An expression of symbols that no part of `e` exceeds in magnitude. `e` has no opaque atom.
Expr exprAbsoluteBound(Expr e);

/// The change in `e` when `loop` advances by one, or null if that is not the same at every step.
Expr exprStride(Expr e, Expr loop);

/// Rebuilds `e` with each symbol, loop and opaque atom replaced. `replace` returns null to keep one.
Expr exprRewrite(Expr e, Expr (*replace)(Expr atom, void *data), void *data);
/// Replaces loop `i` by `byLoop[i]` for each loop in `which`, all at once.
Expr exprSubstitute(Expr e, LoopSet which, const Expr *byLoop);
Expr exprSubstituteLoop(Expr e, Expr loop, Expr replacement);

/// Adds the atoms of one kind within `e` to `found`, unless it has them.
void exprCollect(Expr e, ExprKind kind, ExprList *found);

/// Gives the value of the symbol `name`, or returns false.
typedef bool (*SymbolReader)(void *data, const char *name, int64_t *value);
/// False if the arithmetic overflows, or `e` has a loop or a symbol with no value.
bool exprEvaluate(Expr e, SymbolReader read, void *data, int64_t *value);

/// A typical value, for cost models. Symbols and opaque atoms take their hints, and loops their extents'
/// halves.
double exprEstimate(Expr e);
void exprSetHint(Expr symbol, int64_t hint);
/// Null if the symbol has none.
static inline Expr exprHint(Expr symbol) { return tableGet(&symbol->pool->hints, symbol); }
/// From now on, the pool gives `value` for the symbol's name.
void exprFixSymbol(Expr symbol, int64_t value);

/// Text such as `(s - 1)//2 + 1`. The parser also takes `%`, `min` and `max`, and returns null
/// for anything else.
void exprPrint(Text *text, Expr e);
const char *exprString(Expr e);
Expr exprParse(ExprPool *pool, const char *text, size_t length);

#include "pipeline/schedule/size_classes.h"

#include "pipeline/schedule/select.h"

#include <string.h>

/// From here on, sizes hardly change a schedule.
enum { LARGE_SIZE = 256 };
/// Each class costs a compilation of the kernel.
enum { MOST_CLASSES = 4 };

typedef LIST(Schedule) Schedules;

typedef struct {
  Program program;
  ExprPool *pool;
  ExprList symbols;
  SizeClasses classes;
  Expr rest; ///< 1 for the sizes that no class has yet.
} Classifier;

SizeClass useHints(const SizeClass *sizes) {
  if (!sizes->symbols.count) return *sizes;
  ExprPool *pool = sizes->symbols.items[0]->pool;
  Expr *before = NEW(pool->arena, Expr, sizes->symbols.count);
  for (int i = 0; i < sizes->symbols.count; i++) {
    before[i] = exprHint(sizes->symbols.items[i]);
    tableSet(&pool->hints, sizes->symbols.items[i], sizes->hints[i]);
  }
  return (SizeClass){sizes->symbols, before, NULL};
}

static Schedules guessAt(const Classifier *c, const Expr *hints) {
  SizeClass before = useHints(&(SizeClass){c->symbols, hints, NULL});
  ProgramList pieces = piecesOf(c->program);
  Schedules schedules = {0};
  EACH(piece, pieces) PUSH(c->pool->arena, schedules, guessSchedule(*piece));
  useHints(&before);
  return schedules;
}

/// Whether they have the same loop nests. Other lengths of blocks cost little.
static bool areAlike(Schedules a, Schedules b) {
  bool alike = a.count == b.count;
  for (int part = 0; alike && part < a.count; part++) {
    const Schedule *x = &a.items[part], *y = &b.items[part];
    alike = x->strategy == y->strategy && x->vectorLoops == y->vectorLoops;
    for (int i = 0; alike && i < MAX_KNOBS; i++)
      alike = !x->strategy->knobs[i].dependsOnSizes ||
              (x->strategy->knobs[i].words ? x->knobs[i] == y->knobs[i]
                                           : (x->knobs[i] == UNSET) == (y->knobs[i] == UNSET));
  }
  return alike;
}

/// Adds the class of the sizes up to those to which the hints can be doubled, one after another, and still
/// want the same.
static void addClass(Classifier *c, const Expr *hints, Schedules wanted) {
  Expr *corner = COPY(c->pool->arena, hints, c->symbols.count), one = exprConstant(c->pool, 1), inside = one;
  for (int i = 0; i < c->symbols.count; i++) {
    int64_t most = corner[i]->value;
    if (most >= LARGE_SIZE) continue;
    corner[i] = exprConstant(c->pool, LARGE_SIZE);
    if (areAlike(guessAt(c, corner), wanted)) continue;
    for (; 2 * most < LARGE_SIZE; most *= 2) {
      corner[i] = exprConstant(c->pool, 2 * most);
      if (!areAlike(guessAt(c, corner), wanted)) break;
    }
    corner[i] = exprConstant(c->pool, most);
    Expr room = exprSubtract(exprOffset(corner[i], 1), c->symbols.items[i]);
    inside = exprMin(inside, room);
  }
  Expr applies = exprMin(c->rest, exprMax(inside, exprScale(one, 0)));
  c->rest = exprSubtract(c->rest, applies);
  PUSH(c->pool->arena, c->classes, (SizeClass){c->symbols, hints, applies});
}

static bool hasSymbol(ExprList symbols, Expr wanted) {
  EACH(symbol, symbols)
    if (*symbol == wanted) return true;
  return false;
}

static bool hasTiles(Schedules schedules) {
  return schedules.count == 1 &&
         (schedules.items->strategy == &GEMM || schedules.items->strategy == &ATTENTION);
}

/// The symbols of a loop's extent that are in no other shared loop's.
static ExprList ownSymbols(const Classifier *c, Expr loop) {
  ExprList all = {0}, others = {0}, own = {0};
  EACH(shared, c->program.shared)
    exprCollect(extentOf(*shared), EXPR_SYMBOL, *shared == loop ? &all : &others);
  EACH(symbol, all)
    if (!hasSymbol(others, *symbol)) PUSH(c->pool->arena, own, *symbol);
  return own;
}

/// Tries each loop with one iteration.
static void addFewRows(Classifier *c, const Expr *given) {
  EACH(loop, c->program.shared) {
    ExprList own = ownSymbols(c, *loop);
    Expr *hints = COPY(c->pool->arena, given, c->symbols.count);
    for (int i = 0; i < c->symbols.count; i++)
      if (hasSymbol(own, c->symbols.items[i])) hints[i] = exprConstant(c->pool, 1);
    SizeClass before = useHints(&(SizeClass){c->symbols, hints, NULL});
    bool isNew = own.count && exprEstimate(c->rest) > 0 && c->classes.count + 2 < MOST_CLASSES;
    useHints(&before);
    Schedules wanted = isNew ? guessAt(c, hints) : (Schedules){0};
    if (wanted.count == 1 && !hasTiles(wanted) && wanted.items->strategy != &ROWS) addClass(c, hints, wanted);
  }
}

SizeClasses classifySizes(Program program) {
  ExprPool *pool = program.kernel->terms.exprs;
  Classifier c = {program, pool, .rest = exprConstant(pool, 1)};
  ExprList loops = programLoops(&program);
  EACH(loop, loops) exprCollect(extentOf(*loop), EXPR_SYMBOL, &c.symbols);
  Expr *given = NEW(pool->arena, Expr, c.symbols.count), *large = NEW(pool->arena, Expr, c.symbols.count);
  for (int i = 0; i < c.symbols.count; i++) {
    int64_t hint = (int64_t)exprEstimate(c.symbols.items[i]);
    given[i] = exprConstant(pool, hint > 1 ? hint : 1);
    large[i] = exprConstant(pool, hint > LARGE_SIZE ? hint : LARGE_SIZE);
  }
  if (c.symbols.count) {
    Schedules hinted = guessAt(&c, given);
    if (hasTiles(hinted)) addFewRows(&c, given);
    if (memcmp((void *)given, (void *)large, sizeof *given * (size_t)c.symbols.count) != 0 &&
        !areAlike(hinted, guessAt(&c, large)))
      addClass(&c, given, hinted);
  }
  if (!exprIs(c.rest, 0)) PUSH(pool->arena, c.classes, (SizeClass){c.symbols, large, c.rest});
  EACH(sizes, c.classes) {
    if (exprEstimate(sizes->applies) <= 0) continue;
    SizeClass first = *sizes;
    *sizes = c.classes.items[0];
    c.classes.items[0] = first;
  }
  return c.classes;
}

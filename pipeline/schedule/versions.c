#include "pipeline/schedule/versions.h"

#include "pipeline/linalg/buffers.h"
#include "pipeline/linalg/ordered.h"
#include "pipeline/schedule/attribute.h"
#include "pipeline/schedule/size_classes.h"
#include "pipeline/terms/access.h"
#include "pipeline/terms/read.h"
#include "pipeline/terms/simplify.h"

#include <math.h>

/// A block of memory up to this many elements is short. A kernel with fewer iterations takes no time anyway.
static const double SHORT_BLOCK = 64, MIN_ITERATIONS = 1 << 12;

static void addShortSymbols(Expr offset, ExprList loops, ExprList *symbols) {
  EACH(loop, loops) {
    Expr step = offset->loops & bitOf(*loop) ? exprStride(offset, *loop) : NULL;
    double stride = step ? fabs(exprEstimate(step)) : INFINITY;
    if (stride * exprEstimate(extentOf(*loop)) <= SHORT_BLOCK)
      exprCollect(extentOf(*loop), EXPR_SYMBOL, symbols);
    if (stride <= MAX_SHUFFLED_STRIDE) exprCollect(step, EXPR_SYMBOL, symbols);
  }
}

/// The symbols that the program would gain much from knowing; each has a hint.
static ExprList findShortSymbols(Program p) {
  ExprList symbols = {0}, hinted = {0};
  if (!p.kernel->terms.exprs->hints.count) return hinted;
  simplifyLoops(&p);
  ExprList loops = programLoops(&p);
  TermList terms = programTerms(&p);
  double iterations = 0;
  EACH(store, p.stores) {
    addShortSymbols(store->offset, loops, &symbols);
    iterations = fmax(iterations, tripsOver(loops, store->offset->loops));
  }
  EACH(term, terms) {
    if ((*term)->kind == TERM_LOAD) addShortSymbols((*term)->expr, loops, &symbols);
    iterations = fmax(iterations, tripsOver(loops, (*term)->loops));
  }
  EACH(symbol, symbols)
    if (iterations >= MIN_ITERATIONS && exprHint(*symbol)) PUSH(p.kernel->terms.arena, hinted, *symbol);
  return hinted;
}

static Version *newVersion(ExprPool *pool, const Machine *machine, MlirOperation kernel) {
  Version *v = NEW(pool->arena, Version, 1);
  v->context = (KernelContext){.terms = termsCreate(pool, locationOf(kernel)),
                               .machine = machine,
                               .lanes = machine->lanes,
                               .runsOnce = attributeOf(kernel, ONCE_ATTRIBUTE).ptr};
  return v;
}

/// Reads the kernel again with its short sizes at their hints. Returns null if it has none.
static Version *readShortVersion(const Analysis *outer, MlirOperation kernel, Program general,
                                 Program *program) {
  ExprPool *pool = outer->pool;
  ExprList symbols = findShortSymbols(general);
  Expr zero = exprConstant(pool, 0), distance = zero;
  if (!symbols.count) return NULL;
  Analysis a = analysisOf(poolFor(pool->arena, outer->function), outer->function);
  EACH(symbol, symbols) {
    Expr hint = exprHint(*symbol);
    exprFixSymbol(exprNamed(a.pool, (*symbol)->name), hint->value);
    distance = exprAdd(distance, exprSubtract(exprMax(*symbol, hint), exprMin(*symbol, hint)));
  }
  Version *v = newVersion(a.pool, general.kernel->machine, kernel);
  v->applies = exprMax(exprSubtract(exprConstant(pool, 1), distance), zero);
  return readKernel(&a, kernel, &v->context, program) || a.pool->overflowed || exprIs(v->applies, 0) ? NULL
                                                                                                     : v;
}

/// Its temporaries follow the `arguments` before it. Returns how many there are then.
static int addVersion(ScheduledKernel *scheduled, Version *v, Program program, int arguments) {
  v->context.argumentCount = arguments;
  scheduleProgram(&scheduled->selection, program);
  v->partEnd = scheduled->selection.parts.count;
  v->phaseEnd = scheduled->selection.phases.count;
  PUSH(v->context.terms.arena, scheduled->versions, v);
  return v->context.argumentCount;
}

MlirOperation sortIn(MlirOperation kernel) {
  EACH_OP(op, blockOf(kernel, 0))
    if (isSort(op)) return op;
  return (MlirOperation){0};
}

static void scheduleVersions(Analysis *a, const Machine *machine, MlirOperation kernel,
                             ScheduledKernel *scheduled) {
  Version *general = newVersion(a->pool, machine, kernel);
  Program program, shortProgram;
  if ((scheduled->reference = readKernel(a, kernel, &general->context, &program))) return;
  Version *special = readShortVersion(a, kernel, program, &shortProgram);
  int arguments = operandCount(kernel);
  if (special) arguments = addVersion(scheduled, special, shortProgram, arguments);
  SizeClasses classes = classifySizes(program);
  EACH(sizes, classes) {
    // Schedules add temporaries to the context, so each has the kernel read anew.
    Version *v = sizes == classes.items ? general : newVersion(a->pool, machine, kernel);
    SizeClass before = useHints(sizes);
    if (v != general) readKernel(a, kernel, &v->context, &program);
    v->applies = special ? exprMax(exprSubtract(sizes->applies, special->applies), exprConstant(a->pool, 0))
                         : sizes->applies;
    arguments = addVersion(scheduled, v, program, arguments);
    useHints(&before);
  }
}

bool scheduleKernel(Analysis *a, const Machine *machine, MlirOperation kernel, ScheduledKernel *scheduled) {
  Arena *arena = a->pool->arena;
  MlirAttribute given = attributeOf(kernel, SCHEDULES_ATTRIBUTE);
  Selection *selection = &scheduled->selection;
  *scheduled = (ScheduledKernel){.reference = stringOf(attributeOf(kernel, "reference"))};
  for (int i = 0; i < elementCount(given); i++) PUSH(arena, selection->given, elementAt(given, i));
  if (!scheduled->reference && !sortIn(kernel).ptr) scheduleVersions(a, machine, kernel, scheduled);
  int parts = selection->parts.count;
  if (parts >= selection->given.count) return true;
  const char *reason =
      selection->refusal     ? selection->refusal
      : scheduled->reference ? arenaFormat(arena, "the kernel is scalar code: %s", scheduled->reference)
      : sortIn(kernel).ptr
          ? "the kernel is a sort, which the runtime does"
          : arenaFormat(arena, "the kernel has only %d part%s", parts, parts == 1 ? "" : "s");
  return errorAt(arena, locationOf(kernel), "the schedule <%s> cannot be used: %s",
                 scheduleString(arena, selection->given.items[parts]), reason);
}

#include "pipeline/prepare/proved.h"

#include "pipeline/linalg/intervals.h"
#include "pipeline/passes.h"

typedef struct {
  MlirOperation op;
  bool holds; ///< Its condition.
} Decided;

void dropProvedChecks(Arena *arena, MlirOperation function) {
  Analysis a = analysisOf(poolFor(arena, function), function);
  Table intervals = {.arena = arena};
  LIST(Decided) decided = {0};
  OpList steps = stepsOf(arena, function);
  EACH(step, steps) {
    const Structured *s = assertionsOf(arena, *step).count ? structuredOf(&a, *step) : NULL;
    OpList ops = s && !s->unsupported ? opsWithin(arena, *step) : (OpList){0};
    EACH(op, ops) {
      bool selects = opIs(*op, "arith.select");
      if (!selects && !opIs(*op, "cf.assert")) continue;
      Interval truth = intervalOf(&a, &intervals, operandAt(*op, 0));
      if (truth.high < 0 || (selects && truth.low == 0)) PUSH(arena, decided, (Decided){*op, truth.high < 0});
    }
  }
  EACH(known, decided) {
    if (resultCount(known->op))
      mlirValueReplaceAllUsesOfWith(resultAt(known->op, 0), operandAt(known->op, known->holds ? 1 : 2));
    mlirOperationDestroy(known->op);
  }
  if (decided.count) eraseDeadOps(arena, function);
}

// fuse-arrange: decides, before fusion, how the operands of contractions and reductions lie in memory, and
// which work depends on frozen weights alone. It only adds copies and views, and attributes that fusion
// follows.
#include "pipeline/arrange/arrange.h"

#include "pipeline/passes.h"

static bool arrangeFunction(Arena *arena, const Machine *machine, MlirOperation function) {
  Analysis a = analysisOf(poolFor(arena, function), function);
  OpList ops = stepsOf(arena, function);
  Function f = openFunction(a.pool, function);
  Arranger r = {
      &a, &f, machine, {.arena = arena}, {.arena = arena}, {.arena = arena}, {0}, internerIn(arena)};
  bool hasFrozen = noteFrozenArguments(&r);
  EACH(op, ops) {
    ContractionOp product;
    hasFrozen |= isWeightLiteral(*op);
    noteFrozen(&r, *op);
    noteLayout(&r, *op, false);
    f.b = builderBefore(arena, *op);
    if (!matchContraction(&r, *op, &product)) {
      if (sumChannelsFirst(&r, *op)) continue;
      alignLayouts(&r, *op);
      transposeShortSums(&r, *op);
    } else if (!useIntegers(&r, &product) && !convertWindows(&r, &product) && !useWinograd(&r, &product)) {
      arrangeContraction(&r, &product);
    }
  }
  ops = stepsOf(arena, function);
  EACH(op, ops)
    if (hasFrozen) storeFrozenOperands(&r, *op);
  if (!closeFunction(&f)) return false;
  eraseDeadOps(arena, function);
  return true;
}

bool isUnarranged(Arena *arena, MlirOperation function) {
  OpList ops = stepsOf(arena, function);
  EACH(op, ops)
    if (opIs(*op, "fuse.kernel") || attributeOf(*op, STORED_ATTRIBUTE).ptr) return false;
  return true;
}

static bool run(Pass *pass) {
  Machine machine;
  if (!readMachine(pass->arena, pass->module, &machine)) return false;
  OpList functions = compiledFunctions(pass->arena, pass->module);
  EACH(function, functions)
    if (isUnarranged(pass->arena, *function) && !arrangeFunction(pass->arena, &machine, *function))
      return false;
  return true;
}

const PassInfo ARRANGE_PASS = {
    .name = "fuse-arrange", .summary = "Choose layouts, pack weights, and set frozen work apart", .run = run};

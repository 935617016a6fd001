#include "pipeline/machine/families.h"

#include <string.h>

static const Family *familyOf(const Target *target) {
  static const struct {
    const char *start; ///< Of LLVM's names.
    const Family *family;
  } NAMES[] = {{"znver1", &ZEN},
               {"znver2", &ZEN},
               {"znver3", &ZEN},
               {"znver", &ZEN4},
               {"neoverse-v", &ARM_FOUR_PIPES},
               {"cortex-x", &ARM_FOUR_PIPES},
               {"grace", &ARM_FOUR_PIPES},
               {"apple-", &ARM_FOUR_PIPES},
               {"oryon", &ARM_FOUR_PIPES}};
  for (int i = 0; i < LENGTH(NAMES); i++)
    if (strncmp(target->cpu, NAMES[i].start, strlen(NAMES[i].start)) == 0) return NAMES[i].family;
  return isArm(target) ? &ARM_TWO_PIPES : &INTEL;
}

static void addDots(Arena *arena, Machine *machine, const DotInstruction *dot) {
  for (; dot && dot->intrinsic; dot++)
    if (dot->vectorBits == machine->target.vectorBits && hasFeature(&machine->target, dot->feature))
      PUSH(arena, machine->dots, dot);
}

bool readMachine(Arena *arena, MlirOperation module, Machine *machine) {
  Target target;
  if (!readTarget(arena, module, &target)) return false;
  const Family *family = familyOf(&target);
  *machine = (Machine){.target = target,
                       .lanes = target.vectorBits / 32,
                       .hasFma = isArm(&target) || hasFeature(&target, "fma"),
                       .multipliesByLane = isArm(&target),
                       .registerName = isArm(&target) ? "v" : "xmm",
                       .caches = family->caches,
                       .pipes = family->pipes,
                       .costs = family->costs,
                       .blocking = family->blocking};
  addDots(arena, machine, family->dots);
  addDots(arena, machine, INTEGER_DOTS);
  return true;
}

const DotInstruction *findDot(const Machine *machine, FuseDType left, FuseDType right, FuseDType sum) {
  EACH(dot, machine->dots)
    if ((*dot)->left == left && (*dot)->right == right && (*dot)->sum == sum && !(*dot)->isMatrix)
      return *dot;
  return NULL;
}

const DotInstruction *findMatrixDot(const Machine *machine, const DotInstruction *dot) {
  EACH(matrix, machine->dots)
    if ((*matrix)->isMatrix && (*matrix)->left == dot->left && (*matrix)->right == dot->right) return *matrix;
  return NULL;
}

const Machine *machineForDot(Arena *arena, const Machine *machine, const DotInstruction *dot) {
  if (!dot) return machine;
  Machine *own = COPY(arena, machine, 1);
  own->target.registers -= !dot->accumulates;
  own->pairsRows = findMatrixDot(machine, dot);
  return own;
}

#include "pipeline/machine/target.h"

#include "dialect/builder.h"
#include "dialect/support/features.h"
#include "pipeline/passes.h"

#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>
#include <stdlib.h>
#include <string.h>

#define TARGET_ATTRIBUTE "fuse.target"
#define LIBM_ATTRIBUTE "fuse.libm_only"

static const char *takeMessage(Arena *arena, char *message) {
  const char *copy = arenaFormat(arena, "%s", message);
  LLVMDisposeMessage(message);
  return copy;
}

static Target hostTarget(Arena *arena) {
  Target host = {.triple = takeMessage(arena, LLVMGetDefaultTargetTriple())};
  host.cpu = takeMessage(arena, LLVMGetHostCPUName());
  host.features = takeMessage(arena, LLVMGetHostCPUFeatures());
  return host;
}

bool hasFeature(const Target *target, const char *feature) {
  size_t length = strlen(feature);
  for (const char *at = strchr(target->features, '+'); at; at = strchr(at + 1, '+'))
    if (strncmp(at + 1, feature, length) == 0 && (at[1 + length] == ',' || !at[1 + length])) return true;
  return false;
}

bool isArm(const Target *target) { return strncmp(target->triple, "aarch64", strlen("aarch64")) == 0; }

// An Arm CPU's name would bring whole versions of the architecture, which no run can check.
const char *baseCpu(const Target *target) { return isArm(target) ? "generic" : target->cpu; }

/// Those that generated code gains from, among all that `cpu` has. Null stands for the host.
static const char *armFeatures(Arena *arena, const Target *cpu) {
  static const char *const USED[] = {"dotprod", "i8mm"};
  Text features = {.arena = arena};
  textFormat(&features, "+neon");
  for (int i = 0; i < LENGTH(USED); i++)
    if (cpu ? hasFeature(cpu, USED[i]) : hostHasFeature(USED[i], strlen(USED[i])))
      textFormat(&features, ",+%s", USED[i]);
  return textString(&features);
}

/// Turns off each feature that could not be checked before the code runs.
static const char *usableFeatures(Arena *arena, const char *features, bool isHost) {
  char *usable = arenaFormat(arena, "%s", features);
  for (char *sign = strchr(usable, '+'); sign; sign = strchr(sign + 1, '+'))
    if (!(isHost ? hostHasFeature : isKnownFeature)(sign + 1, strcspn(sign + 1, ","))) *sign = '-';
  return usable;
}

static bool findTarget(Arena *arena, const char *cpu, Target *target) {
  Text features = {.arena = arena};
  bool isHost = !cpu || !*cpu || strcmp(cpu, "native") == 0;
  if (isHost) {
    *target = hostTarget(arena);
    if (isArm(target)) target->features = armFeatures(arena, NULL);
  } else if (glueX86Features(cpu, textCollect, &features)) {
    features.length--;
    *target = (Target){.triple = "x86_64-pc-linux-gnu", .cpu = cpu, .features = textString(&features)};
  } else {
    *target =
        (Target){.triple = "aarch64-unknown-linux-gnu", .cpu = strcmp(cpu, "aarch64") ? cpu : "generic"};
    if (strcmp(cpu, "generic") == 0 || !glueArmFeatures(target->cpu, textCollect, &features)) return false;
    target->features = textString(&features);
    target->features = armFeatures(arena, target);
  }
  target->features = usableFeatures(arena, target->features, isHost);
  target->vectorBits = hasFeature(target, "avx512bw") ? 512 : hasFeature(target, "avx") ? 256 : 128;
  target->registers = target->vectorBits == 512 || hasFeature(target, "neon") ? 32 : 16;
  return true;
}

bool setTarget(Arena *arena, MlirOperation module, const char *cpu) {
  Target target;
  if (!cpu || !*cpu) cpu = getenv("FUSE_CPU");
  if (!findTarget(arena, cpu, &target))
    return errorAt(
        arena, locationOf(module),
        "unknown CPU '%s'; use native, aarch64, or an LLVM name such as haswell, x86-64 or neoverse-n1", cpu);
  Builder b = builderAtEnd(arena, blockOf(module, 0), locationOf(module));
  Fields fields =
      FIELDS({"triple", stringAttribute(&b, target.triple)}, {"cpu", stringAttribute(&b, target.cpu)},
             {"features", stringAttribute(&b, target.features)},
             {"vector_bits", integerAttribute(&b, target.vectorBits)},
             {"registers", integerAttribute(&b, target.registers)});
  setAttribute(module, TARGET_ATTRIBUTE, dictionaryAttribute(&b, fields));
  return true;
}

bool takeTargetName(Arena *arena, MlirOperation module, const char **cpu) {
  const char *recorded = stringOf(fieldOf(attributeOf(module, TARGET_ATTRIBUTE), "cpu"));
  if (!**cpu && recorded) *cpu = strcmp(recorded, "generic") == 0 ? "aarch64" : recorded;
  bool isKnown = setTarget(arena, module, *cpu);
  setAttribute(module, TARGET_ATTRIBUTE, (MlirAttribute){0});
  return isKnown;
}

void copyTarget(MlirOperation from, MlirOperation to) {
  setAttribute(to, TARGET_ATTRIBUTE, attributeOf(from, TARGET_ATTRIBUTE));
}

void forgoRuntime(MlirOperation module) {
  setAttribute(module, LIBM_ATTRIBUTE, mlirUnitAttrGet(mlirOperationGetContext(module)));
}

bool readTarget(Arena *arena, MlirOperation module, Target *target) {
  if (!attributeOf(module, TARGET_ATTRIBUTE).ptr && !setTarget(arena, module, NULL)) return false;
  MlirAttribute fields = attributeOf(module, TARGET_ATTRIBUTE);
  *target =
      (Target){stringOf(fieldOf(fields, "triple")),          stringOf(fieldOf(fields, "cpu")),
               stringOf(fieldOf(fields, "features")),        (int)integerOf(fieldOf(fields, "vector_bits")),
               (int)integerOf(fieldOf(fields, "registers")), !attributeOf(module, LIBM_ATTRIBUTE).ptr};
  bool isWidth = target->vectorBits == 128 || target->vectorBits == 256 || target->vectorBits == 512;
  return (target->triple && target->cpu && target->features && isWidth && target->registers >= 16) ||
         errorAt(arena, locationOf(module), "'" TARGET_ATTRIBUTE "' is malformed; fuse-set-target writes it");
}

static bool run(Pass *pass) { return setTarget(pass->arena, pass->module, passOption(pass, "cpu")); }

const PassInfo SET_TARGET_PASS = {
    .name = "fuse-set-target",
    .summary = "Record the CPU that code is made for",
    .options = {CPU_OPTION},
    .run = run,
};

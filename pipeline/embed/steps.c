// The launches, branches and loops of a planned function, as upstream's ops.
#include "jit/runtime/abi.h"
#include "pipeline/embed/entry.h"
#include "pipeline/emit/pointers.h"
#include "pipeline/generate/literals.h"
#include "pipeline/linalg/buffers.h"

static MlirValue sizeOfField(Entry *e, MlirAttribute size) { return sizeIn(e, readSize(e->pool, size)); }

/// Or the value itself, of a size.
static MlirValue addressOf(Entry *e, Builder *b, MlirValue buffer) {
  MlirOperation definer = definerOf(buffer);
  Expr value = valueType(e->pool, typeOf(buffer)).value;
  if (value) return sizeIn(e, value);
  if (opIs(definer, "fuse.alloc"))
    return elementPointer(b, attributeOf(definer, CACHED_ATTRIBUTE).ptr ? e->kept : e->arena,
                          integerType(b, 8), sizeOfField(e, attributeOf(definer, "offset")));
  if (!tableGet(&e->addresses, buffer.ptr)) {
    MlirAttribute name = stringAttribute(b, arenaFormat(b->arena, "literal.%zu", e->addresses.count));
    defineLiteral(e->pool, e->module, definer, name);
    tableSet(&e->addresses, buffer.ptr, addressOfSymbol(&e->b, name).ptr);
  }
  return (MlirValue){tableGet(&e->addresses, buffer.ptr)};
}

static void buildLaunch(Entry *e, Builder *b, MlirOperation launch) {
  MlirAttribute phases = attributeOf(launch, "phases"), checks = attributeOf(launch, "checks");
  setWord(e, b, 0, e->frame);
  for (int i = 0; i < operandCount(launch); i++) setWord(e, b, 1 + i, addressOf(e, b, operandAt(launch, i)));
  MlirAttribute link = e->host->hasRuntime ? attributeOf(launch, LINK_ATTRIBUTE) : (MlirAttribute){0};
  for (int i = 0; link.ptr && i < LINK_WORDS; i++)
    setWord(e, b, 1 + operandCount(launch) + i, word(b, mlirDenseI64ArrayGetElement(link, i)));
  MlirValue failed = {0};
  for (int i = 0; i < elementCount(phases); i++) {
    MlirAttribute phase = elementAt(phases, i);
    Values arguments =
        VALUES(e->frame, addressOfSymbol(b, fieldOf(phase, "function")), e->words,
               sizeOfField(e, fieldOf(phase, "tasks")), sizeOfField(e, fieldOf(phase, "work")),
               sizeOfField(e, fieldOf(phase, "scratch")), word(b, integerOf(fieldOf(phase, "slices"))),
               word(b, link.ptr ? operandCount(launch) : attributeOf(launch, "reference").ptr != NULL));
    failed = callHelper(b,
                        link.ptr              ? "link"
                        : e->host->hasRuntime ? "phase"
                                              : "phase_alone",
                        integerType(b, 64), arguments);
  }
  for (int i = 0; failed.ptr && i < elementCount(checks); i++)
    assertAt(b, compareIntegers(b, INT_NE, failed, word(b, i)),
             mlirLocationFromAttribute(fieldOf(elementAt(checks, i), "origin")),
             stringOf(fieldOf(elementAt(checks, i), "message")));
}

static void buildLaunchOnce(Entry *e, Builder *b, MlirOperation launch) {
  Builder skip = builderInNewBlock(b, 0, NULL), first = builderInNewBlock(b, 0, NULL);
  buildLaunch(e, &first, launch);
  buildOp(&skip, "scf.yield", (OpParts){0});
  buildOp(&first, "scf.yield", (OpParts){0});
  buildOp(b, "scf.if",
          (OpParts){.operands = VALUES(e->isPrepared), .regions = BLOCKS(skip.block, first.block)});
}

static MlirValue test(Entry *e, Builder *b, MlirValue buffer) {
  return buildValue(b, "arith.trunci", integerType(b, 1),
                    VALUES(loadFrom(b, addressOf(e, b, buffer), integerType(b, 8))));
}

static bool buildControlFlow(Entry *e, Builder *b, MlirOperation op) {
  bool isLoop = opIs(op, "fuse.while");
  Builder first = builderInNewBlock(b, 0, NULL), second = builderInNewBlock(b, 0, NULL);
  bool succeeded = buildSteps(e, &first, blockOf(op, 0)) && buildSteps(e, &second, blockOf(op, 1));
  MlirValue condition =
      isLoop ? test(e, &first, operandAt(terminatorOf(op, 0), 0)) : test(e, b, operandAt(op, 0));
  buildOp(&first, isLoop ? "scf.condition" : "scf.yield", (OpParts){.operands = {isLoop, &condition}});
  buildOp(&second, "scf.yield", (OpParts){0});
  buildOp(b, isLoop ? "scf.while" : "scf.if",
          (OpParts){.operands = {!isLoop, &condition}, .regions = BLOCKS(first.block, second.block)});
  return succeeded;
}

bool buildSteps(Entry *e, Builder *b, MlirBlock block) {
  EACH_OP(op, block) {
    b->origin = locationOf(op);
    if (opIs(op, "fuse.call_out"))
      return errorAt(b->arena, b->origin,
                     "a call-out needs the callback of fuseRun; use the C API, or fuse-executable-pipeline");
    if (opIs(op, "fuse.launch"))
      (attributeOf(op, ONCE_ATTRIBUTE).ptr && e->isPrepared.ptr ? buildLaunchOnce : buildLaunch)(e, b, op);
    else if (regionCount(op) && !buildControlFlow(e, b, op)) return false;
  }
  return true;
}

#include "pipeline/generate/verification.h"

#include "pipeline/linalg/ordered.h"
#include "pipeline/passes.h"
#include "pipeline/prepare/divisions.h"
#include "pipeline/prepare/formulas.h"

#include <string.h>

#define VERIFY "generate-runtime-verification{verbose-level=0}"

bool needsVerification(Analysis *a, MlirOperation kernel) {
  EACH_OP(op, blockOf(kernel, 0)) {
    const Structured *s = structuredOf(a, op);
    bool isScalar = opInDialect(op, "arith") || opInDialect(op, "math") || opIs(op, "affine.apply") ||
                    opIs(op, "tensor.dim") || opIs(op, "tensor.extract");
    bool isChecked = s ? !s->unsupported
                     : isScalar
                         ? opIs(op, "arith.constant") || !mlirTypeIsAShaped(typeOf(resultAt(op, 0)))
                         : opInDialect(op, "fuse") || opIs(op, "tensor.empty") || opIs(op, "cf.assert");
    if (!isChecked) return true;
  }
  return false;
}

/// Upstream's bufferization takes an op that does not read its destination to write all of it.
static void copyDestinations(Arena *arena, MlirOperation module) {
  OpList ops = opsWithin(arena, module);
  EACH(op, ops) {
    if (!opIs(*op, "linalg.generic")) continue;
    for (int i = operandCount(*op) - resultCount(*op); i < operandCount(*op); i++) {
      MlirValue destination = operandAt(*op, i);
      if (isUsed(argumentAt(blockOf(*op, 0), i)) || opIs(definerOf(destination), "tensor.empty")) continue;
      Builder b = builderBefore(arena, *op);
      mlirOperationSetOperand(*op, i,
                              buildValueWith(&b, "bufferization.alloc_tensor", typeOf(destination),
                                             VALUES(destination),
                                             FIELDS(segmentsField(&b, 3, (int32_t[]){0, 1, 0}))));
    }
  }
}

/// Upstream's messages have the cause on a line that starts with `^`.
static void rewordAssertions(Arena *arena, MlirOperation module) {
  OpList ops = opsWithin(arena, module);
  EACH(op, ops) {
    const char *cause = opIs(*op, "cf.assert") ? strstr(stringOf(attributeOf(*op, "msg")), "\n^ ") : NULL;
    if (!cause) continue;
    cause += strlen("\n^ ");
    bool isIndex = strncmp(cause, "out-of-bounds access", strlen("out-of-bounds access")) == 0;
    Builder b = builderBefore(arena, *op);
    buildAssert(&b, operandAt(*op, 0), isIndex ? FUSE_ERROR_INDEX : FUSE_ERROR_ARGUMENT,
                isIndex ? "an index is out of range"
                        : arenaFormat(arena, "%.*s", (int)strcspn(cause, "\n"), cause));
    mlirOperationDestroy(*op);
  }
}

bool lowerWithVerification(Arena *arena, MlirOperation module, const char *toBuffers) {
  if (!runPipeline(arena, module, "func.func(linalg-generalize-named-ops,convert-elementwise-to-linalg)"))
    return false;
  copyDestinations(arena, module);
  checkDivisors(arena, module);
  expandScalarOps(arena, module);
  // A structured op is checked only at the corners of its loops, so its loads and stores are too.
  if (!runPipeline(
          arena, module,
          arenaFormat(arena, "%s," VERIFY ",convert-linalg-to-loops,lower-affine," VERIFY, toBuffers)))
    return false;
  rewordAssertions(arena, module);
  return true;
}

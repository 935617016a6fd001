// Kernels take the buffers that they are given to be separate memory. Where they turn out not to be, the
// group's ops run one after another, as upstream's loops.
#include "pipeline/embed/entry.h"
#include "pipeline/linalg/function.h"
#include "pipeline/passes.h"

static bool isAllocated(MlirValue buffer) {
  return opIs(definerOf(buffer), "memref.alloc") || opIs(definerOf(buffer), "memref.alloca");
}

static bool isOlder(MlirValue buffer) {
  MlirOperation definer = definerOf(buffer);
  if (definer.ptr) return opIs(definer, "memref.get_global");
  MlirOperation function = scopeOf(buffer);
  return opIs(function, "func.func") && mlirBlockArgumentGetOwner(buffer).ptr == blockOf(function, 0).ptr;
}

static bool areSeparate(MlirValue x, MlirValue y) {
  x = rootBuffer(x), y = rootBuffer(y);
  return x.ptr != y.ptr && (isAllocated(x) ? isAllocated(y) || isOlder(y) : isOlder(x) && isAllocated(y));
}

Pairs pairsThatMayOverlap(Arena *arena, ValueList inputs, MlirOperation planned) {
  Pairs pairs = {0};
  for (int write = 0; write < writeCount(planned); write++) {
    int i = writtenArgument(planned, write);
    for (int j = 0; j < inputs.count; j++) {
      if (i == j || !isMemref(inputs.items[j]) || areSeparate(inputs.items[i], inputs.items[j])) continue;
      PUSH(arena, pairs, i);
      PUSH(arena, pairs, j);
    }
  }
  return pairs;
}

typedef struct {
  MlirValue low, high;
} Extent;

static Extent extentOf(Builder *b, MlirValue memref) {
  View view = viewOf(b, memref);
  Extent extent = {view.address, buildBinary(b, "arith.addi", view.address, word(b, view.bytes))};
  for (int i = 0; i < view.rank; i++) {
    MlirValue reach = buildBinary(b, "arith.muli", buildBinary(b, "arith.subi", view.sizes[i], word(b, 1)),
                                  buildBinary(b, "arith.muli", view.strides[i], word(b, view.bytes)));
    extent.low = buildBinary(b, "arith.addi", extent.low, buildBinary(b, "arith.minsi", reach, word(b, 0)));
    extent.high = buildBinary(b, "arith.addi", extent.high, buildBinary(b, "arith.maxsi", reach, word(b, 0)));
  }
  return extent;
}

static MlirValue anyOverlap(Builder *b, Pairs pairs) {
  Extent *extents = NEW(b->arena, Extent, argumentCount(b->block));
  EACH(position, pairs)
    if (!extents[*position].low.ptr) extents[*position] = extentOf(b, argumentAt(b->block, *position));
  MlirValue any = buildInteger(b, integerType(b, 1), 0);
  for (int i = 0; i < pairs.count; i += 2) {
    Extent x = extents[pairs.items[i]], y = extents[pairs.items[i + 1]];
    any = buildBinary(b, "arith.ori", any,
                      buildBinary(b, "arith.andi", compareIntegers(b, INT_ULT, x.low, y.high),
                                  compareIntegers(b, INT_ULT, y.low, x.high)));
  }
  return any;
}

/// The host's own buffers, which the group has taken over.
static void freeTemporaries(Builder *b) {
  MlirAttribute unit = mlirUnitAttrGet(b->context);
  OpList ops = opsOf(b->arena, b->block);
  EACH(op, ops) {
    if (!opIs(*op, "memref.alloc")) continue;
    setAttribute(*op, MANUAL_ATTRIBUTE, unit);
    buildOp(b, "memref.dealloc",
            (OpParts){.operands = VALUES(resultAt(*op, 0)), .attributes = FIELDS({MANUAL_ATTRIBUTE, unit})});
  }
}

static ValueList moveLoops(Builder *b, MlirOperation original, ValueList arguments) {
  MlirBlock body = blockOf(original, 0);
  for (int i = 0; i < arguments.count; i++) {
    MlirValue old = argumentAt(body, i);
    // The cast that hides the likely strides goes with them.
    if (!mlirTypeEqual(typeOf(old), typeOf(arguments.items[i])) && isUsed(old)) {
      MlirOperation cast = mlirOpOperandGetOwner(mlirValueGetFirstUse(old));
      mlirValueReplaceAllUsesOfWith(resultAt(cast, 0), arguments.items[i]);
      mlirOperationDestroy(cast);
    }
    mlirValueReplaceAllUsesOfWith(old, arguments.items[i]);
  }
  EACH_OP(op, body) {
    if (opIs(op, "func.return")) break;
    mlirOperationRemoveFromParent(op);
    mlirBlockAppendOwnedOperation(b->block, op);
  }
  freeTemporaries(b);
  return operandsOf(b->arena, mlirBlockGetTerminator(body));
}

MlirOperation guardEntry(Host *host, MlirOperation entry, MlirOperation original, Pairs pairs) {
  Arena *arena = host->arena;
  Builder outer = builderBefore(arena, entry);
  TypeList inputs = typesOf(arena, argumentsOf(arena, blockOf(entry, 0))),
           outputs = typesOf(arena, operandsOf(arena, terminatorOf(entry, 0)));
  Builder b = builderInNewBlock(&outer, inputs.count, inputs.items);
  Builder loops = builderInNewBlock(&b, 0, NULL), kernels = builderInNewBlock(&b, 0, NULL);
  ValueList arguments = argumentsOf(arena, b.block), results = moveLoops(&loops, original, arguments);
  buildOp(&loops, "scf.yield", (OpParts){.operands = ALL(results)});
  results = resultsOf(arena, buildCall(&kernels, stringOf(attributeOf(entry, "sym_name")),
                                       (Values)ALL(arguments), (Types)ALL(outputs)));
  buildOp(&kernels, "scf.yield", (OpParts){.operands = ALL(results)});
  MlirOperation choice = buildOp(
      &b, "scf.if",
      (OpParts){VALUES(anyOverlap(&b, pairs)), ALL(outputs), {0}, BLOCKS(loops.block, kernels.block)});
  return buildFunction(&b, resultsOf(arena, choice));
}

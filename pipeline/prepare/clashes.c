// An op on buffers that may read what it has written itself has no equal on tensors. Its result depends on
// the order of its iterations.
#include "pipeline/linalg/analysis.h"
#include "pipeline/prepare/normalize.h"

static bool isSameView(MlirValue x, MlirValue y) {
  MlirOperation p = definerOf(x), q = definerOf(y);
  if (x.ptr == y.ptr) return true;
  if (!opIs(p, "memref.subview") || !opIs(q, "memref.subview") || !mlirTypeEqual(typeOf(x), typeOf(y)) ||
      operandCount(p) != operandCount(q))
    return false;
  static const char *const LISTS[] = {"static_offsets", "static_sizes", "static_strides"};
  bool same = isSameView(operandAt(p, 0), operandAt(q, 0));
  for (int i = 0; i < LENGTH(LISTS); i++)
    same &= attributeOf(p, LISTS[i]).ptr == attributeOf(q, LISTS[i]).ptr;
  for (int i = 1; i < operandCount(p); i++) same &= operandAt(p, i).ptr == operandAt(q, i).ptr;
  return same;
}

static int64_t listed(MlirOperation view, const char *list, int dim) {
  return mlirDenseI64ArrayGetElement(attributeOf(view, list), dim);
}

/// What is known only at run time is negative in these lists.
static bool endsBefore(MlirOperation p, MlirOperation q, int dim) {
  int64_t offset = listed(p, "static_offsets", dim), size = listed(p, "static_sizes", dim),
          stride = listed(p, "static_strides", dim);
  return offset >= 0 && size >= 0 && stride > 0 && listed(q, "static_strides", dim) > 0 &&
         offset + (size - 1) * stride < listed(q, "static_offsets", dim);
}

static bool areApart(MlirValue x, MlirValue y) {
  if (rootBuffer(x).ptr != rootBuffer(y).ptr) return true;
  for (MlirOperation p = definerOf(x); isMemrefView(p); p = definerOf(operandAt(p, 0))) {
    for (MlirOperation q = definerOf(y); isMemrefView(q); q = definerOf(operandAt(q, 0))) {
      bool areSiblings = opIs(p, "memref.subview") && opIs(q, "memref.subview") &&
                         operandAt(p, 0).ptr == operandAt(q, 0).ptr;
      for (int dim = 0; areSiblings && dim < mlirShapedTypeGetRank(typeOf(operandAt(p, 0))); dim++)
        if (endsBefore(p, q, dim) || endsBefore(q, p, dim)) return true;
    }
  }
  return false;
}

static bool readsInStep(MlirOperation op, int read, int written) {
  if (opIs(op, "memref.copy")) return true;
  if (!regionCount(op)) return false;
  MlirAffineMap map = indexingMapOf(op, written);
  return mlirAffineMapIsPermutation(map) && mlirAffineMapEqual(map, indexingMapOf(op, read));
}

Clash clashOf(Arena *arena, MlirOperation op) {
  if (!opIs(op, "memref.copy") &&
      (!opInDialect(op, "linalg") || !operandCount(op) || opIs(op, "linalg.yield")))
    return CLASH_NONE;
  Clash worst = CLASH_NONE;
  ValueList used = operandsOf(arena, op);
  OpList body = opsWithin(arena, op);
  for (int i = 1; i < body.count; i++)
    if (opIs(body.items[i], "memref.load")) PUSH(arena, used, operandAt(body.items[i], 0));
  int inputs = opIs(op, "memref.copy") ? 1 : linalgInputCount(op);
  for (int written = inputs; written < operandCount(op); written++) {
    MlirValue target = operandAt(op, written);
    for (int i = 0; mlirTypeIsAMemRef(typeOf(target)) && i < used.count; i++) {
      if (i == written || areApart(used.items[i], target)) continue;
      if (!isSameView(used.items[i], target)) worst = CLASH_POSSIBLE;
      else if (i >= inputs || !readsInStep(op, i, written)) return CLASH_CERTAIN;
    }
  }
  return worst;
}

// Undoes tiling. A loop whose body takes slices, applies linalg ops and puts the results back is replaced by
// one iteration whose tile is the whole, which then gets our own tiles and threads.
//
// Trip `t` covers `length` positions from `t * step` on. A dimension of a tensor in the body has a shift: how
// many positions it moves for each of those. An op may have one loop that moves, and all its operands must
// move with that.
#include "pipeline/linalg/analysis.h"
#include "pipeline/linalg/index.h"
#include "pipeline/passes.h"
#include "pipeline/prepare/normalize.h"
#include "pipeline/prepare/scalars.h"
#include "pipeline/prepare/slice_lists.h"

#include <mlir-c/AffineExpr.h>
#include <mlir-c/Dialect/Linalg.h>

/// Dimensions and loops that must have one shift.
typedef struct Axis {
  struct Axis *parent;
  int64_t shift;
  bool isKnown;
} Axis;

typedef struct {
  ExprPool *pool;
  MlirOperation loop;
  Expr trip, length, total;
  int64_t step;
  Table axes;     ///< From a tensor to those of its dimensions, and from an op to those of its loops.
  Interner atoms; ///< From a dimension of a tensor to its size.
  Table dims;     ///< From such an atom's source to its Dimension.
  bool hasFailed;
} Tiling;

typedef struct {
  MlirValue tensor;
  intptr_t dim;
} Dimension;

typedef struct {
  Shape offsets, sizes;
} Window;

static bool isSlice(MlirOperation op) {
  return opIs(op, "tensor.extract_slice") || opIs(op, "tensor.insert_slice");
}
static bool isLinalg(MlirOperation op) {
  return op.ptr && opInDialect(op, "linalg") && resultCount(op) && mlirLinalgGetIndexingMapsAttribute(op).ptr;
}
static int rankOf(MlirValue value) { return isTensor(value) ? (int)mlirShapedTypeGetRank(typeOf(value)) : 0; }
static bool isInside(const Tiling *z, MlirValue value) { return isWithin(scopeOf(value), z->loop); }

static Axis *axisOf(Tiling *z, const void *owner, int number) {
  Axis *axes = tableGet(&z->axes, owner);
  if (!axes) tableSet(&z->axes, owner, axes = NEW(z->pool->arena, Axis, MAX_NEST_LOOPS));
  Axis *axis = &axes[number];
  while (axis->parent) axis = axis->parent;
  return axis;
}

static void setShift(Tiling *z, Axis *axis, int64_t shift) {
  z->hasFailed |= axis->isKnown && axis->shift != shift;
  *axis = (Axis){NULL, shift, true};
}

static void unite(Tiling *z, Axis *a, Axis *b) {
  if (a == b) return;
  if (a->isKnown) setShift(z, b, a->shift);
  a->parent = b;
}

static void holdStill(Tiling *z, MlirValue tensor) {
  for (int dim = 0; dim < rankOf(tensor); dim++) setShift(z, axisOf(z, tensor.ptr, dim), 0);
}

// Indices in terms of the trip.

static Expr formOf(Tiling *z, MlirValue value, int depth);

static Window windowOf(Tiling *z, MlirOperation slice, int depth) {
  Window window;
  int next = 1 + opIs(slice, "tensor.insert_slice");
  for (int list = 0; list < 2; list++) {
    MlirAttribute constants = attributeOf(slice, list ? "static_sizes" : "static_offsets");
    Shape *shape = list ? &window.sizes : &window.offsets;
    shape->rank = (int)mlirDenseArrayGetNumElements(constants);
    for (int i = 0; i < shape->rank; i++) {
      int64_t constant = mlirDenseI64ArrayGetElement(constants, i);
      shape->sizes[i] = mlirShapedTypeIsDynamicSize(constant) ? formOf(z, operandAt(slice, next++), depth)
                                                              : exprConstant(z->pool, constant);
    }
  }
  return window;
}

enum { MAX_DEPTH = 12 };

static Expr sizeAlong(Tiling *z, MlirValue tensor, int dim, int depth) {
  MlirType type = typeOf(tensor);
  if (mlirShapedTypeIsStaticDim(type, dim)) return exprConstant(z->pool, mlirShapedTypeGetDimSize(type, dim));
  for (MlirOperation op; (op = definerOf(tensor)).ptr || scopeOf(tensor).ptr == z->loop.ptr;) {
    if (opIs(op, "tensor.empty"))
      return formOf(z, operandAt(op, dynamicDimsBefore(typeOf(tensor), dim)), depth + 1);
    if (opIs(op, "tensor.extract_slice") && rankOf(tensor) == rankOf(operandAt(op, 0)))
      return windowOf(z, op, depth + 1).sizes.sizes[dim];
    if (!op.ptr) tensor = operandAt(z->loop, 2 + (int)mlirBlockArgumentGetArgNumber(tensor));
    else if (opIs(op, "tensor.insert_slice")) tensor = operandAt(op, 1);
    else if (isLinalg(op))
      tensor = operandAt(op, linalgInputCount(op) + (int)mlirOpResultGetResultNumber(tensor));
    else break;
  }
  Dimension key = {tensor, dim};
  void **slot = internerSlot(&z->atoms, &key, sizeof key);
  if (!*slot) *slot = COPY(z->pool->arena, &key, 1);
  tableSet(&z->dims, *slot, *slot);
  return exprOpaque(z->pool, *slot, 0);
}

static bool isIndexArithmetic(MlirOperation op) {
  static const char *const NAMES[] = {"affine.apply", "affine.min",  "arith.addi",   "arith.subi",
                                      "arith.muli",   "arith.minsi", "linalg.index", "tensor.dim"};
  for (int i = 0; i < LENGTH(NAMES); i++)
    if (opIs(op, NAMES[i])) return mlirTypeIsAIndex(typeOf(resultAt(op, 0)));
  return false;
}

static Expr formOfOp(Tiling *z, MlirOperation op, int depth) {
  if (opIs(op, "tensor.dim")) {
    MlirAttribute dim = constantOf(operandAt(op, 1));
    bool isKnown = dim.ptr && mlirTypeIsARankedTensor(typeOf(operandAt(op, 0))) &&
                   rankOf(operandAt(op, 0)) <= MAX_RANK && integerOf(dim) >= 0 &&
                   integerOf(dim) < rankOf(operandAt(op, 0));
    return isKnown ? sizeAlong(z, operandAt(op, 0), (int)integerOf(dim), depth) : NULL;
  }
  if (opIs(op, "linalg.index")) { // The position in the whole, less that of the tile.
    MlirOperation holder = op;
    while (!isLinalg(holder) && holder.ptr != z->loop.ptr && holder.ptr)
      holder = mlirOperationGetParentOperation(holder);
    if (!isLinalg(holder)) return NULL;
    int64_t shift = axisOf(z, holder.ptr, (int)integerOf(attributeOf(op, "dim")))->shift;
    return exprSubtract(exprOpaque(z->pool, resultAt(op, 0).ptr, 0), exprScale(z->trip, shift * z->step));
  }
  Expr *x = NEW(z->pool->arena, Expr, operandCount(op) + 1), least = NULL;
  for (int i = 0; i < operandCount(op); i++) x[i] = formOf(z, operandAt(op, i), depth);
  if (!opInDialect(op, "affine"))
    return (opIs(op, "arith.addi")   ? exprAdd
            : opIs(op, "arith.subi") ? exprSubtract
            : opIs(op, "arith.muli") ? exprMultiply
                                     : exprMin)(x[0], x[1]);
  MlirAffineMap map = mlirAffineMapAttrGetValue(attributeOf(op, "map"));
  for (intptr_t i = 0; i < mlirAffineMapGetNumResults(map); i++) {
    Expr next = readAffineExpr(z->pool, mlirAffineMapGetResult(map, i), x, x + mlirAffineMapGetNumDims(map));
    least = least ? exprMin(least, next) : next;
  }
  return least;
}

static Expr formOf(Tiling *z, MlirValue value, int depth) {
  MlirOperation op = definerOf(value);
  if (constantOf(value).ptr) return exprConstant(z->pool, integerOf(constantOf(value)));
  if (!op.ptr && scopeOf(value).ptr == z->loop.ptr)
    return exprAdd(formOf(z, operandAt(z->loop, 0), depth + 1),
                   exprMultiply(formOf(z, operandAt(z->loop, 2), depth + 1), z->trip));
  Expr form = depth < MAX_DEPTH && isIndexArithmetic(op) ? formOfOp(z, op, depth + 1) : NULL;
  z->hasFailed |= !form && isIndexArithmetic(op) && isInside(z, value);
  return form ? form : exprOpaque(z->pool, value.ptr, 0);
}

static bool moves(Expr form) { return form->loops; }

/// Takes the tiles from a dimension that they cover exactly.
static bool readTiles(Tiling *z, Expr offset, Expr size) {
  Expr step = exprStride(offset, z->trip), bounds[3];
  if (!step || !exprIsConstant(step) || step->value < 1) return false;
  for (int i = 0; i < LENGTH(bounds); i++) bounds[i] = formOf(z, operandAt(z->loop, i), 0);
  Expr trips = exprCeilDivide(exprSubtract(bounds[1], bounds[0]), bounds[2]),
       total = exprMultiply(trips, step);
  if (size->kind == EXPR_MIN && (size->operands[0] == step || size->operands[1] == step))
    total = exprAdd(size->operands[size->operands[0] == step], exprMultiply(step, z->trip));
  else if (size != step) return false;
  if (moves(total) || exprCeilDivide(total, step) != trips) return false;
  z->step = step->value;
  z->length = size;
  z->total = total;
  return true;
}

/// The size of a dimension once its tile is the whole.
static Expr wholeSize(Tiling *z, Expr size, int64_t shift) {
  return exprAdd(size, exprScale(exprSubtract(z->total, z->length), shift));
}

// Shifts.

static void readSlice(Tiling *z, MlirOperation op) {
  bool inserts = opIs(op, "tensor.insert_slice");
  MlirValue part = inserts ? operandAt(op, 0) : resultAt(op, 0);
  Window window = windowOf(z, op, 0);
  holdStill(z, operandAt(op, inserts));
  if (inserts) holdStill(z, resultAt(op, 0));
  for (int dim = 0; dim < window.sizes.rank; dim++) {
    Expr offset = window.offsets.sizes[dim], stride = exprStride(offset, z->trip);
    z->hasFailed |= !stride || !exprIsConstant(stride) || stride->value < 0 || stride->value % z->step ||
                    rankOf(part) != window.sizes.rank ||
                    mlirDenseI64ArrayGetElement(attributeOf(op, "static_strides"), dim) != 1;
    if (!z->hasFailed) setShift(z, axisOf(z, part.ptr, dim), stride->value / z->step);
  }
}

static void readLinalg(Tiling *z, MlirOperation op) {
  z->hasFailed |= mlirAffineMapGetNumDims(indexingMapOf(op, 0)) > MAX_NEST_LOOPS ||
                  mlirAffineMapGetNumSymbols(indexingMapOf(op, 0));
  for (int i = 0; !z->hasFailed && i < operandCount(op); i++) {
    MlirValue operand = operandAt(op, i);
    if (!isInside(z, operand) || !definerOf(operand).ptr) holdStill(z, operand);
    for (int dim = 0; dim < rankOf(operand); dim++) {
      MlirAffineExpr position = mlirAffineMapGetResult(indexingMapOf(op, i), dim);
      if (mlirAffineExprIsADim(position))
        unite(z, axisOf(z, operand.ptr, dim), axisOf(z, op.ptr, (int)mlirAffineDimExprGetPosition(position)));
      if (i >= linalgInputCount(op))
        unite(z, axisOf(z, operand.ptr, dim), axisOf(z, resultAt(op, i - linalgInputCount(op)).ptr, dim));
    }
  }
}

/// Checks the op, and returns whether its moving loop is a reduced one.
static bool reducesOverTiles(Tiling *z, MlirOperation op) {
  Expr loops[MAX_NEST_LOOPS];
  int moving = 0, shifted = 0;
  for (int loop = 0; loop < mlirAffineMapGetNumDims(indexingMapOf(op, 0)); loop++) {
    int64_t shift = axisOf(z, op.ptr, loop)->shift;
    loops[loop] = exprAdd(exprOpaque(z->pool, &loops[loop], 0), exprScale(z->trip, shift));
    moving += shift != 0;
  }
  for (int i = 0; i < operandCount(op); i++) {
    bool isShifted = false;
    for (int dim = 0; dim < rankOf(operandAt(op, i)); dim++) {
      MlirAffineExpr position = mlirAffineMapGetResult(indexingMapOf(op, i), dim);
      Expr stride = exprStride(readAffineExpr(z->pool, position, loops, NULL), z->trip);
      int64_t shift = axisOf(z, operandAt(op, i).ptr, dim)->shift;
      z->hasFailed |= !stride || !exprIs(stride, shift) ||
                      (i >= linalgInputCount(op) && shift && !mlirAffineExprIsADim(position));
      isShifted |= shift != 0;
    }
    shifted += isShifted && i >= linalgInputCount(op);
  }
  z->hasFailed |= moving > 1 || (shifted && shifted < resultCount(op));
  return moving && !shifted;
}

/// Whether the moving loop of a reduction visits each position once.
static bool partitions(Tiling *z, MlirOperation op) {
  for (int i = 0; i < linalgInputCount(op); i++) {
    for (int dim = 0; dim < rankOf(operandAt(op, i)); dim++) {
      int64_t shift = axisOf(z, operandAt(op, i).ptr, dim)->shift;
      if (shift && mlirAffineExprIsADim(mlirAffineMapGetResult(indexingMapOf(op, i), dim)) &&
          (shift != 1 || sizeAlong(z, operandAt(op, i), dim, 0) != z->length))
        return false;
    }
  }
  return true;
}

/// How many ops use the value, other than for its sizes.
static int useCount(MlirValue value) {
  int count = 0;
  for (MlirOpOperand use = mlirValueGetFirstUse(value); use.ptr; use = mlirOpOperandGetNextUse(use))
    count += !opIs(mlirOpOperandGetOwner(use), "tensor.dim");
  return count;
}

static bool isSliceAt(Tiling *z, MlirOperation op, MlirValue source, const Window *window) {
  if (!opIs(op, "tensor.extract_slice") || operandAt(op, 0).ptr != source.ptr) return false;
  Window own = windowOf(z, op, 0);
  for (int dim = 0; dim < own.sizes.rank; dim++)
    if (own.offsets.sizes[dim] != window->offsets.sizes[dim] ||
        own.sizes.sizes[dim] != window->sizes.sizes[dim])
      return false;
  return true;
}

/// Each trip either reads and writes its own tile of what is carried, or adds its part of a reduction to it.
/// Returns 1 in the latter case.
static int checkCarried(Tiling *z, MlirValue carried, MlirValue yielded) {
  MlirOperation op = definerOf(yielded);
  bool inserts = opIs(op, "tensor.insert_slice") && operandAt(op, 1).ptr == carried.ptr;
  Window window = inserts ? windowOf(z, op, 0) : (Window){0};
  int tiled = 0;
  z->hasFailed |= useCount(yielded) != 1;
  for (int dim = 0; dim < window.sizes.rank; dim++) {
    int64_t shift = axisOf(z, operandAt(op, 0).ptr, dim)->shift;
    tiled += shift != 0;
    z->hasFailed |= shift && (shift != 1 || window.sizes.sizes[dim] != z->length || tiled > 1);
  }
  for (MlirOpOperand use = mlirValueGetFirstUse(carried); tiled && use.ptr;
       use = mlirOpOperandGetNextUse(use)) {
    MlirOperation user = mlirOpOperandGetOwner(use);
    z->hasFailed |= user.ptr != op.ptr && !opIs(user, "tensor.dim") && !isSliceAt(z, user, carried, &window);
  }
  if (tiled) return 0;
  MlirValue total = inserts ? operandAt(op, 0) : yielded;
  MlirOperation reduction = definerOf(total);
  if (!isLinalg(reduction) || !isInside(z, total) || !reducesOverTiles(z, reduction))
    return z->hasFailed = true;
  MlirValue start =
      operandAt(reduction, linalgInputCount(reduction) + (int)mlirOpResultGetResultNumber(total));
  z->hasFailed |= useCount(total) != 1 || useCount(start) != 1 || useCount(carried) != 1 + inserts ||
                  !partitions(z, reduction) ||
                  !(inserts ? isSliceAt(z, definerOf(start), carried, &window) : start.ptr == carried.ptr);
  return 1;
}

/// No other use may be made of the trip, or of a tile.
static void checkUses(Tiling *z, MlirOperation op) {
  bool isTopLevel = mlirOperationGetParentOperation(op).ptr == z->loop.ptr;
  bool shapes = isTopLevel && (isSlice(op) || opIs(op, "tensor.empty"));
  for (int i = 0; i < operandCount(op) && !shapes && !isIndexArithmetic(op); i++) {
    MlirValue operand = operandAt(op, i);
    if (mlirTypeIsAIndex(typeOf(operand))) z->hasFailed |= moves(formOf(z, operand, 0));
    if (!(isTopLevel && isLinalg(op))) holdStill(z, operand);
  }
}

static bool hasKnownOps(Tiling *z, OpList ops) {
  EACH(op, ops) {
    bool isScalar = (opInDialect(*op, "arith") || opInDialect(*op, "math") || opIs(*op, "tensor.extract")) &&
                    !isTensor(resultAt(*op, 0));
    if (!isScalar && !isIndexArithmetic(*op) && !isSlice(*op) && !isLinalg(*op) &&
        !opIs(*op, "tensor.empty") && !opIs(*op, "scf.yield"))
      return false;
    ValueList values = valuesUsedBy(z->pool->arena, *op);
    for (int i = 0; i < resultCount(*op); i++) PUSH(z->pool->arena, values, resultAt(*op, i));
    EACH(value, values)
      if (mlirTypeIsAShaped(typeOf(*value)) &&
          (!mlirTypeIsARankedTensor(typeOf(*value)) || rankOf(*value) > MAX_RANK))
        return false;
  }
  return true;
}

/// An empty tile that was hoisted takes the size of each op that fills it.
static void sinkEmptyTiles(Tiling *z, OpList ops) {
  EACH(op, ops) {
    for (int i = 0; isLinalg(*op) && i < operandCount(*op); i++) {
      MlirOperation empty = definerOf(operandAt(*op, i));
      if (!opIs(empty, "tensor.empty")) continue;
      mlirBlockInsertOwnedOperationBefore(blockOf(z->loop, 0), *op, empty = mlirOperationClone(empty));
      mlirOperationSetOperand(*op, i, resultAt(empty, 0));
    }
  }
}

static bool isTiled(Tiling *z) {
  Arena *arena = z->pool->arena;
  MlirBlock body = blockOf(z->loop, 0);
  OpList ops = opsOf(arena, body);
  Expr step = formOf(z, operandAt(z->loop, 2), 0);
  if (!exprIsConstant(step) || step->value < 1 || !hasKnownOps(z, ops)) return false;
  for (int i = 0; i < resultCount(z->loop); i++)
    if (!mlirTypeIsARankedTensor(typeOf(resultAt(z->loop, i)))) return false;
  for (int i = ops.count - 1; !z->step && i >= 0; i--) {
    Window window = isSlice(ops.items[i]) ? windowOf(z, ops.items[i], 0) : (Window){0};
    for (int dim = 0; !z->step && dim < window.sizes.rank; dim++)
      readTiles(z, window.offsets.sizes[dim], window.sizes.sizes[dim]);
  }
  if (!z->step) return false;
  sinkEmptyTiles(z, ops);
  EACH(op, ops) {
    if (isSlice(*op)) readSlice(z, *op);
    else if (isLinalg(*op)) readLinalg(z, *op);
  }
  if (z->hasFailed) return false;
  int totals = 0;
  for (int i = 0; i < resultCount(z->loop); i++)
    totals += checkCarried(z, argumentAt(body, i + 1), operandAt(mlirBlockGetTerminator(body), i));
  ops = opsWithin(arena, z->loop);
  for (int i = 1; i < ops.count; i++) checkUses(z, ops.items[i]);
  EACH_OP(op, body) {
    if (isLinalg(op) && reducesOverTiles(z, op)) totals -= resultCount(op);
    MlirValue part = opIs(op, "tensor.insert_slice") ? operandAt(op, 0) : (MlirValue){0};
    bool isYielded = part.ptr && mlirOpOperandGetOwner(mlirValueGetFirstUse(resultAt(op, 0))).ptr ==
                                     mlirBlockGetTerminator(body).ptr;
    if (part.ptr && !isYielded) holdStill(z, part);
    for (int i = 0; i < resultCount(op) && isUsed(resultAt(op, i)); i++)
      for (int dim = 0; dim < rankOf(resultAt(op, i)); dim++)
        z->hasFailed |= moves(
            wholeSize(z, sizeAlong(z, resultAt(op, i), dim, 0), axisOf(z, resultAt(op, i).ptr, dim)->shift));
  }
  return !z->hasFailed && !totals && !z->pool->overflowed;
}

// Rewriting.

typedef struct {
  Tiling *z;
  Builder b;
} Writer;

static MlirValue buildForm(Expr form, void *data) {
  Writer *w = data;
  if (form->kind != EXPR_OPAQUE) return buildExpr(&w->b, indexType(&w->b), form, buildForm, w);
  const Dimension *d = tableGet(&w->z->dims, form->source);
  return d ? buildValue(&w->b, "tensor.dim", indexType(&w->b),
                        VALUES(d->tensor, buildInteger(&w->b, indexType(&w->b), d->dim)))
           : (MlirValue){form->source};
}

static MixedList listOf(Writer *w, const Shape *forms) {
  MixedList list = {0};
  for (int i = 0; i < forms->rank; i++) {
    if (exprIsConstant(forms->sizes[i])) addConstant(w->b.arena, &list, forms->sizes[i]->value);
    else addValue(w->b.arena, &list, buildForm(forms->sizes[i], w));
  }
  return list;
}

/// What takes the place of an op that says how large a tile is.
static MlirValue buildWhole(Tiling *z, MlirOperation op) {
  Writer w = {z, builderBefore(z->pool->arena, op)};
  bool inserts = opIs(op, "tensor.insert_slice"), isAll = true;
  MlirValue part = inserts ? operandAt(op, 0) : resultAt(op, 0);
  Window window = isSlice(op) ? windowOf(z, op, 0) : (Window){.sizes = {.rank = rankOf(part)}};
  for (int dim = 0; dim < rankOf(part); dim++) {
    Expr size = isSlice(op) ? window.sizes.sizes[dim] : sizeAlong(z, part, dim, 0);
    window.sizes.sizes[dim] = wholeSize(z, size, axisOf(z, part.ptr, dim)->shift);
    if (!isSlice(op)) continue;
    window.offsets.sizes[dim] =
        exprSubstituteLoop(window.offsets.sizes[dim], z->trip, exprConstant(z->pool, 0));
    isAll &= exprIs(window.offsets.sizes[dim], 0) &&
             window.sizes.sizes[dim] == sizeAlong(z, operandAt(op, inserts), dim, 0);
  }
  MlirType type = builtinTensorType(elementOf(typeOf(part)), &window.sizes);
  if (isSlice(op) && isAll && mlirTypeEqual(type, typeOf(operandAt(op, inserts)))) return operandAt(op, 0);
  MixedList sizes = listOf(&w, &window.sizes);
  if (!isSlice(op)) return buildValue(&w.b, "tensor.empty", type, (Values)ALL(sizes.values));
  MlirValue slice =
      buildSlice(&w.b, inserts ? typeOf(resultAt(op, 0)) : type, inserts ? part : (MlirValue){0},
                 operandAt(op, inserts), listOf(&w, &window.offsets), sizes);
  setAttribute(definerOf(slice), IN_PLACE_ATTRIBUTE, attributeOf(op, IN_PLACE_ATTRIBUTE));
  return slice;
}

static void untile(Tiling *z) {
  Arena *arena = z->pool->arena;
  OpList ops = opsOf(arena, blockOf(z->loop, 0));
  MlirValue *wholes = NEW(arena, MlirValue, ops.count);
  for (int i = 0; i < ops.count; i++)
    if ((isSlice(ops.items[i]) || opIs(ops.items[i], "tensor.empty")) && isUsed(resultAt(ops.items[i], 0)))
      wholes[i] = buildWhole(z, ops.items[i]);
  // From last to first, since one slice may be replaced by another.
  for (int i = ops.count - 1; i >= 0; i--)
    if (wholes[i].ptr) mlirValueReplaceAllUsesOfWith(resultAt(ops.items[i], 0), wholes[i]);
  EACH(op, ops)
    for (int i = 0; isLinalg(*op) && i < resultCount(*op); i++)
      mlirValueSetType(resultAt(*op, i), typeOf(operandAt(*op, linalgInputCount(*op) + i)));
  eraseDeadOps(arena, z->loop);
  Builder b = builderBefore(arena, z->loop);
  ValueList arguments = operandsOf(arena, z->loop);
  arguments.items[2] = arguments.items[0];
  ValueList results =
      inlineBlock(&b, blockOf(z->loop, 0), (Values){arguments.count - 2, arguments.items + 2});
  for (int i = 0; i < results.count; i++)
    mlirValueReplaceAllUsesOfWith(resultAt(z->loop, i), results.items[i]);
  mlirOperationDestroy(z->loop);
}

void untileLoops(Arena *arena, MlirOperation function) {
  OpList ops = opsWithin(arena, function), loops = {0};
  EACH(op, ops)
    if (opIs(*op, "scf.for") && resultCount(*op) && mlirTypeIsAIndex(typeOf(operandAt(*op, 0))))
      PUSH(arena, loops, *op);
  for (int i = loops.count - 1; i >= 0; i--) {
    ExprPool *pool = exprPoolCreate(arena);
    Tiling z = {.pool = pool,
                .loop = loops.items[i],
                .trip = exprLoop(0, exprNamed(pool, "trips")),
                .axes = {.arena = arena},
                .atoms = internerIn(arena),
                .dims = {.arena = arena}};
    if (isTiled(&z)) untile(&z);
  }
}

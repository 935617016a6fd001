#include "pipeline/prepare/foreign.h"

#include "pipeline/passes.h"
#include "pipeline/prepare/bounds.h"
#include "pipeline/prepare/control_flow.h"
#include "pipeline/prepare/divisions.h"
#include "pipeline/prepare/formulas.h"
#include "pipeline/prepare/partial.h"
#include "pipeline/prepare/scalars.h"
#include "pipeline/prepare/signature.h"
#include "pipeline/prepare/tensor_ops.h"

/// Kernels make tensors, so a scalar result is computed into one of rank 0. That is returned if
/// `staysBoxed`, as the calling convention wants it.
static void boxScalarResults(Function *f, bool staysBoxed) {
  MlirOperation end = terminatorOf(f->op, 0);
  TypeList inputs = {0}, outputs = {0};
  f->b = builderBefore(f->b.arena, end);
  for (int i = 0; i < operandCount(end); i++) {
    MlirValue result = operandAt(end, i);
    DType dtype;
    if (dtypeOf(typeOf(result), &dtype)) {
      MlirValue box = buildFill(f, result, &(Shape){0}, builtinTensorType(typeOf(result), &(Shape){0}));
      result = staysBoxed ? box : buildValue(&f->b, "tensor.extract", typeOf(result), VALUES(box));
      mlirOperationSetOperand(end, i, result);
    }
    PUSH(f->b.arena, outputs, typeOf(result));
  }
  for (int i = 0; i < argumentCount(f->b.block); i++)
    PUSH(f->b.arena, inputs, typeOf(argumentAt(f->b.block, i)));
  MlirType type = mlirFunctionTypeGet(f->b.context, inputs.count, inputs.items, outputs.count, outputs.items);
  setAttribute(f->op, "function_type", mlirTypeAttrGet(type));
}

typedef struct {
  Function f;
  Analysis a;
  bool convertsControlFlow;
  bool lacksShape; ///< Of something that a converted loop or branch gives.
  OpList replaced; ///< The analysis knows ops by address, so they are erased at the end.
} Adoption;

static void rewriteOps(Adoption *z, OpList ops);

/// What a block takes or gives is a buffer, and an empty tensor is none.
static void fillEmptyOperands(Adoption *z, MlirOperation user) {
  z->f.b = builderBefore(z->f.b.arena, user);
  for (int i = 0; i < operandCount(user); i++) {
    MlirValue value = operandAt(user, i);
    const Shape *shape = opIs(definerOf(value), "tensor.empty") ? shapeOf(&z->a, value) : NULL;
    if (!shape) continue;
    MlirValue zero = buildZero(&z->f.b, elementOf(typeOf(value)));
    mlirOperationSetOperand(user, i, buildFill(&z->f, zero, shape, typeOf(value)));
  }
}

/// A loop's layouts are those of its start, and a branch's those of what its first block yields.
static void rewriteBlocks(Adoption *z, MlirOperation op) {
  Arena *arena = z->f.b.arena;
  bool isLoop = opIs(op, "scf.while");
  if (isLoop) z->lacksShape |= !setLayouts(&z->a, op, operandsOf(arena, op));
  fillEmptyOperands(z, op);
  for (int region = 0; region < 2; region++) {
    rewriteOps(z, opsOf(arena, blockOf(op, region)));
    fillEmptyOperands(z, terminatorOf(op, region));
  }
  if (!isLoop) z->lacksShape |= !setLayouts(&z->a, op, operandsOf(arena, terminatorOf(op, 0)));
}

static void rewriteOps(Adoption *z, OpList ops) {
  Function *f = &z->f;
  EACH(op, ops) {
    bool isCoarse = z->convertsControlFlow && isCoarseControlFlow(f->b.arena, *op);
    if (!isCoarse) foldSizeArithmetic(f, &z->a, *op);
    f->b = builderBefore(f->b.arena, *op);
    MlirValue replacement = rewriteTensorOp(f, &z->a, *op);
    if (replacement.ptr) mlirValueReplaceAllUsesOfWith(resultAt(*op, 0), replacement);
    if (replacement.ptr || isCoarse) PUSH(f->b.arena, z->replaced, *op);
    if (replacement.ptr || !isCoarse) continue;
    OpList added = convertControlFlow(f, *op);
    MlirOperation converted = added.items[--added.count];
    rewriteOps(z, added);
    rewriteBlocks(z, converted);
  }
}

/// Assertions that are known to hold, and the affine ops that sizes have replaced.
static void eraseSettledOps(Arena *arena, MlirOperation function) {
  OpList ops = opsWithin(arena, function);
  EACH(op, ops) {
    MlirAttribute condition = opIs(*op, "cf.assert") ? constantOf(operandAt(*op, 0)) : (MlirAttribute){0};
    bool isExtreme = opIs(*op, "affine.min") || opIs(*op, "affine.max");
    if ((condition.ptr && integerOf(condition)) || (isExtreme && !isUsed(resultAt(*op, 0))))
      mlirOperationDestroy(*op);
  }
  eraseDeadOps(arena, function);
}

/// `*lacksShape` says whether converting the control flow was a mistake.
static bool rewriteFunction(Arena *arena, MlirOperation function, bool convertsControlFlow,
                            bool *lacksShape) {
  Analysis a = analysisOf(poolFor(arena, function), function);
  OpList ops = opsOf(arena, blockOf(function, 0));
  Adoption z = {openFunction(a.pool, function), a, convertsControlFlow, false, {0}};
  rewriteOps(&z, ops);
  if (!closeFunction(&z.f)) return false;
  for (int i = z.replaced.count - 1; i >= 0; i--) mlirOperationDestroy(z.replaced.items[i]);
  expandScalarOps(arena, function);
  eraseSettledOps(arena, function);
  dropUnusedResults(arena, function);
  eraseDeadOps(arena, function);
  unifyArguments(arena, function);
  *lacksShape = convertsControlFlow && (z.lacksShape || !keepsShapes(arena, function));
  return true;
}

bool adoptFunction(Arena *arena, MlirOperation *function, bool boxesResults) {
  if (!nameArguments(arena, *function)) return false;
  bool hasControlFlow = false, lacksShape = false;
  EACH_OP(op, blockOf(*function, 0)) hasControlFlow |= isCoarseControlFlow(arena, op);
  expandIndexOps(arena, *function);
  checkDivisors(arena, *function);
  expandScalarOps(arena, *function);
  markExtracts(arena, *function);
  Function f = openFunction(poolFor(arena, *function), *function);
  boxScalarResults(&f, boxesResults);
  storeDeepScalars(&f);
  if (!closeFunction(&f)) return false;
  // Whether sizes stay known inside loops shows only by trying. If not, each loop is a reference kernel.
  MlirOperation spare = {0};
  if (hasControlFlow)
    mlirBlockInsertOwnedOperationBefore(mlirOperationGetBlock(*function), *function,
                                        spare = mlirOperationClone(*function));
  bool isRewritten = rewriteFunction(arena, *function, hasControlFlow, &lacksShape);
  if (spare.ptr) mlirOperationDestroy(lacksShape ? *function : spare);
  if (lacksShape) isRewritten = rewriteFunction(arena, *function = spare, false, &lacksShape);
  return isRewritten && checkOperands(arena, *function) && scatterPartialWrites(arena, *function) &&
         checkIndices(arena, *function) && completeSignature(arena, *function) &&
         placeAssertions(arena, *function);
}

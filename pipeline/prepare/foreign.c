#include "pipeline/prepare/foreign.h"

#include "dialect/origins.h"
#include "pipeline/passes.h"
#include "pipeline/prepare/bounds.h"
#include "pipeline/prepare/control_flow.h"
#include "pipeline/prepare/divisions.h"
#include "pipeline/prepare/formulas.h"
#include "pipeline/prepare/normalize.h"
#include "pipeline/prepare/partial.h"
#include "pipeline/prepare/reductions.h"
#include "pipeline/prepare/scalars.h"
#include "pipeline/prepare/signature.h"
#include "pipeline/prepare/tensor_ops.h"

static void setFunctionType(Arena *arena, MlirOperation function) {
  TypeList inputs = typesOf(arena, argumentsOf(arena, blockOf(function, 0)));
  TypeList outputs = typesOf(arena, operandsOf(arena, terminatorOf(function, 0)));
  MlirType type = mlirFunctionTypeGet(mlirOperationGetContext(function), inputs.count, inputs.items,
                                      outputs.count, outputs.items);
  setAttribute(function, "function_type", mlirTypeAttrGet(type));
  if (elementCount(attributeOf(function, "res_attrs")) != outputs.count)
    setAttribute(function, "res_attrs", (MlirAttribute){0});
}

/// Kernels make tensors, so a scalar result is computed into one of rank 0. That is returned if
/// `staysBoxed`, as the calling convention wants it.
static void boxScalarResults(Function *f, bool staysBoxed) {
  MlirOperation end = terminatorOf(f->op, 0);
  f->b = builderBefore(f->b.arena, end);
  for (int i = 0; i < operandCount(end); i++) {
    MlirValue result = operandAt(end, i);
    DType dtype;
    if (!dtypeOf(typeOf(result), &dtype)) continue;
    MlirValue box = buildFill(f, result, &(Shape){0}, builtinTensorType(typeOf(result), &(Shape){0}));
    mlirOperationSetOperand(
        end, i, staysBoxed ? box : buildValue(&f->b, "tensor.extract", typeOf(result), VALUES(box)));
  }
  setFunctionType(f->b.arena, f->op);
}

typedef struct {
  Function f;
  Analysis a;
  bool convertsControlFlow, hasConverted;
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
    z->hasConverted = true;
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
  Adoption z = {openFunction(a.pool, function), a, convertsControlFlow, false, false, {0}};
  rewriteOps(&z, ops);
  if (!closeFunction(&z.f)) return false;
  for (int i = z.replaced.count - 1; i >= 0; i--) mlirOperationDestroy(z.replaced.items[i]);
  expandScalarOps(arena, function);
  eraseSettledOps(arena, function);
  dropUnusedResults(arena, function);
  eraseDeadOps(arena, function);
  unifyArguments(arena, function);
  *lacksShape = z.hasConverted && (z.lacksShape || !keepsShapes(arena, function));
  return true;
}

/// Whether some op would be left to a reference kernel.
static bool hasScalarKernels(Arena *arena, MlirOperation function) {
  Analysis a = analysisOf(poolFor(arena, function), function);
  OpList steps = stepsOf(arena, function);
  EACH(op, steps) {
    const Structured *s = structuredOf(&a, *op);
    bool isPlain = opInDialect(*op, "fuse") || layoutsOf(*op).ptr || opIs(*op, "tensor.empty") ||
                   opIs(*op, "arith.constant");
    if (s ? s->unsupported != NULL
          : !isPlain && resultCount(*op) && mlirTypeIsAShaped(typeOf(resultAt(*op, 0))))
      return true;
  }
  return false;
}

typedef enum { ADOPTION_FAILED, ADOPTION_LACKS_SHAPES, ADOPTION_HAS_SCALAR_KERNELS, ADOPTION_WHOLE } Outcome;

static Outcome attempt(Arena *arena, MlirOperation function, bool boxesResults, bool convertsControlFlow) {
  untileLoops(arena, function);
  expandIndexOps(arena, function);
  checkDivisors(arena, function);
  expandScalarOps(arena, function);
  markExtracts(arena, function);
  Function f = openFunction(poolFor(arena, function), function);
  boxScalarResults(&f, boxesResults);
  storeDeepScalars(&f);
  bool lacksShape = false;
  if (!closeFunction(&f) || !rewriteFunction(arena, function, convertsControlFlow, &lacksShape))
    return ADOPTION_FAILED;
  if (lacksShape) return ADOPTION_LACKS_SHAPES;
  if (!checkOperands(arena, function) || !scatterPartialWrites(arena, function) ||
      !checkIndices(arena, function) || !simplifyReductions(arena, function))
    return ADOPTION_FAILED;
  return hasScalarKernels(arena, function) ? ADOPTION_HAS_SCALAR_KERNELS : ADOPTION_WHOLE;
}

static MlirOperation cloneBeside(MlirOperation function) {
  MlirOperation copy = mlirOperationClone(function);
  mlirBlockInsertOwnedOperationAfter(mlirOperationGetBlock(function), function, copy);
  return copy;
}

static void replaceFunction(MlirOperation *function, MlirOperation replacement) {
  mlirOperationDestroy(*function);
  *function = replacement;
}

/// Upstream's simplifications may round differently and lose locations, so they are a last resort.
static Outcome attemptCanonical(Arena *arena, MlirOperation function, bool boxesResults) {
  MlirOperation place = mlirOperationGetNextInBlock(function);
  MlirBlock home = mlirOperationGetBlock(function);
  MlirOperation module = mlirModuleGetOperation(mlirModuleCreateEmpty(locationOf(function)));
  mlirOperationRemoveFromParent(function);
  mlirBlockAppendOwnedOperation(blockOf(module, 0), function);
  bool isSimplified = runPipeline(
      arena, module,
      "func.func(shape-to-shape-lowering,remove-shape-constraints),convert-shape-to-std,canonicalize,cse");
  mlirOperationRemoveFromParent(function);
  mlirBlockInsertOwnedOperationBefore(home, place, function);
  mlirOperationDestroy(module);
  if (!isSimplified) return ADOPTION_FAILED;
  restoreOrigins(arena, function);
  unboxScalars(arena, function);
  return attempt(arena, function, boxesResults, true);
}

static bool normalize(Arena *arena, MlirOperation function, bool changesTypes) {
  inlineGlobals(arena, function);
  serializeLoops(arena, function);
  if (changesTypes && !replaceMemrefs(arena, function)) return false;
  unboxScalars(arena, function);
  if (changesTypes && !(splitComplex(arena, function) && storeAsIntegers(arena, function))) return false;
  setFunctionType(arena, function);
  return true;
}

// What works shows only by trying. A loop whose sizes do not stay known is a reference kernel.
bool adoptFunction(Arena *arena, MlirOperation *function, bool isForCalls) {
  MlirType original = functionTypeOf(*function);
  if (!nameArguments(arena, *function) || !normalize(arena, *function, isForCalls)) return false;
  MlirOperation spare = cloneBeside(*function);
  Outcome outcome = attempt(arena, *function, isForCalls, true);
  if (outcome != ADOPTION_FAILED && outcome != ADOPTION_WHOLE) {
    MlirOperation canonical = cloneBeside(spare);
    Outcome other = attemptCanonical(arena, canonical, isForCalls);
    if (other == ADOPTION_WHOLE) replaceFunction(function, canonical);
    else mlirOperationDestroy(canonical);
    if (other == ADOPTION_WHOLE || other == ADOPTION_FAILED) outcome = other;
  }
  if (outcome == ADOPTION_LACKS_SHAPES) {
    replaceFunction(function, spare);
    outcome = attempt(arena, *function, isForCalls, false);
  } else {
    mlirOperationDestroy(spare);
  }
  return outcome != ADOPTION_FAILED && completeSignature(arena, *function, original) &&
         placeAssertions(arena, *function);
}

// fuse-prepare-linalg: brings each public function on tensors into the form that fusion reads.
//
// Afterwards the function has a signature; reshapes, slices and the like are generics; sizes are computed
// from the arguments; an operand that is not read is a `tensor.empty`; and each result, and each operand
// of a call-out, is a tensor that can be stored in the layout that is asked of it.
#include "dialect/glue.h"
#include "pipeline/passes.h"
#include "pipeline/prepare/foreign.h"
#include "pipeline/prepare/proved.h"
#include "pipeline/prepare/tensor_ops.h"

static bool hasUnreadOperand(MlirOperation op, int i) {
  bool isRead = i < argumentCount(blockOf(op, 0)) && isUsed(argumentAt(blockOf(op, 0), i));
  return !isRead && isTensor(operandAt(op, i)) && !opIs(definerOf(operandAt(op, i)), "tensor.empty");
}

static bool dropUnreadOperands(Arena *arena, MlirOperation function) {
  Analysis a = analysisOf(poolFor(arena, function), function);
  OpList steps = stepsOf(arena, function);
  Function f = openFunction(a.pool, function);
  bool drops = false;
  EACH(op, steps) {
    for (int i = 0; opInDialect(*op, "linalg") && regionCount(*op) == 1 && i < operandCount(*op); i++) {
      const Structured *s = hasUnreadOperand(*op, i) ? structuredOf(&a, *op) : NULL;
      if (!s || s->unsupported) continue;
      f.b = builderBefore(arena, *op);
      mlirOperationSetOperand(*op, i,
                              emptyTensor(&f, typeOf(operandAt(*op, i)), shapeOf(&a, operandAt(*op, i))));
      drops = true;
    }
  }
  if (!closeFunction(&f)) return false;
  if (drops) eraseDeadOps(arena, function);
  return true;
}

/// `layouts` maps each tensor whose layout is settled to a type that has it.
static void claimOperand(Function *f, Analysis *a, Table *layouts, MlirOperation user, int position,
                         MlirType wanted) {
  MlirValue value = operandAt(user, position);
  if (!isTensor(value)) return;
  MlirType settled = {tableGet(layouts, value.ptr)};
  MlirOperation producer = definerOf(value);
  bool computed = !opIs(producer, "tensor.empty") && !opIs(producer, "arith.constant");
  if (settled.ptr ? !opIs(user, "fuse.call_out") || !haveSameLayout(f->pool, settled, wanted) : !computed) {
    f->b = builderBefore(f->b.arena, user);
    value = buildCopy(f, value, shapeOf(a, value), typeOf(value));
    mlirOperationSetOperand(user, position, value);
  }
  tableSet(layouts, value.ptr, wanted.ptr);
}

static void claimLayouts(Function *f, Analysis *a) {
  MlirBlock body = blockOf(f->op, 0);
  MlirOperation end = mlirBlockGetTerminator(body);
  Table layouts = {.arena = f->b.arena};
  OpList calls = {0};
  for (int i = 0; i < argumentCount(body); i++)
    tableSet(&layouts, argumentAt(body, i).ptr, mlirFunctionTypeGetInput(signatureOf(f->op), i).ptr);
  OpList steps = stepsOf(f->b.arena, f->op);
  EACH(op, steps) {
    if (!opIs(*op, "fuse.call_out")) continue;
    PUSH(f->b.arena, calls, *op);
    for (int i = 0; i < resultCount(*op); i++)
      tableSet(&layouts, resultAt(*op, i).ptr, mlirFunctionTypeGetResult(callSignature(*op), i).ptr);
  }
  int outputs = operandCount(end) - writeCount(f->op);
  for (int i = 0; i < writeCount(f->op); i++)
    claimOperand(f, a, &layouts, end, outputs + i,
                 mlirFunctionTypeGetInput(signatureOf(f->op), writtenArgument(f->op, i)));
  for (int i = 0; i < outputs; i++)
    claimOperand(f, a, &layouts, end, i, mlirFunctionTypeGetResult(signatureOf(f->op), i));
  EACH(call, calls)
    for (int i = 0; i < operandCount(*call); i++)
      claimOperand(f, a, &layouts, *call, i, mlirFunctionTypeGetInput(callSignature(*call), i));
}

static bool isStep(MlirOperation op, MlirOperation function) {
  do op = mlirOperationGetParentOperation(op);
  while (layoutsOf(op).ptr);
  return op.ptr == function.ptr;
}

static bool hasValidWrites(MlirOperation function) {
  MlirType signature = signatureOf(function);
  MlirOperation end = terminatorOf(function, 0);
  int outputs = operandCount(end) - writeCount(function);
  bool valid =
      !writeCount(function) || (signature.ptr && mlirFunctionTypeGetNumResults(signature) == outputs);
  for (int i = 0; valid && i < writeCount(function); i++) {
    int argument = writtenArgument(function, i);
    valid = argument >= 0 && argument < argumentCount(blockOf(function, 0)) &&
            mlirTypeEqual(typeOf(argumentAt(blockOf(function, 0), argument)),
                          typeOf(operandAt(end, outputs + i)));
  }
  return valid;
}

/// MLIR does not compare a resource with its type, and lets a file leave it out.
static bool checkConstant(Arena *arena, MlirOperation op) {
  MlirAttribute value = attributeOf(op, "value");
  MlirType type = typeOf(resultAt(op, 0));
  if (!isTensor(resultAt(op, 0)) ||
      (mlirAttributeIsADenseElements(value) && mlirDenseElementsAttrIsSplat(value)))
    return true;
  double bytes = typeBytes(type);
  for (int i = 0; i < mlirShapedTypeGetRank(type); i++) bytes *= (double)mlirShapedTypeGetDimSize(type, i);
  if (bytes > UINT32_MAX)
    return errorAt(arena, locationOf(op), "a constant must be below 4 GiB; pass it as an argument");
  DType dtype;
  if (!mlirAttributeIsADenseResourceElements(value) || !dtypeOf(elementOf(type), &dtype)) return true;
  size_t held = glueResourceBytes(value).length;
  return (double)held == bytes ||
         errorAt(arena, locationOf(op), "the constant needs %.0f bytes, but its resource has %zu%s", bytes,
                 held, held ? "" : ": the file was written without it");
}

static bool checkStructure(Arena *arena, MlirOperation function) {
  if (mlirBlockGetNextInRegion(blockOf(function, 0)).ptr)
    return errorAt(arena, locationOf(function), "the function has several blocks; use scf for control flow");
  if (!hasValidWrites(function))
    return errorAt(arena, locationOf(function),
                   "'" WRITES_ATTRIBUTE "' must name an argument for each result beyond the signature's");
  OpList ops = opsWithin(arena, function);
  EACH(op, ops) {
    if (opIs(*op, "arith.constant") && !checkConstant(arena, *op)) return false;
    if (opIs(*op, "func.call"))
      return errorAt(arena, locationOf(*op), "the callee cannot be inlined: it is recursive, or has no body");
    if (opIs(*op, "fuse.call_out") && (!callSignature(*op).ptr || !isStep(*op, function)))
      return errorAt(arena, locationOf(*op),
                     "a call-out on builtin tensors needs a signature, and cannot be nested");
  }
  return true;
}

static bool prepareFunction(Pass *pass, MlirOperation function) {
  Arena *arena = pass->arena;
  if (!checkStructure(arena, function) ||
      (!signatureOf(function).ptr && !adoptFunction(arena, &function, passFlag(pass, "box-scalars"))))
    return false;
  dropProvedChecks(arena, function);
  if (!dropUnreadOperands(arena, function)) return false;
  Analysis a = analysisOf(poolFor(arena, function), function);
  Function f = openFunction(a.pool, function);
  claimLayouts(&f, &a);
  return closeFunction(&f);
}

static bool run(Pass *pass) {
  EACH_OP(op, blockOf(pass->module, 0)) {
    bool isEntry = opIs(op, "func.func") && blockOf(op, 0).ptr && isPublic(op);
    if (isEntry && !prepareFunction(pass, op)) return false;
  }
  return true;
}

const PassInfo PREPARE_PASS = {
    .name = "fuse-prepare-linalg",
    .summary = "Name sizes, and rewrite tensor ops as generics",
    .options = {{"box-scalars",
                 "Take and return what a call does: tensors of our dtypes, with rank 0 for a scalar result",
                 "false"}},
    .run = run,
};

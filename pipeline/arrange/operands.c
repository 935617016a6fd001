// Looks at the operands of an op, and replaces them.
#include "pipeline/arrange/arrange.h"

const Structured *structuredSource(Arranger *r, MlirValue tensor) {
  const Structured *s = definerOf(tensor).ptr ? structuredOf(r->analysis, definerOf(tensor)) : NULL;
  return s && !s->unsupported ? s : NULL;
}

double elementsOfTensor(Arranger *r, MlirValue tensor) {
  const Shape *shape = shapeOf(r->analysis, tensor);
  return shape ? exprEstimate(elementTotal(r->analysis->pool, shape)) : 1;
}

MlirValue convertWhole(Builder *b, MlirValue x, MlirType type) {
  MlirType from = typeOf(x);
  if (mlirTypeEqual(from, type)) return x;
  if (mlirTypeIsAFloat(from) && mlirTypeIsAFloat(type))
    return convertWhole(b, convertWhole(b, x, integerType(b, 64)), type);
  const char *name = mlirTypeIsAFloat(from)                                          ? "arith.fptosi"
                     : mlirTypeIsAFloat(type)                                        ? "arith.sitofp"
                     : mlirIntegerTypeGetWidth(from) < mlirIntegerTypeGetWidth(type) ? "arith.extsi"
                                                                                     : "arith.trunci";
  return buildValue(b, name, type, VALUES(x));
}

Place behindBroadcasts(Arranger *r, Place p) {
  const Structured *s;
  Access element;
  while (accessOf(r->analysis, p, &element) && (s = structuredSource(r, element.tensor)) &&
         (!s->reads.count || (isCopy(s) && !s->reads.items[0].guarded)) && stepBack(r->analysis, &p)) {
  }
  return p;
}

bool isPlain(Arranger *r, const Access *access) {
  const Shape *shape = shapeOf(r->analysis, access->tensor);
  LoopSet taken = 0;
  for (int i = 0; i < access->rank; i++) {
    if (access->index[i] != exprLoop((int)access->index[i]->value, shape->sizes[i]) ||
        (taken & access->index[i]->loops))
      return false;
    taken |= access->index[i]->loops;
  }
  return !access->guarded;
}

void replaceOperand(Arranger *r, const Structured *s, MlirValue old, MlirValue replacement) {
  OpList users = opsWithin(r->analysis->pool->arena, s->op);
  EACH(user, users)
    for (int i = 0; i < (user == users.items ? s->inputCount : operandCount(*user)); i++)
      if (operandAt(*user, i).ptr == old.ptr) mlirOperationSetOperand(*user, i, replacement);
}

MlirValue noteNew(Arranger *r, MlirValue tensor) {
  MlirOperation op = definerOf(tensor);
  ValueList used = valuesUsedBy(r->analysis->pool->arena, op);
  EACH(value, used) {
    const Structured *s = structuredSource(r, *value);
    bool isBlank =
        opIs(definerOf(*value), "tensor.empty") || constantOf(*value).ptr || (s && !s->reads.count);
    if (isBlank && !isFrozen(r, *value)) noteNew(r, *value);
  }
  noteFrozen(r, op);
  return tensor;
}

MlirValue storeOperand(Arranger *r, MlirValue tensor) {
  keepStored(tensor, isFrozen(r, tensor) ? STORED_FROZEN : STORED_OPERAND);
  return tensor;
}

MlirValue transposedCopy(Arranger *r, const Structured *user, Access access, LoopSet loops) {
  MlirValue original = access.tensor;
  r->function->b.block = mlirOperationGetBlock(user->op);
  r->function->b.before = user->op;
  access.tensor =
      noteNew(r, buildCopy(r->function, original, shapeOf(r->analysis, original), typeOf(original)));
  chooseLayout(r, &access, 0, loops);
  replaceOperand(r, user, original, access.tensor);
  return access.tensor;
}

int dimOf(Arranger *r, const Access *access, Expr loop) {
  int found = -1;
  for (int dim = 0; dim < access->rank; dim++) {
    if (!(access->index[dim]->loops & loop->loops)) continue;
    if (found >= 0 || access->index[dim] != loop ||
        shapeOf(r->analysis, access->tensor)->sizes[dim] != loop->operands[0])
      return -1;
    found = dim;
  }
  return found;
}

void bindResult(const Structured *s, const Expr *index, Expr *byLoop) {
  for (int loop = 0; loop < s->loopCount; loop++) byLoop[loop] = exprConstant(s->pool, 0);
  loopsAtResult(s, 0, index, byLoop);
}

static bool leadsWithin(Arranger *r, const Structured *s, bool (*isWanted)(const Structured *), int depth) {
  for (MlirOpOperand use = mlirValueGetFirstUse(resultAt(s->op, 0)); use.ptr && depth > 0;
       use = mlirOpOperandGetNextUse(use)) {
    MlirOperation op = mlirOpOperandGetOwner(use);
    const Structured *user = structuredOf(
        r->analysis, opIs(op, "tensor.extract") ? ancestorIn(mlirOperationGetBlock(s->op), op) : op);
    if (user && !user->unsupported &&
        (user->reduced ? isWanted(user) : leadsWithin(r, user, isWanted, depth - 1)))
      return true;
  }
  return false;
}

bool leadsTo(Arranger *r, const Structured *s, bool (*isWanted)(const Structured *)) {
  enum { MOST_OPS = 8 };
  return leadsWithin(r, s, isWanted, MOST_OPS);
}

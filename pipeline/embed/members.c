// Which of the host's ops a group can hold.
#include "pipeline/embed/embed.h"
#include "pipeline/prepare/normalize.h"
#include "pipeline/prepare/signature.h"

static bool isStructuredControl(MlirOperation op) {
  return opIs(op, "scf.for") || opIs(op, "scf.while") || opIs(op, "scf.if") || opIs(op, "scf.forall") ||
         opIs(op, "scf.parallel");
}

static bool isArithmetic(MlirOperation op) {
  return opInDialect(op, "arith") || opInDialect(op, "math") || opInDialect(op, "complex") ||
         opInDialect(op, "index") || opIs(op, "affine.apply") || opIs(op, "affine.min") ||
         opIs(op, "affine.max");
}

static bool isEmptyTensor(MlirOperation op) {
  return opIs(op, "tensor.empty") || (opIs(op, "bufferization.alloc_tensor") && !segmentSize(op, 1) &&
                                      !attributeOf(op, "memory_space").ptr);
}

bool isWork(MlirOperation op) {
  static const char *const NAMES[] = {"tensor.generate", "tensor.pad",     "tensor.concat",
                                      "tensor.gather",   "tensor.scatter", "tensor.splat"};
  for (int i = 0; i < LENGTH(NAMES); i++)
    if (opIs(op, NAMES[i])) return true;
  if (opInDialect(op, "linalg")) return !opIs(op, "linalg.yield") && !opIs(op, "linalg.index");
  return isArithmetic(op) && operandCount(op) && isTensor(resultAt(op, 0));
}

bool holdsWork(Arena *arena, MlirOperation op) {
  OpList ops = opsWithin(arena, op);
  EACH(inner, ops)
    if (isWork(*inner)) return true;
  return false;
}

static bool canCross(Arena *arena, MlirType type) {
  ValueType described;
  return describeArgument(exprPoolCreate(arena), type, &(int){0}, &described) &&
         !(mlirTypeIsAMemRef(type) && mlirMemRefTypeGetMemorySpace(type).ptr);
}

/// What a member may hold.
static bool isKnown(MlirOperation op) {
  static const char *const NAMES[] = {"cf.assert",   "memref.load",  "memref.store",  "memref.dim",
                                      "memref.copy", "memref.alloc", "memref.alloca", "memref.dealloc"};
  for (int i = 0; i < LENGTH(NAMES); i++)
    if (opIs(op, NAMES[i])) return true;
  return isArithmetic(op) || isEmptyTensor(op) || isMemrefView(op) || opInDialect(op, "linalg") ||
         opInDialect(op, "tensor") || opInDialect(op, "scf") || opInDialect(op, "shape");
}

/// A change to part of what one of the host's loops carries. The host can make it in place.
static bool updatesCarried(MlirOperation op) {
  if (!opIs(op, "tensor.insert_slice") && !opIs(op, "tensor.insert")) return false;
  MlirValue whole = operandAt(op, 1);
  return definerOf(whole).ptr ? updatesCarried(definerOf(whole)) : !opIs(scopeOf(whole), "func.func");
}

static Role refuse(const char **reason, const char *text) {
  *reason = text;
  return ROLE_HOST;
}

Role roleOf(Arena *arena, MlirOperation op, const char **reason) {
  bool isWorking = isWork(op) || (isStructuredControl(op) && holdsWork(arena, op));
  bool isLight = isArithmetic(op) || opInDialect(op, "tensor") || opInDialect(op, "shape") ||
                 isEmptyTensor(op) || opIs(op, "cf.assert") || opIs(op, "memref.copy") ||
                 opIs(op, "memref.load");
  if (!isWorking && (!isLight || regionCount(op) || updatesCarried(op))) return ROLE_HOST;
  if (mlirBlockGetTerminator(mlirOperationGetBlock(op)).ptr == op.ptr) return ROLE_HOST;
  OpList ops = opsWithin(arena, op);
  EACH(inner, ops) {
    if (!isKnown(*inner)) return refuse(reason, arenaFormat(arena, "it holds '%s'", opName(*inner)));
    if (clashOf(arena, *inner) > (inner == ops.items ? CLASH_POSSIBLE : CLASH_NONE))
      return refuse(reason, "it reads elements that it also writes");
  }
  ValueList values = valuesUsedBy(arena, op);
  bool hasTensors = false, hasBuffers = false, givesTensor = false;
  for (int i = 0; i < resultCount(op); i++) {
    PUSH(arena, values, resultAt(op, i));
    givesTensor |= isTensor(resultAt(op, i));
    if (isMemref(resultAt(op, i))) return refuse(reason, "it gives a memref");
  }
  EACH(value, values) {
    if (!canCross(arena, typeOf(*value)))
      return refuse(reason,
                    arenaFormat(arena, "the type %s is not supported", typeString(arena, typeOf(*value))));
    hasTensors |= isTensor(*value);
    hasBuffers |= isMemref(*value);
  }
  if (hasTensors && hasBuffers) return refuse(reason, "it mixes tensors with memrefs");
  if (hasBuffers) return opIs(op, "memref.load") ? ROLE_SCALAR : ROLE_BUFFERS;
  bool movesElements = givesTensor && operandCount(op) && !isEmptyTensor(op) && !opInDialect(op, "shape") &&
                       !opIs(op, "tensor.from_elements");
  return isWorking || movesElements ? ROLE_TENSORS : ROLE_SCALAR;
}

MlirOperation constantGlobalOf(const Host *host, MlirOperation op) {
  bool isBuffer = opIs(op, "memref.get_global");
  if (!isBuffer && !opIs(op, "ml_program.global_load_const")) return (MlirOperation){0};
  MlirAttribute symbol = attributeOf(op, isBuffer ? "name" : "global");
  MlirOperation global = mlirSymbolTableLookup(host->symbols, mlirSymbolRefAttrGetRootReference(symbol));
  if (!global.ptr || (isBuffer && !attributeOf(global, "constant").ptr)) return (MlirOperation){0};
  MlirAttribute value = attributeOf(global, isBuffer ? "initial_value" : "value");
  return value.ptr && mlirAttributeIsAElements(value) ? global : (MlirOperation){0};
}

static bool isWhole(MlirValue value) {
  return mlirTypeIsAInteger(elementOf(typeOf(value))) || mlirTypeIsAIndex(elementOf(typeOf(value)));
}

static bool isCopiedWithin(const Host *host, MlirOperation op, Table *answers, int depth) {
  if (!op.ptr || regionCount(op) || resultCount(op) != 1 || !depth) return false;
  if (tableGet(answers, op.ptr)) return tableGet(answers, op.ptr) == op.ptr;
  bool isSource = opIs(op, "arith.constant") || opIs(op, "complex.constant") || isEmptyTensor(op) ||
                  isMemrefView(op) || opIs(op, "tensor.dim") || opIs(op, "memref.dim") ||
                  opIs(op, "shape.shape_of") || constantGlobalOf(host, op).ptr;
  bool copies = isSource ||
                (isWhole(resultAt(op, 0)) &&
                 ((isArithmetic(op) && !isWork(op)) || opInDialect(op, "shape") ||
                  opIs(op, "tensor.from_elements") || opIs(op, "tensor.extract") || opIs(op, "tensor.cast")));
  for (int i = 0; copies && i < operandCount(op); i++)
    copies = isSource ? canCross(host->arena, typeOf(operandAt(op, i)))
                      : isCopiedWithin(host, definerOf(operandAt(op, i)), answers, depth - 1);
  tableSet(answers, op.ptr, copies ? op.ptr : (void *)answers);
  return copies;
}

// Other scalars are arguments. They stay with the host, since they may be negative where a size may not.
bool isCopied(const Host *host, MlirOperation op, Table *answers) {
  enum { MAX_DEPTH = 64 };
  return isCopiedWithin(host, op, answers, MAX_DEPTH);
}

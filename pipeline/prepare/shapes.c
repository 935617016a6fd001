// Sizes that pass through narrow integers and small tensors, as they do in StableHLO. They are followed only
// where a shape needs them, and each narrow value is then required to fit.
#include "pipeline/linalg/trace.h"
#include "pipeline/prepare/scalars.h"

typedef struct {
  Analysis *a;
  int budget;
  ExprList facts; ///< That must be at least 0.
} Evaluator;

static Expr valueAt(Evaluator *e, Place p);

static Expr require(Evaluator *e, Expr value, Expr fact) {
  if (!exprNeverNegative(fact)) PUSH(e->a->pool->arena, e->facts, fact);
  return exprAlwaysNegative(fact) ? NULL : value;
}

static Expr fitting(Evaluator *e, Expr value, MlirType type) {
  int bits = typeBits(type);
  if (!value || bits == 64) return value;
  int64_t limit = INT64_C(1) << (bits - 1);
  value = require(e, value, exprOffset(value, limit));
  return value ? require(e, value, exprOffset(exprScale(value, -1), limit - 1)) : NULL;
}

/// Both are known to be at least 0 if the op is unsigned or truncates.
static Expr combine(Evaluator *e, const char *name, Expr x, Expr y, MlirType type) {
  static const struct {
    const char *name;
    Expr (*apply)(Expr, Expr);
    bool needsSigns, divides, isLogic;
  } FORMS[] = {{"arith.addi", exprAdd, false, false, false},
               {"arith.subi", exprSubtract, false, false, false},
               {"arith.muli", exprMultiply, false, false, false},
               {"arith.minsi", exprMin, false, false, false},
               {"arith.maxsi", exprMax, false, false, false},
               {"arith.minui", exprMin, true, false, false},
               {"arith.maxui", exprMax, true, false, false},
               {"arith.floordivsi", exprFloorDivide, false, true, false},
               {"arith.ceildivsi", exprCeilDivide, false, true, false},
               {"arith.divsi", exprFloorDivide, true, true, false},
               {"arith.divui", exprFloorDivide, true, true, false},
               {"arith.ceildivui", exprCeilDivide, true, true, false},
               {"arith.remsi", exprModulo, true, true, false},
               {"arith.remui", exprModulo, true, true, false},
               {"arith.andi", exprMin, false, false, true},
               {"arith.ori", exprMax, false, false, true}};
  MlirStringRef wanted = stringRef(name);
  bool isTruth = typeBits(type) == 1,
       isShift = exprIsConstant(y) && y->value >= 0 && y->value < typeBits(type) - (typeBits(type) == 64);
  if (isTruth && refIs(wanted, "arith.xori")) return chooseSize(y, exprOffset(exprScale(x, -1), 1), x);
  if (isShift && refIs(wanted, "arith.shli")) return fitting(e, exprScale(x, INT64_C(1) << y->value), type);
  // The sign, as in `x >> 31 | 1`.
  if (refIs(wanted, "arith.shrsi") && exprIs(y, typeBits(type) - 1))
    return exprScale(compareSizes(INT_SLT, x, exprScale(x, 0)), -1);
  if (!isTruth && refIs(wanted, "arith.ori") && exprIs(y, 1) && x->low >= -1 && x->high <= 0)
    return exprOffset(exprScale(x, 2), 1);
  if (isShift && refIs(wanted, "arith.shrsi"))
    return exprFloorDivide(x, exprConstant(x->pool, INT64_C(1) << y->value));
  for (int i = 0; i < LENGTH(FORMS); i++) {
    if (!refIs(wanted, FORMS[i].name) || FORMS[i].isLogic != isTruth) continue;
    if (FORMS[i].needsSigns && !(require(e, x, x) && require(e, y, y))) return NULL;
    if (FORMS[i].divides && !require(e, y, exprOffset(y, -1))) return NULL;
    return isTruth ? FORMS[i].apply(x, y) : fitting(e, FORMS[i].apply(x, y), type);
  }
  return NULL;
}

static Expr elementOfTensor(Evaluator *e, const Access *element);

static Expr totalOf(Evaluator *e, const Structured *s, const Access *result) {
  int number = (int)mlirOpResultGetResultNumber(result->tensor), loop = __builtin_ctzll(s->reduced);
  Access start = *result;
  start.tensor = operandAt(s->op, s->inputCount + number);
  if (s->reduced != loopBit(loop) || !exprIsConstant(s->extents[loop])) return NULL;
  MlirValue element;
  const char *combiner = opName(combinerOf(s, number, &element));
  Expr total = elementOfTensor(e, &start);
  Visit *visit = visitAt(s, result);
  for (int64_t i = 0; total && i < s->extents[loop]->value; i++) {
    visit->byLoop[loop] = exprConstant(s->pool, i);
    Expr next = valueAt(e, (Place){element, visit});
    total = next ? combine(e, combiner, total, next, typeOf(element)) : NULL;
  }
  return total;
}

static Expr elementOfTensor(Evaluator *e, const Access *element) {
  const Shape *shape = shapeOf(e->a, element->tensor);
  uint64_t index[MAX_RANK];
  for (int i = 0; i < element->rank; i++) {
    Expr position = element->index[i];
    if (!shape || !position || !exprIsConstant(position) || position->value < 0 ||
        position->value >= shape->sizes[i]->low)
      return NULL;
    index[i] = (uint64_t)position->value;
  }
  MlirAttribute constants = constantOf(element->tensor);
  if (constants.ptr && mlirAttributeIsADenseIntElements(constants))
    return exprConstant(e->a->pool, integerOf(mlirElementsAttrGetValue(constants, element->rank, index)));
  const Structured *s =
      definerOf(element->tensor).ptr ? structuredOf(e->a, definerOf(element->tensor)) : NULL;
  if (!s || s->unsupported) return NULL;
  if (s->reduced) return totalOf(e, s, element);
  MlirValue yielded = operandAt(terminatorOf(s->op, 0), (int)mlirOpResultGetResultNumber(element->tensor));
  return valueAt(e, (Place){yielded, visitAt(s, element)});
}

static Expr chosenValue(Evaluator *e, Place p, MlirValue chosen, MlirValue otherwise) {
  Expr condition = valueAt(e, operandPlace(p, 0));
  if (!condition) return NULL;
  if (exprIsConstant(condition)) return valueAt(e, (Place){condition->value ? chosen : otherwise, p.at});
  Expr x = valueAt(e, (Place){chosen, p.at}), y = valueAt(e, (Place){otherwise, p.at});
  return x && y ? chooseSize(condition, x, y) : NULL;
}

static Expr valueOfOp(Evaluator *e, Place p, MlirOperation op) {
  int number = (int)mlirOpResultGetResultNumber(p.value);
  if (opIs(op, "linalg.index")) return p.at ? p.at->byLoop[integerOf(attributeOf(op, "dim"))] : NULL;
  if (opIs(op, "arith.select")) return chosenValue(e, p, operandAt(op, 1), operandAt(op, 2));
  if (opIs(op, "scf.if"))
    return chosenValue(e, p, operandAt(terminatorOf(op, 0), number), operandAt(terminatorOf(op, 1), number));
  if (opIs(op, "tensor.extract") && operandCount(op) <= MAX_RANK + 1) {
    Access element = {.tensor = operandAt(op, 0), .rank = operandCount(op) - 1};
    for (int i = 0; i < element.rank; i++) element.index[i] = valueAt(e, operandPlace(p, i + 1));
    return elementOfTensor(e, &element);
  }
  Expr x = opInDialect(op, "arith") && operandCount(op) ? valueAt(e, operandPlace(p, 0)) : NULL;
  if (!x) return NULL;
  if (opIs(op, "arith.extui") || opIs(op, "arith.index_castui"))
    return fitting(e, require(e, x, x), typeOf(p.value));
  if (opIs(op, "arith.index_cast") || opIs(op, "arith.extsi") || opIs(op, "arith.trunci"))
    return typeBits(typeOf(operandAt(op, 0))) == 1 || typeBits(typeOf(p.value)) == 1
               ? NULL
               : fitting(e, x, typeOf(p.value));
  Expr y = operandCount(op) == 2 ? valueAt(e, operandPlace(p, 1)) : NULL;
  if (!y || !opIs(op, "arith.cmpi")) return y ? combine(e, opName(op), x, y, typeOf(p.value)) : NULL;
  IntPredicate predicate = (IntPredicate)integerOf(attributeOf(op, "predicate"));
  return typeBits(typeOf(operandAt(op, 0))) == 1 && predicate > INT_NE ? NULL : compareSizes(predicate, x, y);
}

static Expr valueAt(Evaluator *e, Place p) {
  MlirType type = typeOf(p.value);
  if (--e->budget < 0 || !(mlirTypeIsAIndex(type) || (mlirTypeIsAInteger(type) && typeBits(type) <= 64)))
    return NULL;
  if (constantOf(p.value).ptr) return exprConstant(e->a->pool, integerOf(constantOf(p.value)));
  if (sizeOf(e->a, p.value)) return sizeOf(e->a, p.value);
  if (definerOf(p.value).ptr) return valueOfOp(e, p, definerOf(p.value));
  if (!p.at || scopeOf(p.value).ptr != p.at->s->op.ptr) return NULL;
  Access element;
  if (accessOf(e->a, p, &element)) return elementOfTensor(e, &element);
  return valueAt(e, (Place){operandAt(p.at->s->op, (int)mlirBlockArgumentGetArgNumber(p.value)), NULL});
}

static Evaluator beginEvaluation(Analysis *a) {
  enum { MOST_VALUES = 1000 };
  return (Evaluator){a, MOST_VALUES, {0}};
}

static Expr withFacts(Function *f, const Evaluator *e, Expr size) {
  if (!size || f->pool->overflowed) return NULL;
  EACH(fact, e->facts) {
    if (tableGet(&f->facts, *fact) == f->b.block.ptr) continue;
    tableSet(&f->facts, *fact, f->b.block.ptr);
    assertSize(f, *fact, false, FUSE_ERROR_ARGUMENT,
               "a size does not fit the integers that it is computed in");
  }
  return size;
}

Expr followSize(Function *f, Analysis *a, MlirValue value) {
  Evaluator e = beginEvaluation(a);
  return withFacts(f, &e, valueAt(&e, (Place){value, NULL}));
}

Expr followListedSize(Function *f, Analysis *a, MlirValue list, int position) {
  Evaluator e = beginEvaluation(a);
  return withFacts(
      f, &e,
      elementOfTensor(&e, &(Access){.tensor = list, .rank = 1, .index = {exprConstant(f->pool, position)}}));
}

// Rules for the tensor ops that say what each element is.
#include "pipeline/prepare/divisions.h"
#include "pipeline/prepare/rewrite.h"

/// A longer list is a reference kernel, which stores its elements one by one.
enum { MAX_CHOICES = 16 };

static MlirValue inlineElement(Nest *nest, MlirBlock block) {
  ValueList index = {0};
  for (int i = 0; i < nest->shape.rank; i++) PUSH(nest->b.arena, index, indexValue(nest, nest->index[i]));
  return inlineBlock(&nest->b, block, (Values)ALL(index)).items[0];
}

/// The margin's formula runs for the elements inside too, so it must be unable to fail.
static bool isArithmetic(MlirBlock block) {
  EACH_OP(op, block) {
    if (!(opInDialect(op, "arith") || opInDialect(op, "math") || opIs(op, "tensor.yield") ||
          (opIs(op, "tensor.extract") && operandCount(op) == 1)))
      return false;
  }
  return true;
}

MlirValue rewritePad(Rewrite *r) {
  Shape low, high, shape = *r->source;
  if (!readMixed(r, "static_low", false, &low) || !readMixed(r, "static_high", false, &high) ||
      !isArithmetic(blockOf(r->op, 0)))
    return (MlirValue){0};
  for (int i = 0; i < shape.rank; i++)
    shape.sizes[i] = exprAdd(shape.sizes[i], exprAdd(low.sizes[i], high.sizes[i]));
  Nest nest = beginChecked(r, shape);
  MlirValue margin = inlineElement(&nest, blockOf(r->op, 0));
  if (constantOf(margin).ptr) margin = buildConstant(&nest.b, typeOf(margin), constantOf(margin));
  for (int i = 0; i < shape.rank; i++) nest.index[i] = exprSubtract(nest.index[i], low.sizes[i]);
  return finishMap(&nest, readWithin(&nest, operandAt(r->op, 0), r->source, margin));
}

/// From the result's type, and the operands from `first` on for its dynamic sizes.
static bool readResultShape(Rewrite *r, int first, Shape *shape) {
  shape->rank = (int)mlirShapedTypeGetRank(r->type);
  for (int i = 0; i < shape->rank; i++) {
    shape->sizes[i] = mlirShapedTypeIsStaticDim(r->type, i)
                          ? exprConstant(r->f->pool, mlirShapedTypeGetDimSize(r->type, i))
                          : sizeOf(r->a, operandAt(r->op, first++));
    if (!shape->sizes[i]) return false;
  }
  return true;
}

MlirValue rewriteGenerate(Rewrite *r) {
  Shape shape;
  if (!readResultShape(r, 0, &shape)) return (MlirValue){0};
  Nest nest = beginTyped(r->f, shape, r->type);
  return finishMap(&nest, inlineElement(&nest, blockOf(r->op, 0)));
}

MlirValue rewriteSplat(Rewrite *r) {
  Shape shape;
  return readResultShape(r, 1, &shape) ? buildFill(r->f, operandAt(r->op, 0), &shape, r->type)
                                       : (MlirValue){0};
}

MlirValue rewriteConstant(Rewrite *r) {
  MlirAttribute elements = attributeOf(r->op, "value");
  Shape shape;
  if (!mlirAttributeIsADenseElements(elements) || !mlirDenseElementsAttrIsSplat(elements) ||
      !readResultShape(r, 0, &shape))
    return (MlirValue){0};
  MlirValue scalar =
      buildConstant(&r->f->b, elementOf(r->type), mlirDenseElementsAttrGetSplatValue(elements));
  return buildFill(r->f, scalar, &shape, r->type);
}

MlirValue rewriteFromElements(Rewrite *r) {
  Shape shape;
  if (!operandCount(r->op) || operandCount(r->op) > MAX_CHOICES || !readResultShape(r, 0, &shape))
    return (MlirValue){0};
  Nest nest = beginTyped(r->f, shape, r->type);
  MlirValue element = operandAt(r->op, 0);
  for (int i = 1; i < operandCount(r->op); i++) {
    MlirValue position = indexValue(&nest, flattenIndex(r->f->pool, &shape, nest.index));
    MlirValue isHere = compareIntegers(&nest.b, INT_EQ, position, buildInteger(&nest.b, typeOf(position), i));
    element = buildSelect(&nest.b, isHere, operandAt(r->op, i), element);
  }
  return finishMap(&nest, element);
}

/// An op of the arith or math dialect on tensors.
MlirValue rewriteElementwise(Rewrite *r) {
  ValueList operands = operandsOf(r->f->b.arena, r->op);
  const Shape *shape = NULL;
  EACH(operand, operands) {
    if (!isTensor(*operand)) continue;
    const Shape *own = shapeOf(r->a, *operand);
    bool isSignless = !mlirTypeIsAInteger(elementOf(typeOf(*operand))) ||
                      mlirIntegerTypeIsSignless(elementOf(typeOf(*operand)));
    if (!own || !isSignless) return (MlirValue){0};
    shape = shape ? shape : own;
    for (int i = 0; i < shape->rank; i++)
      assertUnlessKnown(r, exprSubtract(shape->sizes[i], own->sizes[i]), true, "the operands' sizes differ");
  }
  MlirType element = elementOf(r->type);
  if (!shape || (mlirTypeIsAInteger(element) && !mlirIntegerTypeIsSignless(element))) return (MlirValue){0};
  Nest nest = beginTyped(r->f, *shape, r->type);
  EACH(operand, operands)
    if (isTensor(*operand)) *operand = readElement(&nest, *operand, &nest.shape, nest.index);
  MlirValue result =
      finishMap(&nest, opIs(r->op, "tensor.bitcast")
                           ? buildValue(&nest.b, "arith.bitcast", element, (Values)ALL(operands))
                           : repeatOp(&nest.b, r->op, (Values)ALL(operands), element));
  checkDivisors(nest.b.arena, definerOf(result));
  return result;
}

/// The dimension along which `op` repeats the first element of `source`, while it copies the others; else -1.
static int repeatedDim(const Structured *s, MlirValue source) {
  if (!s || s->unsupported || s->reduced || operandCount(s->op) != 2 ||
      operandAt(s->op, 0).ptr != source.ptr ||
      mlirBlockGetFirstOperation(blockOf(s->op, 0)).ptr != terminatorOf(s->op, 0).ptr ||
      operandAt(terminatorOf(s->op, 0), 0).ptr != argumentAt(blockOf(s->op, 0), 0).ptr ||
      s->operands[0].rank != s->operands[1].rank)
    return -1;
  int dim = -1;
  for (int i = 0; i < s->operands[0].rank; i++) {
    if (s->operands[0].index[i] == s->operands[1].index[i]) continue;
    if (dim >= 0 || !exprIs(s->operands[0].index[i], 0)) return -1;
    dim = i;
  }
  return dim;
}

/// TOSA's lowering broadcasts a dynamic size with a branch: where it is 1, a copy repeats the element.
MlirValue rewriteBroadcastBranch(Rewrite *r) {
  MlirValue source = operandAt(terminatorOf(r->op, 1), 0);
  MlirOperation copy = definerOf(operandAt(terminatorOf(r->op, 0), 0));
  if (opIs(copy, "tensor.cast")) copy = definerOf(operandAt(copy, 0));
  const Shape *from = shapeOf(r->a, source);
  Expr difference;
  bool isEquality;
  if (!from || !copy.ptr || mlirBlockGetFirstOperation(blockOf(r->op, 1)).ptr != terminatorOf(r->op, 1).ptr ||
      !readComparison(r->a, operandAt(r->op, 0), &difference, &isEquality) || !isEquality)
    return (MlirValue){0};
  EACH_OP(inner, blockOf(r->op, 0))
    if (!resultCount(inner) && !opIs(inner, "scf.yield")) return (MlirValue){0};
  int dim = repeatedDim(structuredOf(r->a, copy), source);
  if (dim < 0 || difference != exprOffset(from->sizes[dim], -1)) return (MlirValue){0};
  Expr size = from->sizes[dim], wider = shapeOf(r->a, resultAt(copy, 0))->sizes[dim];
  if (wider == size) return source;
  Shape shape = *from;
  shape.sizes[dim] = chooseSize(indicatorOf(r->a, operandAt(r->op, 0)), wider, size);
  Nest nest = beginTyped(r->f, shape, r->type);
  nest.index[dim] = exprMin(nest.index[dim], difference);
  return finishMap(&nest, readElement(&nest, source, from, nest.index));
}

// Convolutions of 16-bit floats. Tiles read each element of the image many times, so it should lie as they
// multiply it: in pairs of channels for a dot instruction, and otherwise as f32.
#include "pipeline/arrange/arrange.h"

typedef struct {
  Arranger *r;
  const ContractionOp *product;
  Expr channel;
  Expr channels; ///< With a zero after an odd one, if they are paired.
  bool widens;
} Conversion;

/// Whether the body only widens two elements, and adds their product.
static bool isWidenedProduct(const Structured *s) {
  MlirValue element;
  MlirOperation combiner = combinerOf(s, 0, &element), product = definerOf(element);
  if (!opIs(combiner, "arith.addf") || !opIs(product, "arith.mulf") || !mlirTypeIsAF32(typeOf(element)) ||
      s->hasAssertions)
    return false;
  for (int i = 0; i < 2; i++) {
    MlirOperation widening = definerOf(operandAt(product, i));
    if (!opIs(widening, "arith.extf")) return false;
    MlirOperation source = definerOf(operandAt(widening, 0));
    if (source.ptr && !opIs(source, "tensor.extract")) return false;
  }
  return s->reads.count == 3 && operandAt(definerOf(operandAt(product, 0)), 0).ptr !=
                                    operandAt(definerOf(operandAt(product, 1)), 0).ptr;
}

static Expr findChannel(Arranger *r, const ContractionOp *product) {
  EACH_LOOP(number, product->s->reduced) {
    Expr loop = exprLoop(number, product->s->extents[number]);
    if (dimOf(r, &product->left, loop) >= 0 && dimOf(r, &product->right, loop) >= 0) return loop;
  }
  return NULL;
}

static MlirValue toF32(Builder *b, MlirValue x) {
  return mlirTypeIsAF32(typeOf(x)) ? x : buildValue(b, "arith.extf", mlirF32TypeGet(b->context), VALUES(x));
}

static MlirValue convertOperand(const Conversion *c, const Access *operand, Shape *shape) {
  Arranger *r = c->r;
  const Shape *given = shapeOf(r->analysis, operand->tensor);
  int dim = c->widens ? 0 : dimOf(r, operand, c->channel);
  *shape = *given;
  if (!c->widens) shape->sizes[dim] = c->channels;
  Nest nest = beginNest(r->function, *shape);
  MlirValue zero = buildZero(&nest.b, elementOf(typeOf(operand->tensor)));
  Guard inside = beginGuard(&nest, !c->widens,
                            (Expr[]){exprSubtract(exprOffset(given->sizes[dim], -1), nest.index[dim])});
  MlirValue x = endGuard(&nest, inside, readElement(&nest, operand->tensor, given, nest.index), zero);
  MlirValue tensor = noteNew(r, finishMap(&nest, c->widens ? toF32(&nest.b, x) : x));
  noteLayout(r, definerOf(tensor), true);
  return tensor;
}

static MlirValue buildSums(const Conversion *c) {
  Arranger *r = c->r;
  const Structured *s = c->product->s;
  const Access *operands[] = {&c->product->left, &c->product->right};
  Shape shapes[2];
  MlirValue tensors[2], factors[2];
  for (int i = 0; i < 2; i++) tensors[i] = convertOperand(c, operands[i], &shapes[i]);
  if (!c->widens) {
    Access image = c->product->left;
    image.tensor = storeOperand(r, tensors[0]);
    chooseLayout(r, &image, 0, c->channel->loops);
  }
  Nest nest = beginNest(r->function, *shapeOf(r->analysis, resultAt(s->op, 0)));
  Expr byLoop[MAX_LOOPS], index[MAX_RANK];
  bindResult(s, nest.index, byLoop);
  EACH_LOOP(loop, s->reduced)
    byLoop[loop] =
        addReducedLoop(&nest, !c->widens && loop == c->channel->value ? c->channels : s->extents[loop]);
  for (int i = 0; i < 2; i++) {
    for (int dim = 0; dim < shapes[i].rank; dim++)
      index[dim] = exprSubstitute(operands[i]->index[dim], ~(LoopSet)0, byLoop);
    factors[i] = toF32(&nest.b, readElement(&nest, tensors[i], &shapes[i], index));
  }
  MlirValue term = buildBinary(&nest.b, "arith.mulf", factors[0], factors[1]);
  return finishReduction(&nest, term, "arith.addf", mlirFloatAttrDoubleGet(nest.b.context, typeOf(term), 0));
}

bool convertWindows(Arranger *r, const ContractionOp *product) {
  const Structured *s = product->s;
  if (!product->slides || product->left.guarded || tripsOfLoops(s, product->columns) < MIN_COLUMNS ||
      !isWidenedProduct(s))
    return false;
  Conversion c = {r, product, findChannel(r, product), .widens = true};
  if (c.channel && findDot(r->machine, FUSE_BF16, FUSE_BF16, FUSE_F32) &&
      mlirTypeIsABF16(elementOf(typeOf(product->left.tensor))) &&
      mlirTypeIsABF16(elementOf(typeOf(product->right.tensor)))) {
    c.widens = false;
    c.channels = exprScale(exprCeilDivide(c.channel->operands[0], exprConstant(s->pool, 2)), 2);
    if (c.channels == c.channel->operands[0] && contiguousK(r, product) == c.channel->loops) return false;
  }
  MlirValue sums = buildSums(&c), start = s->operands[s->inputCount].tensor;
  const Shape *shape = shapeOf(r->analysis, sums);
  Nest nest = beginNest(r->function, *shape);
  nest.type = typeOf(start);
  MlirValue first = readElement(&nest, start, shape, nest.index);
  MlirValue result = finishMap(
      &nest, buildBinary(&nest.b, "arith.addf", first, readElement(&nest, sums, shape, nest.index)));
  mlirValueReplaceAllUsesOfWith(resultAt(s->op, 0), result);
  ContractionOp plain;
  r->function->b = builderBefore(r->function->b.arena, definerOf(sums));
  if (matchContraction(r, definerOf(sums), &plain) && !useWinograd(r, &plain)) arrangeContraction(r, &plain);
  noteLayout(r, definerOf(result), false);
  return true;
}

// Lowerings of pointwise ops, conversions and tensors made from scalars.
#include "pipeline/lower/lowering.h"

void lowerPointwise(Lowering *l) {
  const OpInfo *info = l->node->info;
  DType common = commonType(l->node);
  Nest nest = beginResult(l);
  Scalar operands[MAX_PARAMS];
  for (int i = 0; i < info->paramCount; i++) {
    bool isCondition = info->promotion == PROMOTE_SELECT && i == 0;
    bool keepsPrecision = info->keepsScalar && i == 1 && l->node->arguments[i].types->shape.rank == 0;
    DType stored = isCondition ? FUSE_BOOL : keepsPrecision ? computeType(common) : common;
    operands[i] =
        scalarCast(&nest.b, readHere(&nest, operand(l, info->params[i].name), stored), computeType(stored));
  }
  yieldElement(l, &nest, LOWERING_TABLE[info - OP_TABLE].body(&nest.b, operands, common));
}

static void broadcastOperand(Lowering *l, const Tensor *tensor) {
  Nest nest = beginResult(l);
  yieldElement(l, &nest, readHere(&nest, tensor, tensor->dtype));
}

void lowerAlias(Lowering *l) {
  Nest nest = beginResult(l);
  yieldViewAt(l, &nest, nest.index);
}

void lowerExpand(Lowering *l) { broadcastOperand(l, operand(l, "input")); }
void lowerCast(Lowering *l) { broadcastOperand(l, operand(l, "input")); }
void lowerFull(Lowering *l) { broadcastOperand(l, operand(l, "value")); }

void lowerBitcast(Lowering *l) {
  const Tensor *input = operand(l, "input");
  DType dtype = resultType(l, 0)->dtype;
  Nest nest = beginResult(l);
  Scalar x = readHere(&nest, input, isFloat(input->dtype) || isFloat(dtype) ? input->dtype : dtype);
  if (x.type != dtype)
    x = (Scalar){buildValue(&nest.b, "arith.bitcast", dtypeStorage(nest.b.context, dtype), VALUES(x.value)),
                 dtype};
  yieldElement(l, &nest, x);
}

void lowerArange(Lowering *l) {
  const Tensor *start = operand(l, "start"), *step = operand(l, "step");
  DType dtype = isFloat(resultType(l, 0)->dtype) ? FUSE_F64 : FUSE_I64;
  if (!isFloat(start->dtype) && !isFloat(step->dtype)) dtype = FUSE_I64;
  Nest nest = beginResult(l);
  Scalar position = readIndex(&nest, nest.index[0], dtype);
  Scalar offset = scalarMultiply(&nest.b, position, readHere(&nest, step, dtype));
  yieldElement(l, &nest, scalarAdd(&nest.b, readHere(&nest, start, dtype), offset));
}

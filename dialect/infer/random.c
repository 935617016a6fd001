// Shape rules of random ops.
#include "dialect/infer/infer.h"

/// The parameters of the distribution broadcast to the result.
static bool checkParameters(Node *node, const Shape *shape) {
  for (int i = 0; i < node->info->paramCount; i++) {
    const Param *param = &node->info->params[i];
    if (param->kind == PARAM_VALUE && !param->optional &&
        !broadcastsTo(node, &node->arguments[i].types->shape, shape, param->name))
      return false;
  }
  return requireRank(node, "stream", 0, 0) && requireDType(node, "stream", FUSE_I64);
}

bool inferDraw(Node *node) {
  Shape shape;
  DType dtype = nodeDType(node, "dtype", FUSE_F32);
  return readShape(node, "sizes", &shape) && checkParameters(node, &shape) && requireAccepted(node, dtype) &&
         addResult(node, dtype, shape);
}

bool inferDropout(Node *node) {
  const ValueType *input = nodeOperand(node, "input");
  return checkParameters(node, &input->shape) && requireAccepted(node, input->dtype) &&
         addResult(node, input->dtype, input->shape) && addResult(node, FUSE_BOOL, input->shape);
}

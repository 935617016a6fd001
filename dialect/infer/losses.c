// The shape rule of losses.
#include "dialect/infer/infer.h"

#include <string.h>

bool inferLoss(Node *node) {
  const ValueType *input = nodeOperand(node, "input"), *target = nodeOperand(node, "target");
  const char *reduction = nodeString(node, "reduction", "mean");
  bool isKept = strcmp(reduction, "none") == 0;
  if (!isKept && strcmp(reduction, "mean") != 0 && strcmp(reduction, "sum") != 0)
    return nodeFail(node, "'reduction' must be mean, sum or none, not '%s'", reduction);
  if (nodeHas(node, "delta") && !(nodeReal(node, "delta") > 0))
    return nodeFail(node, "'delta' must be positive");
  DType dtype = promoteTypes(input->dtype, target->dtype);
  return requireAccepted(node, dtype) && broadcastsTo(node, &target->shape, &input->shape, "target") &&
         addResult(node, dtype, isKept ? input->shape : (Shape){0});
}

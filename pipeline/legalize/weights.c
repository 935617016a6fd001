// fuse-fold-weights: moves work from activations to frozen weights, where it is done once. A batch norm goes
// into the convolution before it, and products that share their left operand become one. The graph
// has been functionalized, so only inputs are written.
#include "dialect/frozen.h"
#include "dialect/marks.h"
#include "dialect/node.h"
#include "dialect/origins.h"
#include "pipeline/legalize/aliases.h"
#include "pipeline/linalg/function.h"
#include "pipeline/passes.h"

typedef struct {
  ExprPool *pool;
  MlirOperation graph;
  Aliases aliases;
  Builder b;
} Folder;

static bool isWeight(Folder *f, MlirValue value) {
  MlirValue root = rootOf(&f->aliases, value);
  bool isInput = mlirValueIsABlockArgument(root) && scopeOf(root).ptr == f->graph.ptr;
  ValueType type = valueType(f->pool, typeOf(value));
  return exprIsConstant(elementTotal(f->pool, &type.shape)) && !isWritten(&f->aliases, value) &&
         (isInput ? isFrozenArgument(f->graph, (int)mlirBlockArgumentGetArgNumber(root))
                  : opIs(definerOf(root), "fuse.literal"));
}

/// Whether `op` is the node `name`, outside any strict region, with weights for all operands but the first.
static bool appliesWeights(Folder *f, MlirOperation op, const char *name) {
  if (!opIs(op, name) || outermostRegion(op).ptr) return false;
  for (int i = 1; i < operandCount(op); i++)
    if (!isWeight(f, operandAt(op, i))) return false;
  return true;
}

static Argument *argumentOf(Node *node, const char *name) { return (Argument *)nodeArgument(node, name); }

/// A null value leaves the operand out.
static void setOperand(Node *node, const char *name, MlirValue value) {
  *argumentOf(node, name) = (Argument){.count = value.ptr != NULL, .values = COPY(node->arena, &value, 1)};
}

static MlirValue operandOf(const Node *node, const char *name) {
  return nodeHas(node, name) ? nodeArgument(node, name)->values[0] : (MlirValue){0};
}

static Node readNode(Folder *f, MlirOperation op) { return nodeFromOp(f->pool, findOp(opName(op)), op); }

/// The node's arguments are right by construction. Its result has the type `declared`, unless that is null.
static MlirOperation addNode(Folder *f, Node node, MlirType declared) {
  node.results = (__typeof__(node.results)){0};
  inferNode(&node);
  if (declared.ptr) node.results.items[0] = valueType(f->pool, declared);
  return buildNode(&f->b, &node);
}

static MlirValue addValue(Folder *f, Node node) { return resultAt(addNode(f, node, (MlirType){0}), 0); }

static MlirValue reshape(Folder *f, MlirValue value, Shape shape) {
  Node node = nodeCreate(f->pool, findOp("fuse.reshape"));
  setOperand(&node, "input", value);
  argumentOf(&node, "sizes")->attribute = writeSizes(f->b.context, shape.rank, shape.sizes);
  return addValue(f, node);
}

static MlirValue zerosLike(Folder *f, MlirValue tensor) {
  ValueType type = valueType(f->pool, typeOf(tensor));
  MlirAttribute zero = integerAttribute(&f->b, 0);
  Node node = nodeCreate(f->pool, findOp("fuse.full"));
  setOperand(&node, "value",
             buildValueWith(&f->b, "fuse.constant", mlirAttributeGetType(zero), (Values){0},
                            FIELDS({"value", zero})));
  argumentOf(&node, "sizes")->attribute = writeSizes(f->b.context, type.shape.rank, type.shape.sizes);
  argumentOf(&node, "dtype")->attribute = mlirTypeAttrGet(dtypeElement(f->b.context, type.dtype));
  return addValue(f, node);
}

/// Normalizes a tensor whose first dimension is the channel.
static MlirValue normalize(Folder *f, Node norm, MlirValue tensor) {
  Shape shape = valueType(f->pool, typeOf(tensor)).shape,
        batch = {shape.rank + 1, {exprConstant(f->pool, 1)}};
  for (int i = 0; i < shape.rank; i++) batch.sizes[i + 1] = shape.sizes[i];
  setOperand(&norm, "input", reshape(f, tensor, batch));
  return reshape(f, addValue(f, norm), shape);
}

static bool isDefinedBefore(MlirValue value, MlirOperation op) {
  MlirOperation definer = definerOf(value);
  return !definer.ptr || mlirOperationGetBlock(definer).ptr != mlirOperationGetBlock(op).ptr ||
         mlirOperationIsBeforeInBlock(definer, op);
}

static bool shareBlock(MlirOperation a, MlirOperation b) {
  return mlirOperationGetBlock(a).ptr == mlirOperationGetBlock(b).ptr;
}

static void beginAt(Folder *f, MlirOperation place, OpList replaced) {
  OriginSet origins = originSetIn(f->pool->arena);
  EACH(op, replaced) originSetAdd(&origins, locationOf(*op));
  f->b = builderBefore(f->pool->arena, place);
  f->b.origin = originSetLocation(&origins, f->b.context);
}

static void foldBatchNorm(Folder *f, MlirOperation op) {
  MlirValue sums = operandAt(op, 0);
  MlirOperation producer = definerOf(sums);
  if (!appliesWeights(f, producer, "fuse.convolution") ||
      mlirOpOperandGetNextUse(mlirValueGetFirstUse(sums)).ptr || !shareBlock(producer, op))
    return;
  Node convolution = readNode(f, producer), norm = readNode(f, op), scaling = norm;
  DType dtype = convolution.results.items[0].dtype;
  if (dtype != computeType(dtype) || convolution.requirements.count)
    return; // Narrow weights would be rounded again.
  beginAt(f, op, (OpList){(MlirOperation[]){producer, op}, 2, 2});
  MlirValue zeros = zerosLike(f, operandOf(&norm, "mean")), bias = operandOf(&convolution, "bias");
  if (valueType(f->pool, typeOf(zeros)).dtype != dtype) return;
  setOperand(&scaling, "mean", zeros);
  setOperand(&scaling, "bias", (MlirValue){0});
  setOperand(&convolution, "weight", normalize(f, scaling, operandOf(&convolution, "weight")));
  setOperand(&convolution, "bias", normalize(f, norm, bias.ptr ? bias : zeros));
  mlirValueReplaceAllUsesOfWith(resultAt(op, 0),
                                resultAt(addNode(f, convolution, typeOf(resultAt(op, 0))), 0));
}

/// A product with a matrix of weights, and with a bias for each column or none.
static bool isProjection(Folder *f, MlirOperation op) {
  if (!appliesWeights(f, op, "fuse.matmul") || !isUsed(resultAt(op, 0))) return false;
  Node node = readNode(f, op);
  const ValueType *right = nodeOperand(&node, "right"), *bias = nodeOperand(&node, "bias");
  return right->shape.rank == 2 && !node.requirements.count &&
         (!bias || (bias->shape.rank == 1 && bias->shape.sizes[0] == right->shape.sizes[1]));
}

/// Moves a weight's views before `op`.
static bool bringForward(MlirValue weight, MlirOperation op) {
  MlirOperation view = definerOf(weight);
  if (isDefinedBefore(weight, op)) return true;
  if (operandCount(view) > 1 || (operandCount(view) && !bringForward(operandAt(view, 0), op))) return false;
  mlirOperationMoveBefore(view, op);
  return true;
}

static MlirValue concatenate(Folder *f, OpList ops, int operand) {
  Node node = nodeCreate(f->pool, findOp("fuse.cat"));
  ValueList pieces = {0};
  EACH(op, ops) PUSH(node.arena, pieces, operandAt(*op, operand));
  *argumentOf(&node, "inputs") = (Argument){.count = pieces.count, .values = pieces.items};
  argumentOf(&node, "dim")->attribute = integerAttribute(&f->b, -1);
  return addValue(f, node);
}

static void joinProjections(Folder *f, MlirOperation first) {
  OpList ops = {0};
  PUSH(f->pool->arena, ops, first);
  for (MlirOpOperand use = mlirValueGetFirstUse(operandAt(first, 0)); use.ptr;
       use = mlirOpOperandGetNextUse(use)) {
    MlirOperation op = mlirOpOperandGetOwner(use);
    bool joins = op.ptr != first.ptr && mlirOpOperandGetOperandNumber(use) == 0 && isProjection(f, op) &&
                 operandCount(op) == operandCount(first) && !isDefinedBefore(resultAt(op, 0), first) &&
                 shareBlock(first, op);
    for (int i = 1; joins && i < operandCount(op); i++) joins = bringForward(operandAt(op, i), first);
    if (joins) PUSH(f->pool->arena, ops, op);
  }
  if (ops.count < 2) return;
  beginAt(f, first, ops);
  Node product = readNode(f, first), split = nodeCreate(f->pool, findOp("fuse.split"));
  setOperand(&product, "right", concatenate(f, ops, 1));
  if (nodeHas(&product, "bias")) setOperand(&product, "bias", concatenate(f, ops, 2));
  ExprList lengths = {0};
  EACH(op, ops) PUSH(f->pool->arena, lengths, valueType(f->pool, typeOf(operandAt(*op, 1))).shape.sizes[1]);
  setOperand(&split, "input", addValue(f, product));
  argumentOf(&split, "lengths")->attribute = writeSizes(f->b.context, lengths.count, lengths.items);
  argumentOf(&split, "dim")->attribute = integerAttribute(&f->b, -1);
  MlirOperation pieces = addNode(f, split, (MlirType){0});
  for (int i = 0; i < ops.count; i++) {
    // A copy has the memory that the product had, which strided views rely on. Fusion looks through it.
    Node copy = nodeCreate(f->pool, findOp("fuse.clone"));
    MlirValue original = resultAt(ops.items[i], 0);
    setOperand(&copy, "x", resultAt(pieces, i));
    f->b.origin = locationOf(ops.items[i]);
    mlirValueReplaceAllUsesOfWith(original, resultAt(addNode(f, copy, typeOf(original)), 0));
  }
}

static bool run(Pass *pass) {
  EACH_OP(graph, blockOf(pass->module, 0)) {
    if (!opIs(graph, "fuse.graph")) continue;
    Folder f = {
        .pool = poolFor(pass->arena, graph), .graph = graph, .aliases = aliasesOf(pass->arena, graph)};
    OpList ops = opsWithin(pass->arena, graph);
    EACH(op, ops) {
      if (appliesWeights(&f, *op, "fuse.batch_norm")) foldBatchNorm(&f, *op);
      else if (isProjection(&f, *op)) joinProjections(&f, *op);
    }
    if (f.b.context.ptr) eraseDeadOps(pass->arena, graph);
  }
  return true;
}

const PassInfo FOLD_WEIGHTS_PASS = {
    .name = "fuse-fold-weights",
    .summary = "Fold batch norms into frozen weights, and join products that share an input",
    .run = run};

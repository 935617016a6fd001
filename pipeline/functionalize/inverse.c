#include "pipeline/functionalize/inverse.h"

#include "dialect/infer/infer.h"
#include "dialect/marks.h"
#include "dialect/verify.h"

/// `operands` and `fields` are the op's parameters; its result has `type`.
static MlirValue makeNode(NodeMaker *maker, const char *name, MlirType type, Values operands, Fields fields) {
  MlirOperation op = buildOp(&maker->b, name, (OpParts){operands, {1, &type}, fields, {0}});
  inheritMarks(op, maker->node);
  Node node = nodeFromOp(maker->pool, findOp(name), op);
  if (!node.error) return resultAt(op, 0);
  errorAt(maker->b.arena, maker->b.origin, "fuse.write: the target is a view that cannot be written: %s",
          node.error);
  return (MlirValue){0};
}

static Field sizesField(const NodeMaker *maker, const Shape *shape) {
  return (Field){"sizes", writeSizes(maker->b.context, shape->rank, shape->sizes)};
}

static Field dtypeField(const NodeMaker *maker, DType dtype) {
  return (Field){"dtype", mlirTypeAttrGet(dtypeElement(maker->b.context, dtype))};
}

MlirValue makeConverted(NodeMaker *maker, MlirValue value, MlirType type, bool copies) {
  if (!copies && differInStrides(maker->pool, typeOf(value), type))
    return makeNode(maker, "fuse.alias", type, VALUES(value), (Fields){0});
  ValueType wanted = valueType(maker->pool, type);
  return makeNode(maker, "fuse.full", type, VALUES(value),
                  FIELDS(sizesField(maker, &wanted.shape), dtypeField(maker, wanted.dtype)));
}

static Field inversePermutation(const NodeMaker *maker, Node *permute, int rank) {
  MlirAttribute dims[MAX_RANK] = {0};
  for (int i = 0, dim; i < rank && wrapDim(permute, nodeIntAt(permute, "dims", i), rank, &dim); i++)
    dims[dim] = integerAttribute(&maker->b, i);
  return (Field){"dims", mlirArrayAttrGet(maker->b.context, rank, dims)};
}

static MlirValue updatePiece(NodeMaker *maker, Node *split, int piece, MlirValue base, MlirValue value) {
  Expr start = exprConstant(maker->pool, 0);
  for (int i = 0; i < piece; i++) start = exprAdd(start, nodeSizeAt(split, "lengths", i));
  Fields fields =
      FIELDS({"dim", nodeArgument(split, "dim")->attribute}, {"start", writeSize(maker->b.context, start)},
             {"end", writeSize(maker->b.context, exprAdd(start, nodeSizeAt(split, "lengths", piece)))});
  return makeNode(maker, "fuse.slice_scatter", typeOf(base), VALUES(base, value), fields);
}

/// A view `v` that picks elements is undone by `v_scatter`, which has the same attributes.
static MlirValue scatterBack(NodeMaker *maker, const Node *view, MlirValue base, MlirValue value) {
  const char *name = arenaFormat(maker->b.arena, "%s_scatter", view->info->name);
  if (!findOp(name)) {
    errorAt(maker->b.arena, maker->b.origin,
            "fuse.write: the target is a view by %s, whose elements may share memory", view->info->name);
    return (MlirValue){0};
  }
  LIST(Field) fields = {0};
  for (int i = 1; i < view->info->paramCount; i++)
    PUSH(maker->b.arena, fields, (Field){view->info->params[i].name, view->arguments[i].attribute});
  return makeNode(maker, name, typeOf(base), VALUES(base, value), (Fields)ALL(fields));
}

MlirValue makeUpdated(NodeMaker *maker, MlirValue view, MlirValue base, MlirValue value) {
  MlirOperation op = definerOf(view);
  Node node = nodeFromOp(maker->pool, findOp(opName(op)), op);
  ValueType whole = valueType(maker->pool, typeOf(base)), part = valueType(maker->pool, typeOf(view));
  bool keepsOrder = opIs(op, "fuse.alias") || opIs(op, "fuse.reshape") || opIs(op, "fuse.squeeze") ||
                    opIs(op, "fuse.unsqueeze") ||
                    (opIs(op, "fuse.expand") &&
                     elementTotal(maker->pool, &whole.shape) == elementTotal(maker->pool, &part.shape));
  if (keepsOrder)
    return makeNode(maker, "fuse.reshape", typeOf(base), VALUES(value),
                    FIELDS(sizesField(maker, &whole.shape)));
  if (opIs(op, "fuse.permute"))
    return makeNode(maker, opName(op), typeOf(base), VALUES(value),
                    FIELDS(inversePermutation(maker, &node, whole.shape.rank)));
  if (opIs(op, "fuse.bitcast"))
    return makeNode(maker, opName(op), typeOf(base), VALUES(value), FIELDS(dtypeField(maker, whole.dtype)));
  if (opIs(op, "fuse.split"))
    return updatePiece(maker, &node, (int)mlirOpResultGetResultNumber(view), base, value);
  return scatterBack(maker, &node, base, value);
}

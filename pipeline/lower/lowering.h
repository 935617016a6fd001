// What the lowering of one node works with. A lowering reads as its formula: it begins a nest, reads
// elements, computes, and finishes the nest into a tensor.
#pragma once

#include "dialect/infer/infer.h"
#include "pipeline/linalg/nest.h"
#include "pipeline/lower/scalar.h"

/// A lowered value of the graph.
typedef struct {
  MlirValue value; ///< A builtin tensor or a scalar; null for a constant or a size.
  DType dtype;
  Shape shape;
  MlirAttribute constant;
  Expr size;
  const struct InPlaceDestination *inPlace; ///< As in in_place.h; null for most.
} Tensor;

typedef struct {
  Function *function;
  ExprPool *pool;
  Node *node;
  Table tensors; ///< From a value of the graph to its Tensor.
  LIST(Tensor) results;
  Table updates; ///< The nodes whose results are meant to replace memory that exists.
  bool isUpdate; ///< Whether this node is one.
} Lowering;

typedef struct {
  void (*lower)(Lowering *l);
  Scalar (*body)(Builder *b, const Scalar *operands, DType dtype);
} LoweringRule;

/// Generated, in the order of OP_TABLE.
extern const LoweringRule LOWERING_TABLE[];

#include "generated/lowering_rules.h"

/// Null if absent.
const Tensor *operand(const Lowering *l, const char *name);
const Tensor *operandItem(const Lowering *l, const char *name, int index);
const ValueType *resultType(const Lowering *l, int index);

/// Asks for the order in memory of `type`, in case fusion stores the value.
void noteMemoryOrder(Builder *b, MlirValue value, const ValueType *type);
/// Gives the node its next result, converted and reshaped to its type if need be.
void yieldTensor(Lowering *l, Tensor tensor);
/// A nest over the node's next result.
Nest beginResult(Lowering *l);
void yieldElement(Lowering *l, Nest *nest, Scalar element);
/// The same for the element of the operand `input` at `index`.
void yieldInputAt(Lowering *l, Nest *nest, const Expr *index);

/// The same where no two elements of the result are one of the input, so that a write could go through it.
void yieldViewAt(Lowering *l, Nest *nest, const Expr *index);

/// The index in `input` of the element that `diagonal` or `as_strided` shows at `at`.
void diagonalPosition(Lowering *l, const Expr *at, Expr *index);
void stridedPosition(Lowering *l, const Expr *at, Expr *index);

/// Checks a position that was read from a tensor, for dimension `dim` of the operand `input`. If `wraps`, a
/// negative one counts from the end.
Expr checkedPosition(Lowering *l, Nest *nest, Scalar position, int dim, bool wraps);
/// The index in `input` for a nest over what NumPy's integer indexing by `indices` selects.
void indexedPosition(Lowering *l, Nest *nest, const Indexing *indexing, Expr *index);

/// Gives `sums` plus the operand `bias`, if there is one, whose dimensions end before `biasEnd`.
void yieldWithBias(Lowering *l, Tensor sums, int biasEnd);

/// A nest whose `index` covers `shape`, and whose result has size 1 along `dims`.
Nest beginReduction(Lowering *l, const Shape *shape, DimSet dims);

Scalar readAt(Nest *nest, const Tensor *tensor, const Expr *index, DType as);
/// Reads with broadcasting, at the positions that come before `end`.
Scalar readBroadcast(Nest *nest, const Tensor *tensor, const Expr *end, DType as);
/// `tensor` at `index` where that lies inside it, and `otherwise` elsewhere.
Scalar readInside(Nest *nest, const Tensor *tensor, const Expr *index, Scalar otherwise);
/// Reads at the nest's `index`, with broadcasting.
Scalar readHere(Nest *nest, const Tensor *tensor, DType as);
Scalar readIndex(Nest *nest, Expr index, DType as);

Tensor mapResult(Nest *nest, Scalar element);

typedef enum { REDUCE_SUM, REDUCE_PRODUCT, REDUCE_MAX, REDUCE_MIN } Reducer;
Tensor reduceResult(Nest *nest, Scalar element, Reducer reducer);
/// The value that changes no result of `reducer`.
Scalar identityOf(Builder *b, DType dtype, Reducer reducer);
/// The op of the arith dialect that takes a step of `reducer`.
const char *combinerName(DType dtype, Reducer reducer);

/// `destination`, with the nest's `element` put at `index`. Indices can be equal only along the nest's
/// dimensions `ordered`, where the last element stays, unless there is a `reducer`; then no dtype may be a
/// 16-bit float.
Tensor scatterResult(Nest *nest, const Tensor *destination, const Expr *index, Scalar element, DimSet ordered,
                     const Reducer *reducer);
/// Gives the node the same of its operand `input`, of any dtype. If that views memory which the result is to
/// replace, only the scattered elements are written.
void yieldScatter(Lowering *l, Nest *nest, const Expr *index, Scalar element, DimSet ordered,
                  const Reducer *reducer);
/// The running totals of the nest's elements along `dim`, as `dtype`: theirs, or a narrower float.
Tensor scanResult(Nest *nest, Scalar element, int dim, Reducer reducer, DType dtype);

/// Reduces `tensor` as it is, in the dtype `as`.
Tensor reduceTensor(Lowering *l, const Tensor *tensor, DimSet dims, DType as, Reducer reducer);

/// The number of elements that a reduction combines.
Expr reducedCount(const Lowering *l, const Shape *shape, DimSet dims);
Tensor meanOf(Lowering *l, const Tensor *input, DimSet dims, DType as);
/// The mean of `input` and the sum of squared distances from it, in the dtype `as`.
void centredMoments(Lowering *l, const Tensor *input, DimSet dims, DType as, Tensor *mean, Tensor *squares);

/// `input - greatest`, its exponential, and the sum of that over `dims`.
typedef struct {
  Tensor shifted, weights, total;
} Softmax;
Softmax softmaxParts(Lowering *l, const Tensor *input, DimSet dims, const Tensor *greatest);
/// `type` is as in Nest. This needs no node, so it serves `linalg.softmax` too.
Tensor softmax(Lowering *l, const Tensor *input, int dim, MlirType type);

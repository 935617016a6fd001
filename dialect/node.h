// A node of the op table with its arguments, as shape rules and lowerings see it.
#pragma once

#include "dialect/builder.h"

typedef enum {
  PARAM_VALUE,
  PARAM_TENSOR,
  PARAM_GENERATOR,
  PARAM_TENSORS,
  PARAM_INT,
  PARAM_INTS,
  PARAM_REAL,
  PARAM_STRING,
  PARAM_FLAG,
  PARAM_SIZE,
  PARAM_SIZES,
  PARAM_DTYPE,
} ParamKind;

typedef struct {
  const char *name;
  ParamKind kind;
  bool optional;
} Param;

static inline bool isOperand(const Param *param) { return param->kind <= PARAM_TENSORS; }
static inline bool isList(const Param *param) {
  return param->kind == PARAM_TENSORS || param->kind == PARAM_INTS || param->kind == PARAM_SIZES;
}

typedef enum { PROMOTE_COMMON, PROMOTE_FLOAT, PROMOTE_COMPARE, PROMOTE_LOGICAL, PROMOTE_SELECT } Promotion;
typedef enum { ACCEPTS_ANY, ACCEPTS_NUMBERS, ACCEPTS_FLOATS, ACCEPTS_INTEGERS } Accepts;

typedef struct Node Node;
enum { MAX_PARAMS = 10 };

typedef struct {
  const char *name; ///< With the dialect's prefix.
  int paramCount;
  Param params[MAX_PARAMS];
  bool (*infer)(Node *node);
  Promotion promotion;
  Accepts accepts;
  bool hasSegments;
  bool isView;      ///< The results share memory with the first operand.
  bool isRandom;    ///< Two such nodes are never merged, however equal.
  bool keepsScalar; ///< A second operand of rank 0 is not rounded to a 16-bit float.
} OpInfo;

/// The generated table, sorted by name.
extern const OpInfo OP_TABLE[];
extern const int OP_TABLE_LENGTH;

/// Null if the table has no such op.
const OpInfo *findOp(const char *name);

typedef struct {
  int count; ///< Of operands.
  MlirValue *values;
  ValueType *types;
  MlirAttribute attribute;
} Argument;

/// A fact about sizes that cannot be settled before run time: `value == 0`, or else `value >= 0`.
typedef struct {
  Expr value;
  bool isEquality;
  FuseStatusCode code;
  const char *message;
} Requirement;

struct Node {
  Arena *arena;
  ExprPool *pool;
  const OpInfo *info;
  Argument arguments[MAX_PARAMS]; ///< One for each parameter.
  LIST(ValueType) results;
  LIST(Requirement) requirements;
  const char *error;
};

Node nodeCreate(ExprPool *pool, const OpInfo *info);
/// Reads the arguments of `op`, infers its results and checks them against its result types.
Node nodeFromOp(ExprPool *pool, const OpInfo *info, MlirOperation op);

/// Checks the arguments and fills in `results`. On failure, `error` says why.
bool inferNode(Node *node);
/// Replaces an inferred result by the type that was asked for, which must agree but for strides.
bool declareResult(Node *node, int index, const ValueType *declared);
MlirOperation buildNode(Builder *b, const Node *node);

/// Keeps the first error, and returns false.
bool nodeFail(Node *node, const char *format, ...) __attribute__((format(printf, 2, 3)));
/// Each fails if its fact is provably false, and adds a requirement if it is not provably true.
bool requireEqual(Node *node, Expr a, Expr b, const char *what);
bool requireAtMost(Node *node, Expr a, Expr b, FuseStatusCode code, const char *what);

const Argument *nodeArgument(const Node *node, const char *name);
bool nodeHas(const Node *node, const char *name);
/// Null if absent.
const ValueType *nodeOperand(const Node *node, const char *name);
int64_t nodeInt(const Node *node, const char *name, int64_t absent);
double nodeReal(const Node *node, const char *name);
const char *nodeString(const Node *node, const char *name, const char *absent);
DType nodeDType(const Node *node, const char *name, DType absent);
/// Null if absent.
Expr nodeSize(const Node *node, const char *name);
/// The length of a list of integers or sizes; 0 if absent.
int nodeLength(const Node *node, const char *name);
int64_t nodeIntAt(const Node *node, const char *name, int index);
Expr nodeSizeAt(const Node *node, const char *name, int index);

// Building and parsing graphs.
//
// A graph is used by one thread at a time; different graphs are independent. Strings and lists that
// you pass are copied.
//
// The functions that add to a graph return no status. After the first failure they do nothing and
// return null values, and fuseCompile or fuseGraphTakeError reports that failure.
#pragma once

#include "types.h"

typedef struct FuseGraph FuseGraph;

/// A tensor or a scalar in a graph. It lives as long as the graph.
typedef struct {
  const void *impl;
} FuseValue;

/// A number, or, if `expression` is set, a symbolic size such as `n` or `2*n + 1`.
typedef struct {
  int64_t value;
  const char *expression;
} FuseSize;

typedef struct {
  const FuseValue *items;
  int count;
} FuseValues;

typedef struct {
  const int64_t *items;
  int count;
} FuseInts;

typedef struct {
  const FuseSize *items;
  int count;
} FuseSizes;

typedef struct {
  FuseDType dtype;
  FuseSizes sizes;
  FuseSizes strides; ///< In elements. With none, the layout is row-major.
} FuseType;

// Literals: `FUSE_SIZES(FUSE_SYMBOL("n"), FUSE_SIZE(64))`, `FUSE_INTS(1, 0)`. A list lasts until the end of
// its block in C, and of its statement in C++.
#ifdef __cplusplus
extern "C++" {
#include <initializer_list>
template <typename List, typename Item> List fuseListOf(std::initializer_list<Item> items) {
  return List{items.begin(), static_cast<int>(items.size())};
}
}
#define FUSE_LIST(List, Item, ...) (fuseListOf<List, Item>({__VA_ARGS__}))
#define FUSE_LITERAL(Type) Type
#else
#define FUSE_LIST(List, Item, ...)                                                                           \
  ((List){(Item[]){__VA_ARGS__}, sizeof((Item[]){__VA_ARGS__}) / sizeof(Item)})
#define FUSE_LITERAL(Type) (Type)
#endif
#define FUSE_VALUES(...) FUSE_LIST(FuseValues, FuseValue, __VA_ARGS__)
#define FUSE_INTS(...) FUSE_LIST(FuseInts, int64_t, __VA_ARGS__)
#define FUSE_SIZES(...) FUSE_LIST(FuseSizes, FuseSize, __VA_ARGS__)
#define FUSE_SIZE(number) (FUSE_LITERAL(FuseSize){(number), NULL})
#define FUSE_SYMBOL(text) (FUSE_LITERAL(FuseSize){0, (text)})
/// For an optional operand.
#define FUSE_ABSENT (FUSE_LITERAL(FuseValue){NULL})

/// Stores the value of the symbol `name`, or returns false if it has none.
typedef bool (*FuseSymbolFunction)(void *user, const char *name, int64_t *value);
/// Fails if a symbol has no value, or the arithmetic overflows.
FUSE_API FuseStatus *fuseSizeEvaluate(FuseSize size, FuseSymbolFunction read, void *user, int64_t *value);

FUSE_API FuseStatus *fuseGraphCreate(FuseGraph **graph);

/// Reads MLIR text that holds a `fuse.graph`, or a `func.func` of linalg. `name` stands for
/// the text in messages and origins. `function` may be null if there is one public function, or one
/// called `main`. Nothing can be added to a parsed graph.
FUSE_API FuseStatus *fuseGraphParse(const char *text, size_t length, const char *name, const char *function,
                                    FuseGraph **graph);
FUSE_API FuseStatus *fuseGraphParseFile(const char *path, const char *function, FuseGraph **graph);
/// Names each input of a parsed graph that has no `fuse.name` as the text does: by `%x`, or by `loc("x")`.
FUSE_API FuseStatus *fuseGraphUseArgumentNames(FuseGraph *graph);

/// For a parsed `func.func`, the type of an argument's or a result's elements as MLIR writes it; else null.
/// It lives as long as the graph. A run passes `ui16`, `ui32` and `ui64` as the signed dtype, an 8-bit float
/// as u8, and `complex` as a last dimension of 2.
FUSE_API const char *fuseGraphGetInputElement(const FuseGraph *graph, int index);
FUSE_API const char *fuseGraphGetOutputElement(const FuseGraph *graph, int index);

/// Takes null too. Executables that were compiled from the graph stay valid.
FUSE_API void fuseGraphDestroy(FuseGraph *graph);

/// Returns the first failure, or null, and lets building go on as if the failed call had not been made.
FUSE_API FuseStatus *fuseGraphTakeError(FuseGraph *graph);

/// Receives text in pieces, which do not end with a NUL.
typedef void (*FuseWriteFunction)(void *user, const char *text, size_t length);

/// Writes text, with origins, that fuseGraphParse reads back.
FUSE_API FuseStatus *fuseGraphPrint(FuseGraph *graph, FuseWriteFunction write, void *user);

/// All that is added until the matching pop comes from `origin`, and from the origins pushed before it.
/// Outside any scope, a node's origin is its op's name and a number.
FUSE_API void fuseGraphPushOrigin(FuseGraph *graph, const FuseOrigin *origin);
FUSE_API void fuseGraphPopOrigin(FuseGraph *graph);

/// Inputs are passed to fuseRun in the order in which they were added. A symbol gets its value from
/// the first size, stride or size input that is that symbol alone.
FUSE_API FuseValue fuseGraphAddInput(FuseGraph *graph, FuseType type);
/// An input, such as a weight, whose contents stay the same from run to run. Work on frozen inputs alone,
/// packing included, is done in the first run; see `weights` in FuseRunOptions. The graph must not write it.
FUSE_API FuseValue fuseGraphAddFrozenInput(FuseGraph *graph, FuseType type);
/// A scalar of FUSE_F64, FUSE_I64 or FUSE_BOOL, passed as a tensor of rank 0.
FUSE_API FuseValue fuseGraphAddScalarInput(FuseGraph *graph, FuseDType dtype);
/// An i64 scalar that is the size `symbol`, passed as a tensor of rank 0.
FUSE_API FuseValue fuseGraphAddSizeInput(FuseGraph *graph, const char *symbol);
/// Tells the cost models what `symbol` typically is. Results are right for every value.
FUSE_API void fuseGraphSetSizeHint(FuseGraph *graph, const char *symbol, int64_t hint);

/// `strides` is the layout that the caller of fuseRun provides; with none, it is the value's own.
FUSE_API void fuseGraphAddOutput(FuseGraph *graph, FuseValue value, FuseSizes strides);

/// Scalars. They promote as Python's numbers do: an f16 tensor times a real is f16.
FUSE_API FuseValue fuseGraphAddReal(FuseGraph *graph, double value);
FUSE_API FuseValue fuseGraphAddInteger(FuseGraph *graph, int64_t value);
FUSE_API FuseValue fuseGraphAddBool(FuseGraph *graph, bool value);
FUSE_API FuseValue fuseGraphAddSize(FuseGraph *graph, FuseSize size);

/// A tensor with a copy of `elements`, which are in row-major order.
FUSE_API FuseValue fuseGraphAddLiteral(FuseGraph *graph, FuseDType dtype, FuseInts sizes,
                                       const void *elements);

/// Work for the `callOut` of FuseRunOptions, which is told `target` and `id`. Call-outs run in order, whether
/// or not their results are used. They must not write their inputs.
FUSE_API void fuseGraphAddCallOut(FuseGraph *graph, const char *target, int64_t id, FuseValues inputs,
                                  const FuseType *types, FuseValue *results, int resultCount);
/// The same, with the reason that the graph has no op for the work. Explanations and strict regions show it.
FUSE_API void fuseGraphAddCallOutWithReason(FuseGraph *graph, const char *target, int64_t id,
                                            const char *reason, FuseValues inputs, const FuseType *types,
                                            FuseValue *results, int resultCount);

// Writes and order. A view shares the memory of its operand. Reads, writes and call-outs take effect in the
// order in which they were added, unless they have sequence numbers.

/// Stores `value`, converted and broadcast, in the memory that `target` views, and returns `target`. If that
/// is an input's, fuseRun writes the caller's tensor.
FUSE_API FuseValue fuseGraphAddWrite(FuseGraph *graph, FuseValue target, FuseValue value);

/// Gives the nodes that are added from now on this place in the order.
FUSE_API void fuseGraphSetSequence(FuseGraph *graph, int64_t sequence);
/// A tensor that can be used before the node that gives it has been added. It is then a view of `value`.
FUSE_API FuseValue fuseGraphAddPlaceholder(FuseGraph *graph, FuseType type);
FUSE_API void fuseGraphResolvePlaceholder(FuseGraph *graph, FuseValue placeholder, FuseValue value);

// Scalars that are computed, and checks. Each runs as early as its operands allow.

/// The one element of a tensor, as an f64, an i64 or a bool.
FUSE_API FuseValue fuseGraphAddItem(FuseGraph *graph, FuseValue tensor);
FUSE_API FuseValue fuseGraphAddDim(FuseGraph *graph, FuseValue tensor, int64_t dim);
/// Python's arithmetic on two scalars: `add`, `sub`, `mul`, `floordiv`, `mod`, `min`, `max`, `truediv`, `eq`,
/// `ne`, `lt`, `le`, `gt`, `ge`, `and` or `or`; or on one: `not`, `neg`, `int` or `float`.
FUSE_API FuseValue fuseGraphAddArith(FuseGraph *graph, const char *kind, FuseValues operands);
/// A run fails with FUSE_ERROR_ASSERTION unless `condition`, a bool or a tensor of one, is true.
FUSE_API void fuseGraphAddAssert(FuseGraph *graph, FuseValue condition, const char *message);
/// The same unless an integer is at least `*min` and at most `*max`; either may be null.
FUSE_API void fuseGraphAddConstraint(FuseGraph *graph, FuseValue value, const int64_t *min,
                                     const int64_t *max);

// Branches and loops. What is added between two of these calls is in a block: it may use and write values
// from outside, and cannot be used outside. A condition is a bool or a tensor of one. Tensors are passed on
// as copies, and keep their dtypes and sizes. `results` and `carried` get a value for each.

FUSE_API void fuseGraphBeginIf(FuseGraph *graph, FuseValue condition);
FUSE_API void fuseGraphBeginElse(FuseGraph *graph, FuseValues yielded);
FUSE_API void fuseGraphEndIf(FuseGraph *graph, FuseValues yielded, FuseValue *results);

/// Begins the block that computes the condition.
FUSE_API void fuseGraphBeginWhile(FuseGraph *graph, FuseValues initial, FuseValue *carried);
FUSE_API void fuseGraphBeginLoopBody(FuseGraph *graph, FuseValue condition, FuseValue *carried);
FUSE_API void fuseGraphEndWhile(FuseGraph *graph, FuseValues next, FuseValue *results);

/// Drops the innermost branch or loop that has not ended, with all that was added to it.
FUSE_API void fuseGraphAbandonBlock(FuseGraph *graph);

/// What is added until the matching end is led to one kernel, whatever that costs. If `checked`, fuseCompile
/// fails at `origin` unless that succeeds. Regions may nest. `origin` may be null for the current one.
FUSE_API void fuseGraphBeginStrict(FuseGraph *graph, const FuseOrigin *origin, bool checked);
FUSE_API void fuseGraphEndStrict(FuseGraph *graph);
/// A number for the innermost open region, with which it can be opened again for more nodes; 0 if there is
/// none.
FUSE_API int fuseGraphGetStrictRegion(const FuseGraph *graph);
FUSE_API void fuseGraphResumeStrict(FuseGraph *graph, int region);

/// An argument of fuseGraphAddOp. The parameter's kind says which field is read.
typedef struct {
  bool present;
  FuseValues values; ///< A tensor, a scalar, a generator or a list of tensors.
  FuseInts ints;
  FuseSizes sizes; ///< A size, a list of sizes, or a string as the `expression` of one size.
  int64_t integer; ///< An integer, a flag or a dtype.
  double real;
} FuseArgument;

/// Adds any op of ops.h by its name, such as `fuse.add`, with an argument for each parameter.
/// `types` may be null; otherwise it gives the layouts of the results, and their dtypes and sizes are
/// checked. `resultCount` may be less than the op has.
FUSE_API void fuseGraphAddOp(FuseGraph *graph, const char *name, const FuseArgument *arguments,
                             int argumentCount, const FuseType *types, FuseValue *results, int resultCount);

// A function of linalg on tensors while ops are added to it.
//
// Its attribute `fuse.signature` is a function type of the dialect's types. That names each symbolic
// size and gives the layout of each argument and result, which builtin tensors cannot.
#pragma once

#include "dialect/builder.h"

#define SIGNATURE_ATTRIBUTE "fuse.signature"
/// A dictionary of what each symbol typically is.
#define HINTS_ATTRIBUTE "fuse.hints"
/// On a linalg op: the dimensions of its result from outermost to innermost, should it be stored.
#define ORDER_ATTRIBUTE "fuse.memory_order"
/// On a linalg op: a dimension of its result whose elements are accessed together, and so should not fall in
/// one set of a cache. Should it be stored, that stride may get a line more.
#define SKEW_ATTRIBUTE "fuse.skew"
/// On a function: the arguments that it writes. Its last results, beyond the signature's, are their new
/// contents.
#define WRITES_ATTRIBUTE "fuse.writes"
/// On a linalg op: it runs for the sake of its assertions, where it stands, though nothing uses its result.
#define CHECK_ATTRIBUTE "fuse.check"
/// On an `scf.if` or an `scf.while` whose blocks hold kernels: a function type whose results describe the
/// op's, and the arguments of its blocks. Its condition is read from a tensor of rank 0, and a loop's test
/// passes on its arguments as they are.
#define LAYOUTS_ATTRIBUTE "fuse.layouts"
/// On an op of a strict region that cannot be in its kernel: the node's signature, and why.
#define UNFUSED_ATTRIBUTE "fuse.unfused"
/// On a linalg op: fusion gives it a kernel of its own, for one of these reasons.
#define STORED_ATTRIBUTE "fuse.stored"
#define STORED_FROZEN "frozen"
#define STORED_OPERAND "operand"
#define STORED_TRANSPOSED "transposed"
#define STORED_PER_CHANNEL "per_channel"
/// On a pointwise op that contractions compute themselves, since its operands are smaller than its result.
#define DECODER_ATTRIBUTE "fuse.decoder"
/// On the linalg ops of one attention, which make one kernel: their roles. The statistic is a second result.
#define ATTENTION_ATTRIBUTE "fuse.attention"
#define ATTENTION_RESULT "result"
#define ATTENTION_STATISTIC "statistic"
#define ATTENTION_PART "part"
/// On a kernel: the origin of the consumer that its `boundary` is about.
#define CONSUMER_ATTRIBUTE "fuse.consumer"

/// Whether the op has this string for one of the attributes above.
static inline bool isMarked(MlirOperation op, const char *attribute, const char *text) {
  MlirAttribute mark = op.ptr ? attributeOf(op, attribute) : (MlirAttribute){0};
  return mark.ptr && mlirAttributeIsAString(mark) && refIs(mlirStringAttrGetValue(mark), text);
}

/// Null if the function has none.
MlirType signatureOf(MlirOperation function);
/// The same for a `fuse.call_out`.
MlirType callSignature(MlirOperation call);
/// The same for an op with LAYOUTS_ATTRIBUTE.
MlirType layoutsOf(MlirOperation op);
/// How many arguments the function writes, and the position of each.
int writeCount(MlirOperation function);
int writtenArgument(MlirOperation function, int index);
/// A pool that knows the function's hints.
ExprPool *poolFor(Arena *arena, MlirOperation function);
/// The `func.func` ops of a module that have a signature.
OpList compiledFunctions(Arena *arena, MlirOperation module);

/// The ops of a function's body, and of its branches and loops, each before those within it.
OpList stepsOf(Arena *arena, MlirOperation function);

typedef struct {
  Builder b; ///< Where tensor ops go.
  ExprPool *pool;
  MlirOperation op;
  MlirOperation sizesEnd; ///< Sizes are computed before this placeholder, so they dominate all else.
  Table sizeValues;
  Table facts;  ///< For those who assert sizes: from a fact to the block that last checked it.
  Expr unbound; ///< A symbol that was needed, and that no argument gives a value.
} Function;

Function openFunction(ExprPool *pool, MlirOperation function);
/// Emits an error and returns false if a symbol was unbound.
bool closeFunction(Function *f);

/// An `index` for an expression of symbols.
MlirValue sizeValue(Function *f, Expr size);
MlirValue emptyTensor(Function *f, MlirType type, const Shape *shape);
/// Makes the call fail before any kernel runs, unless `value` is 0 (or, if not `isEquality`, at least 0).
void assertSize(Function *f, Expr value, bool isEquality, FuseStatusCode code, const char *message);

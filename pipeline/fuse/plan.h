// Which ops go into which kernel, decided before any IR is changed.
//
// The vectorizer can compute any member of a kernel at any index, so every plan gives right results.
// The rules here only weigh computing a value where it is needed against storing it.
//
// Ops are visited from last to first. By then each of an op's consumers has its kernels, and has said
// at which indices, in terms of their loops, it needs the op's result. Kernels are numbered as they
// are made and run from the highest number down, so no merge can form a cycle.
#pragma once

#include "pipeline/linalg/analysis.h"
#include "pipeline/linalg/scalar_ops.h"

#include <fuse-mlir/executable.h>

/// Why a value is stored instead of being computed by the kernel that needs it.
typedef enum {
  REFUSE_NONE,
  REFUSE_RESULT,
  REFUSE_RESULT_READ_LATER,
  REFUSE_OUTSIDE_USE,
  REFUSE_DISABLED,
  REFUSE_KERNEL_FULL,
  REFUSE_INDEX_COMPLEX,
  REFUSE_RECOMPUTED,
  REFUSE_REDUCTION_REPEATED,
  REFUSE_LOOPS_DIFFER,
  REFUSE_TOO_FEW_ROWS,
  REFUSE_CONTRACTION_OPERAND,
  REFUSE_CONTRACTION_CONSUMER,
  REFUSE_CHECK,
  REFUSE_ORDERED,
  REFUSE_ORDERED_CONSUMER,
  REFUSE_OVERWRITTEN,
  REFUSE_OTHER_GROUP,
  REFUSE_LEAVES_REGION,
  REFUSE_NO_COMMON_LOOPS,
  REFUSE_FROZEN,
  REFUSE_TRANSPOSED,
  REFUSE_PER_CHANNEL,
  REFUSE_ATTENTION,
} Refusal;

const char *refusalText(Refusal refusal);

typedef struct Kernel Kernel;
typedef LIST(int) LoopOrder;

/// An outermost strict region. Its ops are led to one kernel, whatever that costs.
typedef struct {
  Kernel *home;
  bool isAnchored; ///< It starts a kernel of its own, since sharing one with a consumer has failed.
} Region;

/// A place where a kernel needs the results of an op.
typedef struct {
  Kernel *kernel;
  Expr byLoop[MAX_NEST_LOOPS]; ///< The op's parallel loops, in terms of the kernel's.
  LoopSet enclosing;           ///< The kernel's loops around the use.
  double share;                ///< The part of their iterations that reach the use.
  bool inReduction, inContraction;
  bool isForced;                     ///< The kernel is the home of the op's region.
  const struct FusionNode *consumer; ///< The op that reads it, looking through views.
} Use;

/// An op of the block that makes tensors, or has an effect.
typedef struct FusionNode {
  MlirOperation op;
  const Structured *s; ///< Null unless the vectorizer can take it.
  double elements;
  double inlineCost; ///< For an element, with that of the producers that only it uses.
  bool isFree;       ///< Only moves or makes up elements.
  bool isPosition;   ///< Sums and products of positions, which a kernel takes as indices.
  /// What siblings are recognized by: the large tensor behind it, and the loops reduced on the way.
  const void *source;
  LoopSet reducedSource;
  LIST(Use) uses;
  /// The highest number among its consumers that need it in memory; -1 if none, 0 for the return.
  int storedFor;
  MlirValue whole; ///< The tensor whose elements it rearranges, all of them, if that is all it does.
  /// For a result that only copies what other ops use too: that op, and the other way round.
  struct FusionNode *original, *copy;
  /// The kernel that overwrites a tensor that it reads, or 0. It must be in one that runs before.
  int deadline;
  Region *region;
  MlirAttribute group;
} FusionNode;

typedef struct {
  MlirValue value;
  LoopOrder loops;
} Output;

struct Kernel {
  int number;
  MlirOperation step;    ///< If set, this stands for a call-out, a branch or a loop.
  const char *reference; ///< If set, why it is not vector code.
  Refusal boundary;
  const FusionNode *consumer; ///< The op that `boundary` is about, or null.
  LIST(FusionNode *) members; ///< From last to first.
  LIST(Output) outputs;

  ExprList extents;    ///< By loop number.
  int high[MAX_LOOPS]; ///< A loop in `split` has become loops `high` and `high + 1`.
  LoopSet split;
  LoopSet shared; ///< The loops that all outputs have, and that threads divide.
  bool pinned;    ///< A reduction or output relies on `shared` staying as it is.
  bool hasContraction, isAttention;
  bool isOrdered; ///< Its root is an op of ordered.h.
  MlirAttribute group;
  const FusionNode *root;
};

typedef struct Plan {
  Analysis *analysis;
  MlirBlock block;
  FuseMode mode;
  Table nodes, siblings;
  Table overwriters;      ///< From a tensor to the kernel that scatters into it.
  Interner gathered;      ///< An identity for each index from data, at each position where it is computed.
  Table *regions;         ///< From a tag to its Region.
  LIST(Kernel *) kernels; ///< From last to first.
} Plan;

/// Plans the body of the function, or a block of a branch or a loop. What `regions` has stays anchored.
Plan planKernels(Analysis *a, MlirBlock block, FuseMode mode, Table *regions);

// In nodes.c.

typedef LIST(FusionNode *) NodeList;

/// The ops that have to be placed, in order, with their costs.
NodeList findNodes(Plan *plan);
/// Null if the tensor is not made by an op of the block.
FusionNode *producerOf(const Plan *plan, MlirValue tensor);
int deadlineOf(const Plan *plan, const FusionNode *node);

// In loops.c: a kernel's loops, which are split as views need it.

int addLoop(Kernel *kernel, Expr extent);
Expr loopOf(const Kernel *kernel, int loop);
/// Each of these brings something up to date with the splits made so far.
LoopSet currentLoops(const Kernel *kernel, LoopSet loops);
LoopOrder currentOrder(const Kernel *kernel, Arena *arena, LoopOrder loops);
/// This one also splits more loops, where that removes a division.
Expr currentIndex(Kernel *kernel, Expr index);
double tripsOf(const Kernel *kernel, LoopSet loops);
LoopSet setOf(LoopOrder loops);
/// Finds the loops whose digits make `position`, if it takes each value below `total` once.
bool findLinearized(Expr position, Expr total, LoopOrder *loops);

// In rules.c.

/// The loops that a use's index varies with.
LoopSet useLoops(const FusionNode *node, const Use *use);
/// Judges the uses of one kernel, or of all if `only` is null.
Refusal whyNotInline(const Plan *plan, const FusionNode *node, const Kernel *only, bool couldJoin);
/// The consumer that a refusal to fuse `node` is about, or null.
const FusionNode *blamedConsumer(const Plan *plan, const FusionNode *node, Refusal refusal);
/// Judges an extra output of `use`'s kernel over `loops`.
Refusal whyNotOutput(const Plan *plan, const FusionNode *node, const Use *use, LoopSet loops);
/// Whether the node must stay out of the kernel, whatever its uses are.
Refusal whyApart(const Plan *plan, const FusionNode *node, const Kernel *kernel);
/// Whether it has a value for each channel of a sum over groups. Such sums share a kernel only with each
/// other.
bool isPerChannel(const FusionNode *node);
bool isLongReduction(const FusionNode *node);
bool isFull(const Kernel *kernel);

// In materialize.c.

/// Replaces the planned ops by kernels.
bool materializeKernels(const Plan *plan);

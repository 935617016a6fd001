// All that the compiler knows of a CPU. It follows from the target alone, so the cache key covers it.
//
// There is no count of cores, because results must not depend on threads.
#pragma once

#include "jit/runtime/abi.h"
#include "pipeline/machine/target.h"

#include <fuse-mlir/types.h>

typedef struct {
  /// How much of each cache one operand of a loop can count on, beside the others.
  int64_t l1Bytes, l2Bytes;
  /// How many bytes ahead to prefetch: a stream from memory, and a panel from the L2 cache.
  int64_t streamAhead, panelAhead;
  int64_t longestRowAhead; ///< In bytes: the longest row that is prefetched whole, while the one before runs.
  /// The hardware keeps up with a contiguous stream, and more requests only get in its way.
  bool followsStreams;
} Caches;

/// What limits a tile of accumulators.
typedef struct {
  double fmasPerCycle, fmaLatency, loadsPerCycle, l2BytesPerCycle;
} Pipes;

/// In simple vector instructions, as in scalar_ops.h.
typedef struct {
  double transpose, horizontalSum; ///< For a vector.
  /// For a lane: at a fixed stride, and at computed indices that lie within a register or further apart.
  double gather, nearbyGather, farGather, scatter;
  /// For Winograd's method, in multiplications: reading a weight from memory, and transforming an element.
  double weightRead, transform;
  double maskedStore; ///< Of 32 bits a lane or more. Without AVX-512, no CPU has one for narrower lanes.
  /// The most that a loop's body costs for four copies of it to gain: any body, and one with functions, which
  /// are long chains, for each of them.
  double tinyBody, functionBody;
} Costs;

typedef struct {
  int64_t rows, columns;
} Extents;

typedef struct {
  int64_t kc; ///< A matrix product's blocks have the names of BLIS.
  /// Where all panels stay in the L2 cache, where each is read from beyond it, and where each is copied.
  int64_t cachedMc, streamedMc, copiedMc;
  /// Of a tile that is transposed: any, and one that is alone in a large kernel. Rows are whole cache lines.
  Extents transposed, largeTransposed;
  /// Of a column reduction: those that are added in registers before the totals in memory are updated. Each
  /// is a stream for the hardware prefetcher.
  int64_t columnRows;
} Blocking;

/// An instruction that sums `k` products for each lane of 32 bits. If `sum` has 16, each half takes half of
/// them.
typedef struct {
  const char *intrinsic, *feature;
  int vectorBits;
  FuseDType left, right, sum;
  int k;
  bool accumulates; ///< Its first operand is a total.
  /// Its four lanes are two rows by two columns, and each operand has `k` factors for two of those.
  bool isMatrix;
} DotInstruction;

/// A page of facts. intel.c, amd.c and arm.c hold them.
typedef struct {
  Caches caches;
  Pipes pipes;
  Costs costs;
  Blocking blocking;
  const DotInstruction *dots; ///< For floats: those that beat plain multiplication, up to one with no name.
} Family;

typedef struct {
  Target target;
  int lanes; ///< 32-bit elements in a register. Every type is vectorized this many at a time.
  bool hasFma;
  /// An FMA takes a factor from any lane of a register, so one load serves several steps along K.
  bool multipliesByLane;
  bool pairsRows; ///< Tiles multiply two rows at once, from one register. Only machineForDot sets it.
  const char *registerName; ///< Without its number.
  Caches caches;
  Pipes pipes;
  Costs costs;
  Blocking blocking;
  LIST(const DotInstruction *) dots; ///< Those that it has, best first.
} Machine;

/// Emits an error before it returns false.
bool readMachine(Arena *arena, MlirOperation module, Machine *machine);
/// The best instruction for these types, or null.
const DotInstruction *findDot(const Machine *machine, FuseDType left, FuseDType right, FuseDType sum);
/// The instruction on matrices that does the work of four of `dot`, in the time of two; or null.
const DotInstruction *findMatrixDot(const Machine *machine, const DotInstruction *dot);
/// As tiles of this instruction see it: one that does not accumulate takes a register for its products. `dot`
/// may be null.
const Machine *machineForDot(Arena *arena, const Machine *machine, const DotInstruction *dot);

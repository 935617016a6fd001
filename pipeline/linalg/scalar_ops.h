// The scalar ops that can be vectorized, and what each costs.
#pragma once

/// The vectorizer's own combiner: `arith.maxnumf` for a total that is never NaN, which is one instruction.
#define GREATER_NUMBER "fuse.max"
/// Also `arith.maximumf` and `arith.minimumf` where the sign of a zero does not matter.
#define LOOSE_MAXIMUM "fuse.maximum"
#define LOOSE_MINIMUM "fuse.minimum"
/// Its own op too: the machine's dot instruction number `detail`, on factors that lie side by side in i32s. A
/// third operand is added.
#define DOT_PRODUCT "fuse.dot"
/// An integer of twice the width, with the first operand as its low half.
#define JOIN_HALVES "fuse.join"
/// Lanes of two vectors by turns, from their first halves or their second. `detail` is a Zip.
#define ZIP_LANES "fuse.zip"
typedef enum { ZIP_SECOND = 1, ZIP_PAIRS = 2 } Zip;
/// The two bytes of an i16 as the halves of an i32, with their signs if `detail` is set.
#define WIDEN_PAIR "fuse.widen"
/// `x * y + z`, with one rounding or two.
#define MULTIPLY_ADD "fuse.muladd"
/// And the lane `detail` of a load that gives several elements.
#define LANE_OF "fuse.lane"

/// The `detail` of a `math.exp` of f32. Only the first kind gives denormals.
typedef enum {
  EXP_EXACT,
  EXP_FLUSHED,          ///< Results below 1.42 times the least normal float are 0.
  EXP_OF_WEIGHT,        ///< The same, for an operand that is never positive.
  EXP_OF_RAISED_WEIGHT, ///< For such an operand, times 2^RAISED_BITS. Operands below -110 count as -110.
} ExpKind;
enum { RAISED_BITS = 64 };

typedef struct {
  const char *name;
  /// In simple vector instructions, from the throughput of AVX-512 on Ice Lake.
  int cost;
  /// For a function that a library computes: its name in libm, and Sleef's suffix for its accuracy.
  const char *function, *accuracy;
} ScalarOp;

/// Null if the vectorizer does not know the op.
const ScalarOp *findScalarOp(const char *name);

/// What an element of a stored tensor costs, in the same units.
enum { STORE_COST = 8, LOAD_COST = 4 };

// What the parts of fuse-arrange share. The pass visits a function's ops from first to last.
#pragma once

#include "pipeline/linalg/trace.h"
#include "pipeline/machine/machine.h"

typedef struct {
  Analysis *analysis;
  Function *function; ///< Its builder is before the op that is being visited.
  const Machine *machine;
  Table frozen;           ///< The values that follow from frozen arguments and constants alone.
  Table layouts;          ///< From a tensor to its Layout.
  Table intervals;        ///< For intervalOf.
  ValueList storedLevels; ///< The left operands of integer products.
  Interner perChannel;    ///< What group_sums.c has stored for each channel.
} Arranger;

/// False once the function has been arranged, or has kernels.
bool isUnarranged(Arena *arena, MlirOperation function);

// In frozen.c.

/// Returns whether there are any.
bool noteFrozenArguments(Arranger *r);
/// Whether the op is a large literal, which is how other compilers hand over a model's weights.
bool isWeightLiteral(MlirOperation op);
bool isFrozen(const Arranger *r, MlirValue value);
/// Also moves a frozen op out of any branch or loop.
void noteFrozen(Arranger *r, MlirOperation op);
/// Has fusion store the last of the frozen work that `op` needs, so that it can be done once.
void storeFrozenOperands(Arranger *r, MlirOperation op);
/// `why` is the value of STORED_ATTRIBUTE.
void keepStored(MlirValue tensor, const char *why);

// In layouts.c.

typedef struct {
  int innermost; ///< The dimension along which memory is contiguous, or -1.
  bool isChosen; ///< By this pass, so that what is computed from the tensor should follow it.
} Layout;

Layout tensorLayout(Arranger *r, MlirValue tensor);
/// The largest read; among equals, one whose layout was chosen.
const Access *leadingRead(Arranger *r, const Structured *s);
/// Gives the op's results the layout of the chosen one that it reads; if `follows`, of any that it reads.
void noteLayout(Arranger *r, MlirOperation op, bool follows);
/// Puts the dimensions of `tensor` along which `outer` and then `inner` run last in memory.
void chooseLayout(Arranger *r, const Access *tensor, LoopSet outer, LoopSet inner);

// In operands.c.

/// Null unless a structured op that the vectorizer takes gives the tensor.
const Structured *structuredSource(Arranger *r, MlirValue tensor);
double elementsOfTensor(Arranger *r, MlirValue tensor);
/// Converts a whole number that the new type can hold. It leaves a value of that type as it is.
MlirValue convertWhole(Builder *b, MlirValue x, MlirType type);
/// Steps back over views and fills, whose shapes make a scalar seem to vary where it does not.
Place behindBroadcasts(Arranger *r, Place p);
/// Whether each dimension is covered by a loop of its own.
bool isPlain(Arranger *r, const Access *access);
/// Whether a reduction that `isWanted` reads the result, through a few pointwise ops at most.
bool leadsTo(Arranger *r, const Structured *s, bool (*isWanted)(const Structured *));
/// The dimension that the loop alone covers, or -1.
int dimOf(Arranger *r, const Access *access, Expr loop);
/// The loops of a reduction, in a nest over its result. Those of the sum are 0.
void bindResult(const Structured *s, const Expr *index, Expr *byLoop);
void replaceOperand(Arranger *r, const Structured *s, MlirValue old, MlirValue replacement);
/// Notes an op that this pass has built, with the destination that came with it.
MlirValue noteNew(Arranger *r, MlirValue tensor);
/// Has fusion store an op's result, and returns that.
MlirValue storeOperand(Arranger *r, MlirValue tensor);
/// Has `user` read a copy of the tensor in which `loops` run along the innermost dimension, and returns it.
MlirValue transposedCopy(Arranger *r, const Structured *user, Access access, LoopSet loops);

/// In mixed.c. Where the op leads to a reduction, has it read all of its large operands in one order.
void alignLayouts(Arranger *r, MlirOperation op);

/// In short_sums.c. Transposes the operands of a reduction over a few elements, where they are reused.
void transposeShortSums(Arranger *r, MlirOperation op);

/// In group_sums.c. Replaces a sum over groups of the innermost dimension by two, and returns true.
bool sumChannelsFirst(Arranger *r, MlirOperation op);

// In decoders.c.

/// Null unless a pointwise op gives the tensor, and may be fused anywhere.
const Structured *pointwiseSource(Arranger *r, MlirValue tensor);
bool isDecoded(Arranger *r, MlirValue tensor);
void markDecoder(MlirOperation op);
/// Has contractions compute the tensor from its sources, where those lie.
void decodeInPlace(Arranger *r, MlirValue tensor);

// In contractions.c.

/// Narrower results are better served by dot products of floats.
static const double MIN_COLUMNS = 4;

/// A contraction of two operands, of which the right one is indexed by plain loops.
typedef struct {
  const Structured *s;
  Access left, right;
  LoopSet rows, columns, batches; ///< The parallel loops of the left operand, of the right one, and of both.
  bool slides;                    ///< Whether the left one is read through a window.
  bool isTransformed; ///< The right one is computed for this product, and so may as well be stored in panels.
  const DotInstruction *dot; ///< If set, the operands are in its types.
} ContractionOp;

bool matchContraction(Arranger *r, MlirOperation op, ContractionOp *product);
double tripsOfLoops(const Structured *s, LoopSet loops);
/// The steps along which the left operand is contiguous, if any.
LoopSet contiguousK(Arranger *r, const ContractionOp *product);
/// The outermost loop around the product in which its right operand stays the same, or null.
MlirOperation repeatingLoop(const ContractionOp *product);
/// Has the left operand be read from a copy in which `loops` run innermost, unless it lies so, and returns
/// it. Padding stays a guard, and is applied after the copy.
MlirValue withInnermost(Arranger *r, const ContractionOp *product, LoopSet loops);
/// Lays out the operands and the result as the schedules read them best.
void arrangeContraction(Arranger *r, const ContractionOp *product);

/// In integers.c. Replaces the product, and returns true, if both operands are quantized.
bool useIntegers(Arranger *r, const ContractionOp *product);

/// In narrow_windows.c. Replaces a convolution of 16-bit floats, and returns true, if its operands are
/// quicker in another form.
bool convertWindows(Arranger *r, const ContractionOp *product);

/// In winograd.c. Replaces the product, and returns true, if fewer multiplications can give it.
bool useWinograd(Arranger *r, const ContractionOp *product);

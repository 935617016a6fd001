// Lazy tensors: calling an op records it, and a read or a sync runs all that is pending as one graph.
//
// A FuseLazy and its tensors are used by one thread at a time; different ones are independent.
//
// The functions that record return no status. After the first failure they do nothing and return null,
// until a function that returns a status has handed that failure over.
#pragma once

#include "executable.h"

typedef struct FuseLazy FuseLazy;
/// A tensor or a scalar of a FuseLazy. It counts its references, and a new one has one.
typedef struct FuseTensor FuseTensor;

typedef struct {
  FuseTensor *const *items;
  int count;
} FuseTensors;
#define FUSE_TENSORS(...) FUSE_LIST(FuseTensors, FuseTensor *, __VA_ARGS__)

/// Each function that ends in `At` has a macro without that ending, which passes this as its `file` and
/// `line`. They are the origin of the op, and begin its error messages.
#define FUSE_HERE __FILE__, __LINE__

/// A random op reads both, and adds one to `offset`.
typedef struct {
  int64_t seed, offset;
} FuseGenerator;

/// Set `structSize` to `sizeof(FuseLazyOptions)`. Zero is the default for every other field.
typedef struct {
  size_t structSize;
  FuseMode mode;
  int threads;
  int64_t seed;       ///< Of the generator that random ops use when theirs is null.
  int maxPending;     ///< A call syncs first if this many have been made since the last sync; 65,536.
  int maxExecutables; ///< How many are kept, of those used last; 128.
} FuseLazyOptions;

/// `options` may be null.
FUSE_API FuseStatus *fuseLazyCreate(const FuseLazyOptions *options, FuseLazy **lazy);
/// Takes null too. Frees all its tensors, and runs nothing. What fuseLazyToDLPack gave stays valid.
FUSE_API void fuseLazyDestroy(FuseLazy *lazy);

/// Returns the first failure, or null, and lets recording go on as if the failed call had not been made.
FUSE_API FuseStatus *fuseLazyTakeError(FuseLazy *lazy);

/// Computes every tensor that has a reference and is pending, and makes the pending writes. If that fails,
/// tensors go back to their values at the last sync, and those that had none can only be overwritten.
/// Elements that were to be written through a view, or in shared memory, are then undefined.
FUSE_API FuseStatus *fuseLazySync(FuseLazy *lazy);

// References. These take null too.

FUSE_API FuseTensor *fuseTensorRetain(FuseTensor *tensor);
FUSE_API void fuseTensorRelease(FuseTensor *tensor);

/// The pop releases one reference of each tensor that was made since the matching push, and is still alive.
/// Retain a tensor to keep it beyond that.
FUSE_API void fuseLazyPushScope(FuseLazy *lazy);
FUSE_API void fuseLazyPopScope(FuseLazy *lazy);

// Data in and out.

/// A tensor with a copy of `elements`, which are in row-major order.
FUSE_API FuseTensor *fuseLazyFromDataAt(const char *file, int line, FuseLazy *lazy, FuseDType dtype,
                                        FuseInts sizes, const void *elements);
#define fuseLazyFromData(...) fuseLazyFromDataAt(FUSE_HERE, __VA_ARGS__)

/// Shares the memory of a CPU tensor with any strides: a sync reads it, and makes pending writes in it.
/// The deleter, which may be null, is called once the memory is no longer needed, or if this call fails.
FUSE_API FuseTensor *fuseLazyFromDLPackAt(const char *file, int line, FuseLazy *lazy,
                                          DLManagedTensor *shared);
#define fuseLazyFromDLPack(...) fuseLazyFromDLPackAt(FUSE_HERE, __VA_ARGS__)

/// Syncs, and copies the elements in row-major order. `bytes` must be their size.
FUSE_API FuseStatus *fuseLazyRead(FuseLazy *lazy, FuseTensor *tensor, void *elements, size_t bytes);
/// Syncs, and shares the tensor's memory as above; for a view, that of a copy. The caller calls the deleter,
/// from any thread.
FUSE_API FuseStatus *fuseLazyToDLPack(FuseLazy *lazy, FuseTensor *tensor, DLManagedTensor **shared);

/// Scalars, which promote as Python's numbers do. They are passed at run time, so a new value compiles
/// nothing.
FUSE_API FuseTensor *fuseLazyReal(FuseLazy *lazy, double value);
FUSE_API FuseTensor *fuseLazyInteger(FuseLazy *lazy, int64_t value);
FUSE_API FuseTensor *fuseLazyBool(FuseLazy *lazy, bool value);
/// The same scalar as a constant of the code, such as an exponent. Each value compiles anew.
FUSE_API FuseTensor *fuseLazyConstant(FuseLazy *lazy, FuseTensor *scalar);

// Sizes.

typedef struct {
  FuseDType dtype;
  int rank;
  FuseSize sizes[FUSE_MAX_RANK];
} FuseShape;

/// Computes nothing. Each size has its `value`, and a symbolic one has its `expression` too, which lasts
/// until the next call that takes `lazy`.
FUSE_API FuseStatus *fuseLazyGetShape(FuseLazy *lazy, FuseTensor *tensor, FuseShape *shape);

/// Gives `symbol`, of which there may be 64, its value in sizes and in arguments such as a slice's bounds.
/// One executable serves all its values. A new value syncs if anything pending uses the old one, which
/// becomes a constant in the tensors that exist.
FUSE_API void fuseLazySetSymbolAt(const char *file, int line, FuseLazy *lazy, const char *symbol,
                                  int64_t value);
#define fuseLazySetSymbol(...) fuseLazySetSymbolAt(FUSE_HERE, __VA_ARGS__)

/// Sets `symbol` to the size of dimension `dim`, and names that size by it. The tensor must not be a view.
/// This syncs if anything pending uses the tensor.
FUSE_API void fuseLazyNameSizeAt(const char *file, int line, FuseLazy *lazy, FuseTensor *tensor, int dim,
                                 const char *symbol);
#define fuseLazyNameSize(...) fuseLazyNameSizeAt(FUSE_HERE, __VA_ARGS__)

// Ops. lazy_ops.h has an entry point for each form of each op of the table.

/// Writes `source`, a tensor or a scalar, into `target`, converted and broadcast. Returns `target`.
FUSE_API FuseTensor *fuseLazyCopyAt(const char *file, int line, FuseLazy *lazy, FuseTensor *target,
                                    FuseTensor *source);
#define fuseLazyCopy(...) fuseLazyCopyAt(FUSE_HERE, __VA_ARGS__)

/// An argument of fuseLazyApply. `plain.present` says whether there is one, and its kind which field is read.
typedef struct {
  FuseArgument plain;
  FuseTensors tensors; ///< In place of `plain.values`.
  FuseGenerator *generator;
} FuseLazyArgument;

/// Records any op by its name, such as `fuse.add`, with an argument for each parameter. Where `outs` is null,
/// or holds null, `results` gets a new tensor. Otherwise the result is written into the tensor in `outs`,
/// which `results` gets with no new reference. `resultCount` may be less than the op has.
FUSE_API void fuseLazyApplyAt(const char *file, int line, FuseLazy *lazy, const char *name,
                              const FuseLazyArgument *arguments, int argumentCount, FuseTensor *const *outs,
                              FuseTensor **results, int resultCount);
#define fuseLazyApply(...) fuseLazyApplyAt(FUSE_HERE, __VA_ARGS__)

/// While an op is eager, a call of it syncs, and then runs at once and alone.
FUSE_API FuseStatus *fuseLazySetEager(FuseLazy *lazy, const char *name, bool isEager);

/// An op of your own. Set `structSize` to `sizeof(FuseLazyOp)`. Neither function may record or sync.
typedef struct {
  size_t structSize;
  const char *name;
  int resultCount;
  /// Fills in the results' shapes, whose expressions must last until the call of the op returns. It is called
  /// once for each set of input shapes and integers, so a symbolic size has no `value` here.
  FuseStatus *(*infer)(void *user, const FuseShape *inputs, int inputCount, FuseInts integers,
                       FuseShape *results);
  /// Fills in `outputs`, which are row-major, on the thread that syncs. `inputs` have strides.
  FuseStatus *(*run)(void *user, const DLTensor *inputs, int inputCount, FuseInts integers,
                     const DLTensor *outputs);
  void *user;
  bool isImpure; ///< Each call runs, in order, even if an equal one is pending or no result is needed.
} FuseLazyOp;

FUSE_API FuseStatus *fuseLazyRegisterOp(FuseLazy *lazy, const FuseLazyOp *op);

/// Records a registered op. It is fuseLazyApply with the two arguments that such ops take. A scalar input
/// arrives as a tensor of rank 0.
FUSE_API void fuseLazyCallAt(const char *file, int line, FuseLazy *lazy, const char *name, FuseTensors inputs,
                             FuseInts integers, FuseTensor **results, int resultCount);
#define fuseLazyCall(...) fuseLazyCallAt(FUSE_HERE, __VA_ARGS__)

// Looking inside.

/// Later releases may add fields at the end.
typedef struct {
  int64_t calls;      ///< In any form.
  int64_t reuses;     ///< Calls that found an equal node pending.
  int64_t inferences; ///< Runs of the shape rule.
  int64_t fallbacks;  ///< Eager calls, and runs of a registered op's callback.
  int64_t compiles;   ///< Only overall: syncs that compiled,
  int64_t cacheHits;  ///< and those that found their executable.
} FuseLazyCounters;

/// Of the op `name`, or overall if that is null. Null if there is no such op. Lives as long as `lazy`.
FUSE_API const FuseLazyCounters *fuseLazyGetCounters(const FuseLazy *lazy, const char *name);

/// What the last sync that had work ran, until the next one; null before the first.
FUSE_API const FuseExecutable *fuseLazyGetExecutable(const FuseLazy *lazy);

/// Writes a line for each pending node that the tensor needs, with the tensor's own last.
FUSE_API FuseStatus *fuseLazyPrint(FuseLazy *lazy, FuseTensor *tensor, FuseWriteFunction write, void *user);

/// A hash of the ops, attributes and types that give the tensor its value, and of no tensor's or scalar's
/// value.
FUSE_API FuseStatus *fuseLazyGetHash(FuseLazy *lazy, FuseTensor *tensor, uint64_t *hash);

#include <fuse-mlir/lazy_ops.h>

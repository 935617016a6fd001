// Compiling a graph, and running the result on DLPack tensors.
#pragma once

#include "graph.h"

#include <dlpack/dlpack.h>

/// Native code for a graph. Any number of threads may use it at once.
typedef struct FuseExecutable FuseExecutable;

typedef enum {
  FUSE_MODE_FUSED,     ///< Fused kernels of vector code.
  FUSE_MODE_UNFUSED,   ///< Vector code, but a kernel for each op.
  FUSE_MODE_REFERENCE, ///< A kernel for each op, through upstream's scalar loops. Slow, and the oracle.
} FuseMode;

typedef enum {
  FUSE_TUNE_OFF,
  FUSE_TUNE_EXACT,    ///< Tries only schedules that give the same bits as the default one.
  FUSE_TUNE_ROUNDING, ///< Also those that sum in another order, so that timings decide the last bits.
} FuseTuning;

/// Later releases may add fields at the end. Its strings are valid during the call only.
typedef struct {
  int done, total; ///< Kernels. The total leaves out those that are too small, or were tuned before.
  /// Of the kernel that was just tuned; both are empty before the first.
  const char *origin, *schedules;
  double speedup;
  int tried, refused; ///< Candidates, and those of them whose results were not the default's.
} FuseTuningProgress;

/// Set `structSize` to `sizeof(FuseCompileOptions)`. Zero is the default for every other field.
typedef struct {
  size_t structSize;
  FuseMode mode;
  /// An LLVM CPU name, such as `haswell`. The default is `FUSE_CPU` from the environment, or the host's.
  const char *cpu;
  /// Gets the program after each stage that `stages` names: a comma-separated list of `graph`, `linalg`,
  /// `kernels`, `buffers`, `vector`, `llvm`, `llvm-ir` and `assembly`, or `all`. It may also name
  /// `schedules`, for the text that the field of that name takes, and `candidates`, for all that the tuner
  /// may try first.
  FuseWriteFunction write;
  void *user;
  const char *stages;
  bool writeOrigins; ///< Whether MLIR stages are written with their locations.
  FuseDebugInfo debugInfo;
  /// Lets tensors start at any address, as those that are mapped from a file may. Such runs are a little
  /// slower.
  bool acceptsUnaligned;
  /// Makes it an error if some op could only run as scalar loops. The reference mode ignores it.
  bool refusesScalarKernels __attribute__((aligned(8))); // Beyond the padding that earlier headers end with.
  /// Text such as `{kernel0 = [#fuse.schedule<gemm, mr = 4>]}`, and a name for it in messages. The reference
  /// mode ignores this and the fields below.
  const char *schedules, *schedulesName;
  /// Times other schedules for each kernel that was given none, and keeps the winners in the disk cache.
  FuseTuning tuning;
  int tuningThreads;    ///< As `threads` in FuseRunOptions.
  double tuningSeconds; ///< The default is 20. A later compilation goes on where this one stopped.
  /// Is called with `user` before the first kernel is tuned, and after each. If it returns true, the
  /// compilation ends with FUSE_ERROR_CANCELLED.
  bool (*showTuning)(void *user, const FuseTuningProgress *progress);
} FuseCompileOptions;

/// `options` may be null. The graph is not changed, and may be extended and compiled again.
FUSE_API FuseStatus *fuseCompile(FuseGraph *graph, const FuseCompileOptions *options,
                                 FuseExecutable **executable);

/// Frees the code. Takes null too. No run may be under way.
FUSE_API void fuseExecutableDestroy(FuseExecutable *executable);

/// DLPack's type for a dtype: bool has type code 6, and a handle is `kDLOpaqueHandle`.
FUSE_API DLDataType fuseDTypeToDLPack(FuseDType dtype);

/// Does the work of one call-out, on the thread that called fuseRun. `inputs` are valid during the
/// call only. It stores a tensor in each of `outputs`, with the type that the graph declares; their
/// deleters are called once they are no longer needed, even if the callback then fails.
typedef FuseStatus *(*FuseCallOutFunction)(void *user, const char *target, int64_t id, const DLTensor *inputs,
                                           int inputCount, DLManagedTensor **outputs, int outputCount);

/// Set `structSize` to `sizeof(FuseRunOptions)`. Zero is the default for every other field.
typedef struct {
  size_t structSize;
  /// The default is `FUSE_NUM_THREADS` from the environment, or OpenMP's. Unless that variable is set, a
  /// container's CPU quota is the most. Results do not depend on it.
  int threads;
  FuseCallOutFunction callOut;
  void *user;
  /// Names the contents of the frozen inputs. What is computed from them is kept for each name, until
  /// fuseExecutableDropPacked or until a run passes frozen inputs at other addresses under that name.
  uint64_t weights;
  /// For profilers: called before and after each run of a step, on the thread that called fuseRun.
  void (*observe)(void *observer, int step, bool hasEnded);
  void *observer;
  /// Is called with `user` every few milliseconds of a long run, on the thread that called fuseRun. If it
  /// returns true, the run ends with FUSE_ERROR_CANCELLED.
  bool (*shouldCancel)(void *user);
  /// Notices changes to the frozen inputs, by comparing small ones whole and samples of the others.
  bool watchesFrozen;
  /// For modelling other machines. If set, the calling thread runs the share of each of the `threads` in
  /// turn, and this is called with `observer` before and after each. Work that would have one thread has no
  /// calls.
  void (*observeShare)(void *observer, int thread, bool hasEnded);
  /// Kernels of a chain run together, in the step of the last. This is called before that step ends, with the
  /// time that each of the others took in it. With `observe` and without this, every kernel runs in its own
  /// step.
  void (*observeChain)(void *observer, int step, double seconds);
} FuseRunOptions;

/// Reads `inputs` and writes `outputs` in place; `options` may be null. Tensors must be on the CPU, with
/// the dtypes, sizes and strides of the graph's types. An output must not overlap itself or another.
/// An input that overlaps one that the graph writes is copied first. After a failure the contents of outputs
/// and written inputs are undefined, and the executable can be run again.
FUSE_API FuseStatus *fuseRun(const FuseExecutable *executable, const DLTensor *inputs, int inputCount,
                             const DLTensor *outputs, int outputCount, const FuseRunOptions *options);

/// Frees what was computed from the frozen inputs named `*weights`, or from all if that is null. The next run
/// reads them again. Runs may be under way.
FUSE_API void fuseExecutableDropPacked(const FuseExecutable *executable, const uint64_t *weights);

typedef struct {
  FuseDType dtype;
  int rank;
  int64_t sizes[FUSE_MAX_RANK], strides[FUSE_MAX_RANK];
  int64_t bytes; ///< What to allocate.
} FuseLayout;

/// The outputs that fuseRun needs for these inputs.
FUSE_API FuseStatus *fuseExecutableInferOutputs(const FuseExecutable *executable, const DLTensor *inputs,
                                                int inputCount, FuseLayout *outputs, int outputCount);

/// The layouts that these inputs must be copied to, if they do not have them. Their dtypes and sizes are
/// checked. So are their strides, where the graph's make elements overlap and a copy would lose some.
FUSE_API FuseStatus *fuseExecutableInferInputs(const FuseExecutable *executable, const DLTensor *inputs,
                                               int inputCount, FuseLayout *layouts);

/// Whether its code came from the disk cache.
FUSE_API bool fuseExecutableIsFromCache(const FuseExecutable *executable);

FUSE_API int fuseExecutableGetInputCount(const FuseExecutable *executable);
FUSE_API int fuseExecutableGetOutputCount(const FuseExecutable *executable);
FUSE_API bool fuseExecutableWritesInput(const FuseExecutable *executable, int index);
FUSE_API bool fuseExecutableIsInputFrozen(const FuseExecutable *executable, int index);

// What the functions below return lives as long as the executable, and is null for an index out of range.

/// Scalar and size inputs have rank 0.
FUSE_API const FuseType *fuseExecutableGetInputType(const FuseExecutable *executable, int index);
FUSE_API const FuseType *fuseExecutableGetOutputType(const FuseExecutable *executable, int index);
/// From `{fuse.name = "x"}` in the text, or from FuseExportOptions; else such as `input0` and `output0`.
FUSE_API const char *fuseExecutableGetInputName(const FuseExecutable *executable, int index);
FUSE_API const char *fuseExecutableGetOutputName(const FuseExecutable *executable, int index);
/// The symbol that a size input gives its value to; null for other inputs.
FUSE_API const char *fuseExecutableGetInputSymbol(const FuseExecutable *executable, int index);

typedef enum { FUSE_STEP_KERNEL, FUSE_STEP_REFERENCE_KERNEL, FUSE_STEP_CALL_OUT } FuseStepKind;

/// A kernel or a call-out. Later releases may add fields at the end.
typedef struct {
  FuseStepKind kind;
  const char *name;   ///< A kernel's function, which equal kernels share, or a call-out's target.
  const char *reason; ///< Why a reference kernel is not vector code, or a call-out is one; or empty.
  const FuseOrigin *origins;
  int originCount;
  bool runsOnce; ///< It works on frozen inputs and literals alone, and later runs skip it.
} FuseStep;

/// The kernels and call-outs, in order. Those in branches and loops may run any number of times.
FUSE_API int fuseExecutableGetStepCount(const FuseExecutable *executable);
FUSE_API const FuseStep *fuseExecutableGetStep(const FuseExecutable *executable, int index);

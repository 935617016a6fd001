// What runs a compiled graph: its tables, the state of one call, and the functions that generated code
// calls. Nothing in this folder needs LLVM.
#pragma once

#include "jit/runtime/abi.h"
#include "jit/runtime/crew.h"
#include "jit/runtime/lateness.h"
#include "jit/runtime/status.h"

#include <fuse-mlir/executable.h>
#include <setjmp.h>
#include <stdatomic.h>

/// A constant, or the entry `slot` of the call's table of sizes.
typedef struct {
  int64_t value;
  int slot; ///< -1 for a constant.
} RunSize;

typedef enum {
  BUFFER_GIVEN, ///< By the caller, or by a call-out.
  BUFFER_ARENA,
  BUFFER_CACHED, ///< Computed from frozen inputs, in an earlier call if there was one.
  BUFFER_GLOBAL, ///< A literal, or what an export stores: a weight, or a result of a step that ran once.
  BUFFER_SIZE,   ///< Not memory: `value` itself is passed.
} BufferKind;

typedef struct {
  BufferKind kind;
  FuseDType dtype;
  DLDataType element; ///< The same, as a call's tensors have it.
  int rank;
  bool hasStrides; ///< Other than row-major ones.
  RunSize sizes[FUSE_MAX_RANK], strides[FUSE_MAX_RANK];
  RunSize value;    ///< The offset in the arena or among what is kept, or the size.
  void *global;     ///< For state, its first contents; null for zeros.
  bool isWritten;   ///< An output, or an input that the graph writes.
  bool isState;     ///< An input of an export that each instance has for itself.
  const char *name; ///< Of an input or an output, if it was given one.
} RunBuffer;

typedef struct {
  FuseStatusCode code;
  const char *message; ///< With its origin.
} RunCheck;

typedef struct {
  RunCheck check;
  RunSize value;
  bool isEquality;
} RunRequirement;

typedef void (*KernelFunction)(void **arguments, char *scratch, int64_t firstTask, int64_t endTask);

typedef struct {
  KernelFunction function;
  RunSize tasks, work, scratchBytes;
  int64_t slices; ///< If above 1, each run of so many tasks shares some work when one call takes them.
} RunPhase;

typedef struct {
  const int *items;
  int count;
} BufferNumbers;

typedef struct {
  FuseStep description;
  const char *place; ///< Its first origin, for messages.
  BufferNumbers operands, results;
  const RunPhase *phases;
  int phaseCount;
  const RunCheck *checks;
  int checkCount;
  int64_t id;            ///< Of a call-out.
  const ChainLink *link; ///< Null unless it is in a chain.
} RunStep;

typedef struct Frame Frame;
typedef struct CachedWeights CachedWeights;
typedef struct WeightFile WeightFile;
typedef struct State State;

typedef struct {
  void (*run)(Frame *frame);
  /// Fills in all that follows the symbols. If that overflows, it makes the first symbol INT64_MIN.
  void (*evaluate)(int64_t *sizes);
  int inputCount, outputCount, bufferCount, stepCount, requirementCount;
  int symbolCount, sizeCount;
  int widestStep; ///< The most operands and results that a step has.
  const char *const *sizeNames;
  const RunBuffer *buffers;
  const RunStep *steps;
  const RunRequirement *requirements;
  RunSize arenaBytes;
  int64_t cachedBytes;
  bool acceptsUnaligned;
  BufferNumbers frozen; ///< The inputs that what is kept follows from.
  BufferNumbers packed; ///< Those of them that a step which runs once reads.
  WeightFile *weights;  ///< Null unless this is an export.
} RunProgram;

/// One allocation.
typedef struct {
  char *bytes;
  size_t capacity;
} Pool;

typedef struct Spare Spare;

/// Memory that a call needs, in an amount that depends on its sizes.
typedef struct {
  char *bytes; ///< What was reserved last.
  Pool own;
  Spare *borrowed;
} Space;

/// What a thread keeps from call to call.
typedef struct {
  Pool inputs, tables, ranges, chain;
  TeamRecord team;
  Space arena, scratch, shadows;
  unsigned calls;
} RunContext;

struct Frame {
  const void *zeros; ///< First, for generated code: what a load reads where its guard is false.
  const RunProgram *program;
  RunContext *context;
  FuseRunOptions options;
  int64_t *sizes;
  void **addresses;        ///< Of given buffers.
  DLManagedTensor **owned; ///< By buffer, the results of call-outs that are still held.
  void **arguments;
  bool hasShadows;
  CachedWeights *cachedWeights;
  char *const *kept; ///< By buffer, the addresses of those that are cached.
  bool isPrepared;   ///< Whether the steps that run once have run.
  Crew *crew;        ///< Null if each phase starts a parallel region.
  int crewSize;      ///< As it was asked for.
  Upcoming upcoming;
  FuseStatus *status;
  int64_t unpolledWork;    ///< Since the host was last asked whether to cancel.
  atomic_bool isCancelled; ///< For the threads of a kernel.
  atomic_int failedCheck;  ///< The least that failed in this step, or INT_MAX.
  jmp_buf *escape;         ///< Out of a reference kernel.
};

static inline int64_t sizeIn(const int64_t *sizes, RunSize size) {
  return size.slot < 0 ? size.value : sizes[size.slot];
}

/// Of an input: it is in an export's file, so calls have no tensor for it.
static inline bool isWeight(const RunBuffer *buffer) { return buffer->kind == BUFFER_GLOBAL; }
static inline bool isPassed(const RunBuffer *buffer) { return !isWeight(buffer) && !buffer->isState; }

// In run.c.

extern const char RUNTIME_ZEROS[];

/// A call-out may run another graph on this thread, so the context is taken for the length of a call.
RunContext *takeContext(void);
void endCall(RunContext *context, const RunProgram *program);
void returnContext(RunContext *context);
/// The default for 0, and no more than the CPU quota.
int threadCount(int asked);

// `inputs` are those that are passed. `state` is null if the program has none.

FuseStatus *runProgram(const RunProgram *program, State *state, const DLTensor *inputs,
                       const DLTensor *outputs, FuseRunOptions options);
FuseStatus *inferInputs(const RunProgram *program, const DLTensor *inputs, FuseLayout *layouts);
FuseStatus *inferOutputs(const RunProgram *program, const DLTensor *inputs, FuseLayout *outputs);

// In memory.c. Reserving more loses the contents.

bool poolReserve(Pool *pool, size_t bytes);
bool spaceReserve(Space *space, size_t bytes, const RunProgram *user);
/// At the end of a call.
void spaceRelease(Space *space, const RunProgram *user);
void countCall(RunContext *context);
/// Frees the large blocks that the program was the last to use.
void dropSpares(const RunProgram *user);
void lockSpares(void);
void unlockSpares(void);

// In tensors.c.

/// Gives the symbols their values, evaluates the other sizes, and checks the inputs and the requirements.
FuseStatus *bindInputs(const RunProgram *program, const DLTensor *inputs, int64_t *sizes);
/// The same, but an input may lie anywhere and in any order, if a copy of it can have the graph's layout.
FuseStatus *bindCopiedInputs(const RunProgram *program, const DLTensor *inputs, int64_t *sizes);
/// `role` and `position` name the tensor in a message.
FuseStatus *checkTensor(const RunProgram *program, const int64_t *sizes, const RunBuffer *buffer,
                        const DLTensor *tensor, const char *role, int position);
FuseLayout layoutOf(const RunBuffer *buffer, const int64_t *sizes);
int64_t strideAt(const DLTensor *tensor, int dim);

static inline void *dataOf(const DLTensor *tensor) {
  return tensor->data ? (char *)tensor->data + tensor->byte_offset : NULL;
}

/// It points into `layout`.
static inline DLTensor tensorWithLayout(void *data, FuseLayout *layout) {
  return (DLTensor){
      data, {kDLCPU, 0}, layout->rank, fuseDTypeToDLPack(layout->dtype), layout->sizes, layout->strides, 0};
}

typedef struct {
  int64_t low, high; ///< In bytes from the first element; equal if there is none.
} Extent;
Extent byteExtentOf(const RunBuffer *buffer, const int64_t *sizes);

// In overlap.c.

/// Whether each stride steps past all that the smaller ones reach. The buffer must not be empty.
bool hasDistinctElements(const RunBuffer *buffer, const int64_t *sizes);
/// Refuses an output that overlaps another tensor. An input that overlaps a written one is given a copy, its
/// shadow.
FuseStatus *separateTensors(Frame *frame);
/// Stores the shadows of written inputs in the caller's tensors.
void storeShadows(const Frame *frame, const DLTensor *inputs);

// In weight_cache.c.

/// Finds the block that an earlier call filled from the same weights, or else allocates one.
FuseStatus *takeCachedWeights(Frame *frame);
/// After a step that runs once. Its results move to wherever the same bytes are already kept.
void shareResults(Frame *frame, const RunStep *step);
/// Shares a new block, if the call has succeeded.
void returnCachedWeights(Frame *frame);
/// Frees the blocks for one value of the option `weights`, or for all if it is null. Calls may be under way.
void dropCachedWeights(const RunProgram *program, const uint64_t *weights);
void lockWeightCache(void);
void unlockWeightCache(void);

// In samples.c: parts of the inputs that are `packed`.

size_t sampleBytes(const Frame *frame);
void takeSamples(const Frame *frame, char *samples);
bool matchesSamples(Frame *frame, const char *samples, size_t bytes);

// In host.c: what code in another compiler's module calls.

/// Null if there is no memory.
Frame *fuseRuntimeEnter(int64_t bytes, char **arena);
/// Does nothing after a failure. Returns the least check that has failed, INT_MAX if none has, or -1 if there
/// is no memory.
int64_t fuseRuntimePhase(Frame *frame, KernelFunction function, void **arguments, int64_t tasks, int64_t work,
                         int64_t scratchBytes, int64_t slices, int64_t isReference);
/// The same for a kernel of a chain. The words of its ChainLink follow its arguments.
int64_t fuseRuntimeLink(Frame *frame, KernelFunction function, void **arguments, int64_t tasks, int64_t work,
                        int64_t scratchBytes, int64_t slices, int64_t operands);
void fuseRuntimeLeave(Frame *frame);

// In team.c.

int64_t nanosecondsNow(void);
/// Whether it is large enough for several threads.
bool isParallel(const Frame *frame, const RunPhase *phase);
/// The threads for such a phase, as things are.
int currentTeam(Frame *frame);
/// The first `clearedBytes` of each thread's scratch space start as zeros.
void runPhase(Frame *frame, const RunPhase *phase, size_t clearedBytes);

// In chain.c.

/// Notes a kernel, whose functions take `frame->arguments`. The last of a chain runs them all.
void addToChain(Frame *frame, const ChainLink *link, const RunPhase *phase, int operands, int step);

// In steps.c.

/// The host is asked whether to cancel after this much work, which takes some milliseconds.
enum { POLL_WORK = 1 << 27 };
/// Only for the thread that called fuseRun.
void countWork(Frame *frame, int64_t work);

// What generated code calls there.

/// Takes the steps from `first` to before `end`, until the call fails. A loop in a reference kernel takes
/// none, so that a cancelled call can leave it.
void fuseRuntimeSteps(Frame *frame, int64_t first, int64_t end);
/// Whether the buffer holds true, and the call has not failed.
int64_t fuseRuntimeTest(Frame *frame, int64_t buffer);
/// Gives the result of a call-out back to the host.
void fuseRuntimeRelease(Frame *frame, int64_t buffer);
/// Notes that a check of the running kernel failed, from any thread. The kernel goes on.
void fuseRuntimeFail(Frame *frame, int64_t check);

// In reference.c: what only reference kernels call.

void runReferenceKernel(Frame *frame, KernelFunction function);
/// Notes that a check failed, and leaves the kernel.
_Noreturn void fuseRuntimeAbandon(Frame *frame, int64_t check);
/// These stand in for the functions that abi.h lists with them.
void *fuseRuntimeAllocate(size_t bytes);
void fuseRuntimeFree(void *bytes);
typedef struct UnrankedMemref UnrankedMemref;
void fuseRuntimeCopyMemref(int64_t elementBytes, const UnrankedMemref *source, const UnrankedMemref *target);
float fuseRuntimeFloatToBfloat(float value);
float fuseRuntimeDoubleToBfloat(double value);

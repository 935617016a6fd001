// What lazy tensors are made of. There are three lifetimes.
//
// - Tensors, their views, storages and buffers count references.
// - Pending nodes are immutable values in the trace, which a sync empties. A storage points at its newest.
// - Types and signatures are interned in the catalogue, which starts anew when it is full. Only storages
//   point into it between syncs, and executables are found by fingerprints, so they outlive it.
#pragma once

#include "capi/handles.h"
#include "dialect/node.h"

#include <fuse-mlir/lazy.h>
#include <sys/queue.h>

/// A set of the context's symbols, a bit for each.
typedef uint64_t SymbolSet;
enum { MAX_SYMBOLS = 64 };

typedef struct {
  uint64_t words[2];
} Fingerprint;

typedef struct {
  const char *file; ///< Null inside the functions that take no origin.
  int line;
} Site;

typedef struct {
  ValueType value;
  FuseType described;
  FuseValue sample; ///< A value of this type in the catalogue's graph, for shape rules to read.
  SymbolSet symbols;
  Fingerprint fingerprint;
} LazyType;

typedef struct {
  const OpInfo *info; ///< For a registered op, one with its name and the parameters that all those have.
  FuseLazyOp custom;  ///< Zero for an op of the table.
  FuseLazyCounters counters;
  int number;
  bool isEager;
} LazyOp;

/// An op with its attributes and its operands' types, and what its shape rule made of them.
typedef struct {
  LazyOp *op;
  FuseArgument *arguments; ///< Operands have only their counts.
  LIST(const LazyType *) results;
  LIST(Requirement) requirements;
  SymbolSet symbols;
  Fingerprint fingerprint;
} Signature;

/// Memory with a layout. What fuseLazyToDLPack gives may release it on any thread.
typedef struct {
  atomic_int references, exports;
  DLManagedTensor *imported; ///< Null if the elements follow this struct.
  FuseLayout layout;
  void *data;
  bool mayHaveAlias; ///< Its addresses have met those of another buffer.
} Buffer;

typedef struct LazyNode LazyNode;

typedef struct {
  LazyNode *node;
  intptr_t result;
} LazyValue;

typedef enum {
  NODE_INPUT,     ///< A buffer.
  NODE_IMMEDIATE, ///< A scalar or a generator. Each use is an input of its own, so equal values change no
                  ///< graph.
  NODE_CONSTANT,
  NODE_OP,
  NODE_WRITE, ///< Its operands are a base, a view of it, and a value. Its result is the base afterwards.
} NodeKind;

struct LazyNode {
  NodeKind kind;
  const Signature *signature; ///< Of an op.
  const LazyType *type;       ///< Of any other node.
  LazyValue *operands;
  int operandCount;
  Buffer *buffer;  ///< That an input reads, or that a write changes; null for a write to a copy.
  int64_t bits[2]; ///< Of an immediate or a constant.
  Site site;
  uint64_t hash;
  bool isWritable; ///< Only one storage can have this value, so a write needs no copy.
  bool hasEffect;  ///< It runs even if no tensor needs it.
  /// For the walk that is under way.
  bool isNeeded;
  int number;
};

typedef LIST(LazyNode *) NodeList;

/// The elements that a tensor and its views share.
typedef struct Storage {
  TAILQ_ENTRY(Storage) link;
  int references;
  const LazyType *type;
  Buffer *buffer;  ///< As of the last sync; null if there is none.
  LazyValue value; ///< Null unless the trace has used it.
} Storage;

typedef struct View {
  struct View *parent; ///< Null if it views the storage itself.
  int references, depth, result;
  LazyOp *op;
  FuseArgument arguments[]; ///< With all that they point to.
} View;

struct FuseTensor {
  TAILQ_ENTRY(FuseTensor) link;
  FuseLazy *lazy;
  int references;
  int scope;        ///< How many were open when it was made; 0 once its own has ended.
  Storage *storage; ///< Null for a scalar.
  View *view;
  FuseDType dtype; ///< This and what follows describe a scalar.
  int64_t bits;
  bool isConstant;
};

typedef struct {
  FuseGraph *graph; ///< Its arena holds all the rest. It is never compiled.
  Interner types, signatures, files;
  Text key;
  int size; ///< How often something was added, or failed to be.
} Catalogue;

typedef struct {
  Arena *arena; ///< Null while it is empty.
  NodeList nodes;
  NodeList sharing; ///< Those whose buffers are imported or exported.
  Interner known;
  Text key;
  SymbolSet symbols;
  int calls;
} Trace;

typedef struct Compiled {
  TAILQ_ENTRY(Compiled) link;
  FuseExecutable *executable;
  size_t length;
  char key[];
} Compiled;

struct FuseLazy {
  FuseLazyOptions options;
  FuseStatus *error;
  bool isBusy; ///< A caller's function may be running.
  Catalogue catalogue;
  Trace trace;
  FuseGenerator generator;
  FuseLazyCounters counters;

  LazyOp *tableOps;
  LazyOp **customOps;
  int customCount;

  char *symbolNames[MAX_SYMBOLS];
  int64_t symbolValues[MAX_SYMBOLS];
  int symbolCount;

  TAILQ_HEAD(TensorQueue, FuseTensor) tensors; ///< By `scope`.
  int scope;
  TAILQ_HEAD(, Storage) resting, traced;        ///< Those with no `value`, and the others as they got one.
  TAILQ_HEAD(CompiledQueue, Compiled) compiled; ///< The last used is first.
  int compiledCount;
};

#define LOST_VALUE "a tensor has no value, because the sync that was to compute it failed"

/// One call of the API.
typedef struct {
  FuseLazy *lazy;
  Site site;
  const void *request;
  void *result;
} Task;

// In context.c.

/// Whether a call may go on: there is a context, no failure is waiting, and no callback is running.
bool isReady(FuseLazy *lazy);
/// Runs `work`, which may allocate from the trace and the catalogue, if all is ready. Returns whether it
/// went without failure.
bool perform(Task task, void (*work)(Task *task));
/// The same for work that records, which first makes room. That may sync, and start a new catalogue.
bool performWithRoom(Task task, void (*work)(Task *task));
/// Each keeps the first failure, after the site, and returns false. `cause` is destroyed, and may be null.
bool failTask(const Task *task, FuseStatusCode code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
bool adoptStatus(const Task *task, FuseStatus *cause);
/// Null if there is none.
LazyOp *findLazyOp(const FuseLazy *lazy, const char *name);
#define COUNT(lazy, op, field) ((lazy)->counters.field++, (op)->counters.field++)

// In catalogue.c. Null is failure.

const LazyType *tensorType(const Task *task, FuseType described);
const LazyType *scalarType(const Task *task, FuseDType dtype);
/// `arguments` have been checked, and give the counts of `operands`.
const Signature *findSignature(const Task *task, LazyOp *op, const FuseArgument *arguments,
                               const LazyType *const *operands, int operandCount);
/// The same text, for as long as the catalogue lasts.
const char *internFile(FuseLazy *lazy, const char *file);
/// The trace must be empty.
FuseStatus *renewCatalogue(FuseLazy *lazy);

// In arguments.c.

/// Keeps only what each parameter's kind reads.
bool takeLazyArguments(const Task *task, const OpInfo *info, const FuseLazyArgument *given,
                       FuseArgument *arguments);
/// Copies them with all that they point to, unless `copy` is null. Returns the bytes that this takes.
size_t copyArguments(const OpInfo *info, const FuseArgument *arguments, FuseArgument *copy);
/// Appends bytes that are equal only for equal arguments.
void encodeArguments(Text *key, const OpInfo *info, const FuseArgument *arguments);
void encodeSizes(Text *key, FuseSizes sizes);
static inline void encodeWord(Text *key, int64_t word) { textAppend(key, (const char *)&word, sizeof word); }

// In symbols.c.

/// Adds the symbols of `size` to `symbols`, and fails if one has no value.
bool collectSymbols(const Task *task, Expr size, SymbolSet *symbols);
/// These use the symbols' present values, and fail on overflow.
bool evaluateSize(const Task *task, Expr size, int64_t *value);
bool evaluateLayout(const Task *task, const LazyType *type, FuseLayout *layout);
bool checkRequirements(const Task *task, const Signature *signature);
/// Every `value` of a symbolic size is 0.
FuseShape shapeOfType(const LazyType *type);

// In tensors.c. What is made has one reference, and null is failure.

Buffer *bufferCreate(const Task *task, const FuseLayout *layout);
void bufferRelease(Buffer *buffer);
static inline bool isShared(const Buffer *buffer) { return buffer && (buffer->imported || buffer->exports); }
DLTensor bufferTensor(Buffer *buffer);
void storageRelease(FuseLazy *lazy, Storage *storage);
/// Moves it to the queue where it now belongs.
void storageSetValue(FuseLazy *lazy, Storage *storage, LazyValue value);
/// With a new storage that has neither a buffer nor a value.
FuseTensor *tensorCreate(const Task *task, const LazyType *type);
FuseTensor *viewCreate(const Task *task, const FuseTensor *base, const Signature *signature, int result);
void tensorDestroy(FuseTensor *tensor);
/// Fails unless it is a tensor of this context or, if those are allowed, a scalar.
bool checkHandle(const Task *task, const FuseTensor *tensor, bool allowsScalars);

// In record.c. A value with no node is failure.

const LazyType *typeOfValue(LazyValue value);
const LazyType *typeOfTensor(const Task *task, const FuseTensor *tensor);
LazyValue currentValue(const Task *task, const FuseTensor *tensor);
/// A new tensor with the same elements, row-major.
FuseTensor *recordCopy(const Task *task, const FuseTensor *tensor);

// In aliases.c.

/// Notes which shared buffers meet this one, and returns whether one of them has a pending write.
bool markAliases(FuseLazy *lazy, Buffer *buffer);
/// Whether a write to the tensor may change another storage.
bool hasAlias(const FuseTensor *tensor);

// In sync.c.

/// Marks all that the marked nodes need.
void markOperands(const Trace *trace);
/// Must not be called from within `perform`. Returns whether it went without failure.
bool syncTrace(FuseLazy *lazy);
void clearTrace(FuseLazy *lazy);
void trimCompiled(FuseLazy *lazy, int count);

// In build.c.

/// What one sync runs.
typedef struct {
  FuseLazy *lazy;
  NodeList nodes;  ///< In order. An input comes before its first use, and an immediate before each use.
  LIST(int) edges; ///< For each operand of each node, its node's position.
  LIST(Storage *) outputs;
  SymbolSet symbols; ///< Their values follow the other inputs.
} Plan;

FuseStatus *compilePlan(const Plan *plan, FuseExecutable **executable);
/// An executable has the origins of the calls that first needed it. This gives its error those of `plan`.
FuseStatus *relocateStatus(const Plan *plan, FuseStatus *status);

// In custom.c.

bool inferCustom(const Task *task, Signature *signature, const LazyType *const *operands, int operandCount);
/// A FuseCallOutFunction whose `user` is a Plan, and whose `id` is a position in it.
FuseStatus *runCustom(void *user, const char *target, int64_t id, const DLTensor *inputs, int inputCount,
                      DLManagedTensor **outputs, int outputCount);

// In exchange.c.

/// Adds a reference, which the deleter releases. Null if memory has run out.
DLManagedTensor *exportBuffer(Buffer *buffer);

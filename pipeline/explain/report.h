// What became of one graph: its steps, their buffers, and the reason for each boundary and fallback.
// Every form of explanation is written from this.
//
// A report lives in one arena. Its strings are valid UTF-8, and only its locations need MLIR's context.
#pragma once

#include "dialect/types.h"

/// A graph node.
typedef struct {
  FuseOrigin origin; ///< If the front end gave no target, it is the name of the op in the input.
  MlirLocation location;
  bool isScope;            ///< It holds nodes, and is not one itself.
  const ValueType *result; ///< The first tensor that it gives in the input, or null.
} Source;

typedef LIST(const Source *) Sources;
typedef LIST(const char *) Strings;
typedef struct ReportStep ReportStep;

typedef struct {
  const char *name;
  const char *role; ///< `input`, `output`, `temporary` or `constant`.
  ValueType type;
  unsigned hidden; ///< A bit for each dimension of size 1 that lowering added, and that `type` leaves out.
  Sources origins;
  Strings formula;            ///< Those of all the writes to it.
  const ReportStep *producer; ///< The first step that writes it, or null.
} ReportBuffer;

/// A step's use of a buffer.
typedef struct {
  ReportBuffer *buffer;
  const ReportStep *writer; ///< For a read, the last step before it that writes the buffer, or null.
  Expr bytes;               ///< Each element counts once, however often it is read.
  /// For a write, lines such as `t0[i0] = exp(x[i0])`. The last defines the buffer, and those before it the
  /// values that it is made of, which are never stored. One that outputs share is listed with the first.
  Strings formula;
} Traffic;

typedef struct {
  Traffic *items;
  int count, capacity;
  Expr bytes; ///< Of them all.
} TrafficList;

/// `count` times something that takes `cost`, in the units of scalar_ops.h.
typedef struct {
  Expr count;
  double cost;
} Work;

typedef struct {
  const Source *source;
  LIST(Work) work;
} ReportOp;

typedef enum { REPORT_KERNEL, REPORT_REFERENCE_KERNEL, REPORT_FALLBACK, REPORT_REGION } ReportStepKind;

struct ReportStep {
  ReportStepKind kind;
  int position;             ///< In the report's list.
  int number;               ///< Among the executable's steps; -1 for a region.
  const char *name;         ///< A kernel's function, a fallback's target, or what a region is.
  const ReportStep *region; ///< The branch or loop that holds it, or null.
  int depth;
  bool runsOnce; ///< It works on frozen inputs and literals alone.
  MlirLocation location;
  LIST(ReportOp) ops;
  TrafficList reads, writes;
  const char *reason;     ///< Why it is a fallback or a reference kernel, or null.
  const char *boundary;   ///< Why its first output is stored, or null.
  bool isInternal;        ///< Whether `consumer` is the rest of the node that makes the first output.
  const Source *consumer; ///< What `boundary` is about, or null.
  int64_t runs;           ///< These two are totals over the report's calls.
  double seconds;
};

typedef struct {
  ExprPool *pool; ///< Its hints are the sizes that figures are given for.
  const char *name, *note;
  ExprList symbols;
  LIST(ReportBuffer *) buffers;
  LIST(ReportStep *) steps; ///< In the order in which they run; a region comes before what it holds.
  int stepCount;            ///< As the executable counts them.
  int64_t calls;            ///< How many were measured.
} Report;

typedef LIST(Report *) Reports;

/// In build.c. Takes `module` as far as vector code, and adds a report for each of its functions.
/// Emits an error before it returns false.
bool explainModule(Arena *arena, MlirOperation module, FuseMode mode, Reports *reports);
/// A copy in which bytes that are not UTF-8 have been replaced. Null becomes empty.
const char *validText(Arena *arena, const char *text);

// In wording.c: the figures and phrases that all forms share. Times are for one call of the graph.
// None of these changes the report or allocates from its arena.

bool isKernelStep(const ReportStep *step);
double stepBytes(const ReportStep *step);
double stepSeconds(const Report *report, const ReportStep *step);
double reportSeconds(const Report *report);
/// The part of its step's time that each op is charged with. They add up to 1.
double *opShares(Arena *arena, const ReportStep *step);

const char *sizeString(Arena *arena, Expr size);
const char *bytesString(Arena *arena, double bytes);
const char *secondsString(Arena *arena, double seconds);
/// Such as `2 kernels, 1 fallback; moves 3.1 MB with s = 8`.
const char *reportSummary(Arena *arena, const Report *report);
/// Such as `kernel 3` or `fallback 4`.
const char *stepTitle(Arena *arena, const ReportStep *step);
/// Such as `1.2 ms (40%), 11 GB/s`; empty without a profile.
const char *stepTiming(Arena *arena, const Report *report, const ReportStep *step);
/// Such as `x, w: 64*s + 16 bytes (528 B)`.
const char *trafficString(Arena *arena, const TrafficList *traffic);
/// Such as `f32[s, 64]`; empty for null.
const char *tensorString(Arena *arena, const ValueType *type);
/// Such as `f32[s, 64], strides [64, 1]`.
const char *layoutString(Arena *arena, const ValueType *type);
/// Its name, or else its target.
const char *sourceName(const Source *source);
/// Such as `model.py:12`, with no folder; empty if it is unknown.
const char *sourcePlace(Arena *arena, const Source *source);
/// Such as `relu_1 (aten.relu.default) in layer1.0 at model.py:12`.
const char *sourceString(Arena *arena, const Source *source);
const char *sourceNames(Arena *arena, const Sources *sources);
/// Sentences that say why the step is not vector code, and why it ends where it does; null if none applies.
const char *reasonSentence(Arena *arena, const ReportStep *step);
const char *boundarySentence(Arena *arena, const ReportStep *step);

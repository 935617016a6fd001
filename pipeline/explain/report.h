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
  int chainedTo; ///< The number of the step that reads its result a piece at a time, or 0.
  bool runsOnce; ///< It works on frozen inputs and literals alone.
  MlirLocation location;
  LIST(ReportOp) ops;
  TrafficList reads, writes;
  const char *reason;     ///< Why it is a fallback or a reference kernel, or null.
  const char *boundary;   ///< Why its first output is stored, or null.
  bool isInternal;        ///< Whether `consumer` is the rest of the node that makes the first output.
  const Source *consumer; ///< What `boundary` is about, or null.
  const char *key;        ///< Of a kernel, or null.
  Strings schedules;
  LIST(Work) products; ///< Multiplications and additions in its contractions. One of 64 bits costs 2.
  int64_t runs;        ///< These two are totals over the report's calls.
  double seconds;
};

/// Sizes from 16 KiB, each four times the last.
enum { LEAST_MEASURED_BYTES = 1 << 14, MEASURED_SIZES = 8 };

/// What the machine that took the times can do, with the same threads. Zeros stand for what was not measured.
typedef struct {
  double flops;
  double bytesPerSecond[MEASURED_SIZES]; ///< Reading so many bytes again and again.
} Limits;

typedef struct {
  ExprPool *pool; ///< Its hints are the sizes that figures are given for.
  const char *name, *note;
  ExprList symbols;
  LIST(ReportBuffer *) buffers;
  LIST(ReportStep *) steps; ///< In the order in which they run; a region comes before what it holds.
  int stepCount;            ///< As the executable counts them.
  int64_t calls;            ///< How many were measured.
  int modelledCores;        ///< If not 0, the times are a model of such a machine.
  Limits limits;
} Report;

typedef LIST(Report *) Reports;

/// In build.c. Takes `module` as far as vector code, and adds a report for each of its functions.
/// Emits an error before it returns false.
bool explainModule(Arena *arena, MlirOperation module, FuseMode mode, Reports *reports);
/// A copy in which bytes that are not UTF-8 have been replaced. Null becomes empty.
const char *validText(Arena *arena, const char *text);

// In rates.c. Figures are for one run of a step.

double stepFlops(const ReportStep *step);
/// All that one call moves.
double reportBytes(const Report *report);
/// The least time that the machine's limits allow, over the time that it took; or 0 if that is not known.
double shareOfLimit(const Report *report, const ReportStep *step);

/// Steps that run the same code.
typedef struct {
  const ReportStep *first;
  int count;
  double share;   ///< Of a call's time, or without a profile of its estimated work.
  ReportStep sum; ///< Like the first, with the runs and the time of them all.
} Ranked;
typedef LIST(Ranked) Ranking;
/// The few that matter most, in order; none if the report is short enough to read whole.
Ranking rankSteps(Arena *arena, const Report *report);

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
/// Such as `98 GFLOP/s, 84% of the limit`; empty without a profile.
const char *rateString(Arena *arena, const Report *report, const ReportStep *step);
/// Such as `1.2 ms (40%), 11 GB/s, 70% of the limit`; empty without a profile.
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
/// Such as `schedule of k_3fa9c2d10b7e55aa: rows, unroll = 4`, or null.
const char *scheduleSentence(Arena *arena, const ReportStep *step);
const char *rankingTitle(const Report *report);
/// Such as `kernel 3 and 5 like it, gemm: addmm in fc1 at model.py:12`, and what stands before it in columns.
const char *rankedString(Arena *arena, const Ranked *ranked);
const char *rankedFigures(Arena *arena, const Report *report, const Ranked *ranked);
/// Sentences that say why the step is not vector code, and why it ends where it does; null if none applies.
const char *reasonSentence(Arena *arena, const ReportStep *step);
const char *boundarySentence(Arena *arena, const ReportStep *step);

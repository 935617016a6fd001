// The figures and phrases that all forms of a report share.
#include "pipeline/explain/report.h"

#include <inttypes.h>
#include <string.h>

bool isKernelStep(const ReportStep *step) {
  return step->kind == REPORT_KERNEL || step->kind == REPORT_REFERENCE_KERNEL;
}

double stepBytes(const ReportStep *step) {
  return exprEstimate(step->reads.bytes) + exprEstimate(step->writes.bytes);
}

double stepSeconds(const Report *report, const ReportStep *step) {
  return report->calls ? step->seconds / (double)report->calls : 0;
}

double reportSeconds(const Report *report) {
  double seconds = 0;
  EACH(step, report->steps)
    if (!(*step)->region) seconds += stepSeconds(report, *step);
  return seconds;
}

double *opShares(Arena *arena, const ReportStep *step) {
  double *shares = NEW(arena, double, step->ops.count), total = 0;
  for (int i = 0; i < step->ops.count; i++) {
    EACH(work, step->ops.items[i].work) shares[i] += exprEstimate(work->count) * work->cost;
    total += shares[i];
  }
  for (int i = 0; i < step->ops.count; i++) shares[i] = total > 0 ? shares[i] / total : 1.0 / step->ops.count;
  return shares;
}

const char *sizeString(Arena *arena, Expr size) {
  Text text = {.arena = arena};
  exprPrint(&text, size);
  return textString(&text);
}

/// Three digits, in the first of `units`, each a thousand times the last, that leaves less than a thousand.
static const char *scaled(Arena *arena, double value, const char *const *units, int count) {
  int unit = 0;
  for (; unit < count - 1 && value >= 999.5; unit++) value /= 1000;
  return arenaFormat(arena, value >= 999.5 ? "%.0f %s" : "%.3g %s", value, units[unit]);
}

const char *bytesString(Arena *arena, double bytes) {
  static const char *const UNITS[] = {"B", "kB", "MB", "GB", "TB"};
  return scaled(arena, bytes, UNITS, LENGTH(UNITS));
}

const char *secondsString(Arena *arena, double seconds) {
  static const char *const UNITS[] = {"ns", "us", "ms", "s"};
  return scaled(arena, seconds * 1e9, UNITS, LENGTH(UNITS));
}

static const char *counted(Arena *arena, int64_t count, const char *noun) {
  return arenaFormat(arena, "%" PRId64 " %s%s", count, noun, count == 1 ? "" : "s");
}

const char *reportSummary(Arena *arena, const Report *report) {
  Text text = {.arena = arena};
  int kernels = 0, once = 0, fallbacks = 0;
  EACH(step, report->steps) {
    kernels += isKernelStep(*step);
    once += (*step)->runsOnce;
    fallbacks += (*step)->kind == REPORT_FALLBACK;
  }
  textFormat(&text, "%s%s, %s; moves %s", counted(arena, kernels, "kernel"),
             once ? arenaFormat(arena, " (%d in the first call only)", once) : "",
             counted(arena, fallbacks, "fallback"), bytesString(arena, reportBytes(report)));
  for (int i = 0; i < report->symbols.count; i++)
    textFormat(&text, "%s%s = %.0f", i ? ", " : " with ", report->symbols.items[i]->name,
               exprEstimate(report->symbols.items[i]));
  if (report->calls)
    textFormat(&text, "; %s a call, the mean of %" PRId64, secondsString(arena, reportSeconds(report)),
               report->calls);
  if (report->calls && report->modelledCores)
    textFormat(&text, "; a model of %s", counted(arena, report->modelledCores, "core"));
  return textString(&text);
}

const char *stepTitle(Arena *arena, const ReportStep *step) {
  if (step->kind == REPORT_REGION) return step->name;
  return arenaFormat(arena, "%s %d", isKernelStep(step) ? "kernel" : "fallback", step->number);
}

const char *rateString(Arena *arena, const Report *report, const ReportStep *step) {
  if (step->kind == REPORT_REGION || step->seconds <= 0) return "";
  double perSecond = (double)step->runs / step->seconds, share = shareOfLimit(report, step);
  const char *rate = step->products.count
                         ? scaled(arena, stepFlops(step) * perSecond / 1e9, (const char *[]){"GFLOP/s"}, 1)
                         : arenaFormat(arena, "%s/s", bytesString(arena, stepBytes(step) * perSecond));
  return share > 0 ? arenaFormat(arena, "%s, %.0f%% of the limit", rate, 100 * share) : rate;
}

const char *stepTiming(Arena *arena, const Report *report, const ReportStep *step) {
  if (step->runsOnce && !step->runs) return "in the first call only";
  if (!report->calls) return "";
  if (!step->runs) return "never ran";
  Text text = {.arena = arena};
  double seconds = stepSeconds(report, step), total = reportSeconds(report);
  textFormat(&text, "%s (%.0f%%)", secondsString(arena, seconds), total > 0 ? 100 * seconds / total : 0);
  const char *rate = rateString(arena, report, step);
  if (*rate) textFormat(&text, ", %s", rate);
  if (step->region || step->kind == REPORT_REGION)
    textFormat(&text, ", %g run%s a call", (double)step->runs / (double)report->calls,
               step->runs == report->calls ? "" : "s");
  return textString(&text);
}

const char *trafficString(Arena *arena, const TrafficList *traffic) {
  if (!traffic->count) return "nothing";
  Text text = {.arena = arena};
  Expr bytes = traffic->bytes;
  EACH(use, *traffic) textFormat(&text, "%s%s", text.length ? ", " : "", use->buffer->name);
  const char *figure = bytesString(arena, exprEstimate(bytes));
  if (exprIsConstant(bytes)) textFormat(&text, ": %s", figure);
  else textFormat(&text, ": %s bytes (%s)", sizeString(arena, bytes), figure);
  return textString(&text);
}

const char *tensorString(Arena *arena, const ValueType *type) {
  return type ? arenaFormat(arena, "%s%s", dtypeName(type->dtype), shapeString(arena, &type->shape)) : "";
}

const char *layoutString(Arena *arena, const ValueType *type) {
  if (type->value) return arenaFormat(arena, "the size %s", sizeString(arena, type->value));
  if (type->isScalar || type->dtype == FUSE_HANDLE) return dtypeName(type->dtype);
  const char *shape = tensorString(arena, type);
  return type->shape.rank ? arenaFormat(arena, "%s, strides %s", shape,
                                        sizesString(arena, type->shape.rank, type->strides))
                          : shape;
}

const char *sourceName(const Source *source) {
  return *source->origin.name ? source->origin.name : *source->origin.target ? source->origin.target : "op";
}

const char *sourcePlace(Arena *arena, const Source *source) {
  const FuseFrame *frame = source->origin.frames;
  return source->origin.frameCount ? arenaFormat(arena, "%s:%d", basename(frame->file), frame->line) : "";
}

const char *sourceString(Arena *arena, const Source *source) {
  Text text = {.arena = arena};
  const FuseOrigin *origin = &source->origin;
  textFormat(&text, "%s", sourceName(source));
  if (*origin->name && *origin->target) textFormat(&text, " (%s)", origin->target);
  if (*origin->module) textFormat(&text, " in %s", origin->module);
  if (origin->frameCount) textFormat(&text, " at %s:%d", origin->frames->file, origin->frames->line);
  return textString(&text);
}

const char *sourceNames(Arena *arena, const Sources *sources) {
  Text text = {.arena = arena};
  EACH(source, *sources) {
    const FuseOrigin *origin = &(*source)->origin;
    textFormat(&text, "%s%s", text.length ? ", " : "", sourceName(*source));
    if (!*origin->name && origin->frameCount) textFormat(&text, " (line %d)", origin->frames[0].line);
  }
  return textString(&text);
}

const char *scheduleSentence(Arena *arena, const ReportStep *step) {
  Text text = {.arena = arena};
  EACH(schedule, step->schedules) textFormat(&text, "%s%s", text.length ? "; " : "", *schedule);
  return text.length ? arenaFormat(arena, "schedule of %s: %s", step->key, textString(&text)) : NULL;
}

const char *rankingTitle(const Report *report) {
  return report->calls ? "Slowest steps" : "Largest steps, by estimated work";
}

const char *rankedFigures(Arena *arena, const Report *report, const Ranked *ranked) {
  if (!report->calls) return arenaFormat(arena, "%3.0f%%", 100 * ranked->share);
  return arenaFormat(arena, "%3.0f%% %8s  %-31s", 100 * ranked->share,
                     secondsString(arena, stepSeconds(report, &ranked->sum)),
                     rateString(arena, report, &ranked->sum));
}

const char *rankedString(Arena *arena, const Ranked *ranked) {
  const ReportStep *step = ranked->first;
  const double *shares = opShares(arena, step);
  Text text = {.arena = arena};
  int costliest = 0;
  textFormat(&text, "%s", stepTitle(arena, step));
  if (ranked->count > 1) textFormat(&text, " and %d like it", ranked->count - 1);
  if (step->schedules.count)
    textFormat(&text, ", %.*s", (int)strcspn(step->schedules.items[0], ","), step->schedules.items[0]);
  for (int i = 0; i < step->ops.count; i++) costliest = shares[i] > shares[costliest] ? i : costliest;
  if (!step->ops.count) return textString(&text);
  const Source *source = step->ops.items[costliest].source;
  const char *module = source->origin.module, *place = sourcePlace(arena, source);
  textFormat(&text, ": %s%s%s%s%s", sourceName(source), *module ? " in " : "", module, *place ? " at " : "",
             place);
  return textString(&text);
}

const char *reasonSentence(Arena *arena, const ReportStep *step) {
  if (step->kind == REPORT_REFERENCE_KERNEL)
    return arenaFormat(arena, "It runs as scalar loops on one thread, and fuses with nothing: %s.",
                       step->reason);
  if (step->kind != REPORT_FALLBACK) return NULL;
  return arenaFormat(arena, "The host runs it, and nothing fuses across it: %s.",
                     step->reason ? step->reason : "the graph has it as a call-out");
}

static const char *whyStored(Arena *arena, const ReportStep *step) {
  const char *name = step->writes.items[0].buffer->name;
  if (!step->consumer) return arenaFormat(arena, "%s is stored: %s.", name, step->boundary);
  if (step->isInternal)
    return arenaFormat(arena, "%s is stored for the rest of %s: %s.", name, sourceName(step->consumer),
                       step->boundary);
  const char *module = step->consumer->origin.module, *place = sourcePlace(arena, step->consumer);
  return arenaFormat(arena, "%s is not fused into %s%s%s%s%s: %s.", name, sourceName(step->consumer),
                     *module ? " in " : "", module, *place ? " at " : "", place, step->boundary);
}

const char *boundarySentence(Arena *arena, const ReportStep *step) {
  if (!step->boundary || !step->writes.count) return NULL;
  if (!step->chainedTo) return whyStored(arena, step);
  return arenaFormat(arena, "%s It is chained to kernel %d, which can take it a piece at a time, from cache.",
                     whyStored(arena, step), step->chainedTo);
}

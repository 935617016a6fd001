// An explanation for programs. docs/explain.md lists the fields.
//
// Jansson takes null for any value and then fails, so running out of memory shows once, at the top.
#include "capi/explain/document.h"

#include <jansson.h>
#include <math.h>

enum { JSON_VERSION = 1 };

/// Takes both; returns the array, or null.
static json_t *appended(json_t *array, json_t *item) {
  if (json_array_append_new(array, item) == 0) return array;
  json_decref(array);
  return NULL;
}

static json_t *withField(json_t *object, const char *name, json_t *value) {
  if (json_object_set_new(object, name, value) == 0) return object;
  json_decref(object);
  return NULL;
}

static json_t *sizeJson(Arena *arena, Expr size) {
  return exprIsConstant(size) ? json_integer(size->value) : json_string(sizeString(arena, size));
}

static json_t *sizesJson(Arena *arena, int count, const Expr *sizes) {
  json_t *array = json_array();
  for (int i = 0; i < count; i++) array = appended(array, sizeJson(arena, sizes[i]));
  return array;
}

static json_t *countJson(double count) {
  return count < 0x1p63 ? json_integer((json_int_t)count) : isfinite(count) ? json_real(count) : json_null();
}

static json_t *timeJson(bool isMeasured, double seconds) {
  return isMeasured ? json_real(seconds) : json_null();
}

static json_t *sourceJson(const Source *source) {
  const FuseOrigin *origin = &source->origin;
  json_t *frames = json_array();
  for (const FuseFrame *frame = origin->frames; frame < origin->frames + origin->frameCount; frame++)
    frames = appended(frames, json_pack("{ss si si ss}", "file", frame->file, "line", frame->line, "column",
                                        frame->column, "function", frame->function));
  return json_pack("{ss ss ss so}", "name", origin->name, "target", origin->target, "module", origin->module,
                   "frames", frames);
}

static json_t *positionJson(const ReportStep *step) {
  return step ? json_integer(step->position) : json_null();
}

static json_t *bufferJson(Arena *arena, const ReportBuffer *buffer) {
  const ValueType *type = &buffer->type;
  json_t *origins = json_array(), *formula = json_array();
  EACH(source, buffer->origins) origins = appended(origins, sourceJson(*source));
  EACH(line, buffer->formula) formula = appended(formula, json_string(*line));
  return json_pack("{ss ss ss so so so so so}", "name", buffer->name, "role", buffer->role, "dtype",
                   dtypeName(type->dtype), "sizes", sizesJson(arena, type->shape.rank, type->shape.sizes),
                   "strides", sizesJson(arena, type->shape.rank, type->strides), "expression", formula,
                   "origins", origins, "producer", positionJson(buffer->producer));
}

static json_t *trafficJson(Arena *arena, const TrafficList *traffic) {
  json_t *array = json_array();
  EACH(use, *traffic)
    array = appended(array, json_pack("{ss so so}", "buffer", use->buffer->name, "bytes",
                                      countJson(exprEstimate(use->bytes)), "bytes_formula",
                                      sizeJson(arena, use->bytes)));
  return array;
}

static json_t *boundaryJson(const ReportStep *step) {
  if (!step->boundary || !step->writes.count) return json_null();
  return json_pack("{ss ss so}", "buffer", step->writes.items[0].buffer->name, "reason", step->boundary,
                   "consumer", step->consumer ? sourceJson(step->consumer) : json_null());
}

static json_t *stepJson(Arena *arena, const Report *report, const ReportStep *step) {
  static const char *const KINDS[] = {"kernel", "reference_kernel", "fallback", "region"};
  const double *shares = opShares(arena, step);
  double share = shareOfLimit(report, step);
  json_t *ops = json_array(), *schedules = json_array();
  EACH(schedule, step->schedules) schedules = appended(schedules, json_string(*schedule));
  for (int i = 0; i < step->ops.count; i++)
    ops = appended(ops, withField(sourceJson(step->ops.items[i].source), "share", json_real(shares[i])));
  return json_pack("{ss so ss so sb so so so so so ss? so so ss? so so so so}", "kind", KINDS[step->kind],
                   "number", step->number < 0 ? json_null() : json_integer(step->number), "name", step->name,
                   "region", positionJson(step->region), "runs_once", step->runsOnce, "ops", ops, "reads",
                   trafficJson(arena, &step->reads), "writes", trafficJson(arena, &step->writes), "bytes",
                   countJson(stepBytes(step)), "boundary", boundaryJson(step), "reason", step->reason, "runs",
                   report->calls ? json_integer(step->runs) : json_null(), "seconds",
                   timeJson(report->calls, stepSeconds(report, step)), "key", step->key, "schedules",
                   schedules, "flops", countJson(stepFlops(step)), "share_of_limit",
                   timeJson(share > 0, share), "chained_to",
                   step->chainedTo ? json_integer(step->chainedTo) : json_null());
}

static json_t *reportJson(Arena *arena, const Report *report) {
  json_t *symbols = json_object(), *buffers = json_array(), *steps = json_array();
  EACH(symbol, report->symbols)
    symbols = withField(symbols, (*symbol)->name, countJson(exprEstimate(*symbol)));
  EACH(buffer, report->buffers) buffers = appended(buffers, bufferJson(arena, *buffer));
  EACH(step, report->steps) steps = appended(steps, stepJson(arena, report, *step));
  return json_pack("{ss ss so sI so so so so}", "name", report->name, "note", report->note, "symbols",
                   symbols, "calls", (json_int_t)report->calls, "seconds",
                   timeJson(report->calls, reportSeconds(report)), "modelled_cores",
                   report->modelledCores ? json_integer(report->modelledCores) : json_null(), "buffers",
                   buffers, "steps", steps);
}

static json_t *lineJson(const Document *d, const SourceFile *file, const SourceLine *line) {
  json_t *steps = json_array();
  EACH(place, line->steps)
    steps = appended(steps, json_pack("{si si}", "graph", place->report, "step", place->step->position));
  return json_pack("{ss si ss so so so}", "file", file->name, "line", line->number, "text",
                   lineText(file, line->number), "steps", steps, "seconds",
                   timeJson(d->seconds > 0, line->seconds), "total_seconds",
                   timeJson(d->seconds > 0, line->totalSeconds));
}

static int collect(const char *piece, size_t length, void *out) {
  textAppend(out, piece, length);
  return 0;
}

bool writeJsonReport(Document *d, Text *out) {
  json_t *graphs = json_array(), *lines = json_array();
  EACH(report, d->reports) graphs = appended(graphs, reportJson(d->arena, *report));
  EACH(file, d->files)
    EACH(line, (*file)->lines) lines = appended(lines, lineJson(d, *file, *line));
  json_t *root = json_pack("{si so so}", "version", JSON_VERSION, "graphs", graphs, "lines", lines);
  bool isWritten =
      root && json_dump_callback(root, collect, out, JSON_INDENT(1) | JSON_REAL_PRECISION(9)) == 0;
  json_decref(root);
  textFormat(out, "\n");
  return isWritten;
}

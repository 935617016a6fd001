// Making, changing and writing explanations.
#include "capi/explain/explanation.h"

#include "capi/compile.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
  Compilation c;
  FuseExplanation *explanation;
} Job;

static FuseStatus *explain(Compilation *c) {
  FuseExplanation *e = ((Job *)c)->explanation;
  Reports reports = {0};
  if (!explainModule(e->arena, c->module, c->options.mode, &reports))
    return takeDiagnostics(c->graph, FUSE_ERROR_GRAPH);
  if (!reports.count) return notAFunction(c->graph);
  e->report = reports.items[0];
  e->target = c->target;
  e->target.triple = validText(e->arena, c->target.triple);
  e->target.cpu = validText(e->arena, c->target.cpu);
  e->target.features = validText(e->arena, c->target.features);
  e->tallies = NEW(e->arena, Tally, e->report->stepCount);
  return NULL;
}

FuseStatus *fuseExplain(FuseGraph *graph, const FuseCompileOptions *options, FuseExplanation **explanation) {
  if (explanation) *explanation = NULL;
  if (!graph || !explanation) return nullArgument(__func__);
  FuseExplanation *e = calloc(1, sizeof *e);
  if (e) e->arena = arenaCreate();
  Job job = {{.graph = graph, .arena = e ? e->arena : NULL}, e};
  FuseStatus *status = job.c.arena ? runCompilation(&job.c, options, explain) : statusOutOfMemory();
  if (status) fuseExplanationDestroy(e);
  else *explanation = e;
  return status;
}

void fuseExplanationDestroy(FuseExplanation *explanation) {
  if (explanation) arenaDestroy(explanation->arena);
  free(explanation);
}

// Changes.

typedef struct {
  FuseExplanation *explanation;
  const char *first, *second;
  Expr symbol;
  int64_t value;
} Change;

static FuseStatus *apply(void (*change)(void *), Change request) {
  return arenaGuard(request.explanation->arena, change, &request) ? NULL : statusOutOfMemory();
}

static void setTitle(void *data) {
  const Change *change = data;
  FuseExplanation *e = change->explanation;
  if (change->first) e->report->name = validText(e->arena, change->first);
  if (change->second) e->report->note = validText(e->arena, change->second);
}

FuseStatus *fuseExplanationSetTitle(FuseExplanation *explanation, const char *name, const char *note) {
  return explanation ? apply(setTitle, (Change){explanation, .first = name, .second = note})
                     : nullArgument(__func__);
}

static void setSource(void *data) {
  const Change *change = data;
  FuseExplanation *e = change->explanation;
  PUSH(e->arena, e->sources,
       (GivenSource){validText(e->arena, change->first), validText(e->arena, change->second)});
}

FuseStatus *fuseExplanationSetSource(FuseExplanation *explanation, const char *file, const char *text) {
  if (!explanation || !file || !text) return nullArgument(__func__);
  return apply(setSource, (Change){explanation, .first = file, .second = text});
}

static void setSize(void *data) {
  const Change *change = data;
  exprSetHint(change->symbol, change->value);
}

Expr symbolNamed(const Report *report, const char *name) {
  EACH(symbol, report->symbols)
    if (strcmp((*symbol)->name, name) == 0) return *symbol;
  return NULL;
}

FuseStatus *fuseExplanationSetSize(FuseExplanation *explanation, const char *symbol, int64_t value) {
  if (!explanation || !symbol) return nullArgument(__func__);
  Expr found = symbolNamed(explanation->report, symbol);
  if (!found) return statusFormat(FUSE_ERROR_ARGUMENT, "the graph has no symbolic size '%s'", symbol);
  if (value < 0) return statusFormat(FUSE_ERROR_ARGUMENT, "the size '%s' cannot be negative", symbol);
  return apply(setSize, (Change){explanation, .symbol = found, .value = value});
}

// Writing.

typedef struct {
  FuseExplanation *const *explanations;
  int count;
  FuseFormat format;
  Writer writer;
  bool isWritten;
} Writing;

static void writeDocument(Arena *arena, void *data) {
  Writing *job = data;
  Document d = {.arena = arena};
  Text out = {.arena = arena};
  for (int i = 0; i < job->count; i++) {
    PUSH(arena, d.reports, job->explanations[i]->report);
    EACH(source, job->explanations[i]->sources) PUSH(arena, d.given, *source);
  }
  measureLimits(arena, job->explanations, job->count);
  collectLines(&d);
  switch (job->format) {
  case FUSE_FORMAT_TEXT: writeTextReport(&d, &out); break;
  case FUSE_FORMAT_DOT: writeDotReport(&d, &out); break;
  case FUSE_FORMAT_HTML: writeHtmlReport(&d, &out); break;
  case FUSE_FORMAT_JSON:
    if (!writeJsonReport(&d, &out)) return;
  }
  job->writer.write(job->writer.user, textString(&out), out.length);
  job->isWritten = true;
}

FuseStatus *fuseExplanationWrite(FuseExplanation *const *explanations, int count, FuseFormat format,
                                 FuseWriteFunction write, void *user) {
  if (!write || count < 0 || (count && !explanations)) return nullArgument(__func__);
  for (int i = 0; i < count; i++)
    if (!explanations[i]) return nullArgument(__func__);
  if ((unsigned)format > FUSE_FORMAT_HTML)
    return statusFormat(FUSE_ERROR_ARGUMENT, "%u is not a format", format);
  Writing job = {explanations, count, format, {write, user}, false};
  return withArena(writeDocument, &job) && job.isWritten ? NULL : statusOutOfMemory();
}

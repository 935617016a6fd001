// An explanation for a terminal.
#include "capi/explain/document.h"

#include <stdlib.h>
#include <string.h>

/// Sentences are wrapped at this column. Formulas and paths are not, so that they can be copied.
enum { WIDTH = 110, INDENT = 2 };

__attribute__((format(printf, 3, 4))) static void writeLine(Text *out, int depth, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  textFormat(out, "%*s", INDENT * depth, "");
  size_t start = out->length;
  textFormatList(out, format, arguments);
  va_end(arguments);
  // A name must not start a line of its own, or send commands to the terminal.
  for (char *at = out->bytes + start; at < out->bytes + out->length; at++)
    if ((unsigned char)*at < ' ' || *at == '\x7F') *at = ' ';
  textFormat(out, "\n");
}

static void writeSentence(Text *out, int depth, const char *text) {
  for (int indent = depth; text && *text; indent = depth + 1) {
    int length = (int)strcspn(text, " ");
    while (text[length]) {
      int longer = length + 1 + (int)strcspn(text + length + 1, " ");
      if (INDENT * indent + longer > WIDTH) break;
      length = longer;
    }
    writeLine(out, indent, "%.*s", length, text);
    text += length + (text[length] == ' ');
  }
}

static void writeOps(Document *d, Text *out, const ReportStep *step) {
  const char *last = "";
  EACH(op, step->ops) {
    const char *text = sourceText(d, op->source);
    writeLine(out, step->depth + 1, "%s%s%s", sourceString(d->arena, op->source),
              op->source->result ? " -> " : "", tensorString(d->arena, op->source->result));
    if (*text && text != last) writeLine(out, step->depth + 2, "| %s", text);
    last = text;
  }
}

static void writeStep(Document *d, Text *out, const Report *report, const ReportStep *step) {
  Arena *arena = d->arena;
  const char *timing = stepTiming(arena, report, step);
  int depth = step->depth + 1;
  bool isRegion = step->kind == REPORT_REGION;
  textFormat(out, "\n");
  writeLine(out, step->depth, "%s:%s%s%s%s", stepTitle(arena, step), isRegion ? "" : " ",
            isRegion ? "" : step->name,
            !*timing   ? ""
            : isRegion ? " "
                       : ", ",
            timing);
  writeOps(d, out, step);
  if (isRegion) return;
  writeLine(out, depth, "reads %s", trafficString(arena, &step->reads));
  writeLine(out, depth, "writes %s", trafficString(arena, &step->writes));
  EACH(write, step->writes) {
    writeLine(out, depth, "%s: %s", write->buffer->name, layoutString(arena, &write->buffer->type));
    EACH(line, write->formula) writeLine(out, depth + 1, "%s", *line);
    writeSentence(out, depth + 1,
                  arenaFormat(arena, "origins: %s", sourceNames(arena, &write->buffer->origins)));
  }
  if (step->schedules.count) writeLine(out, depth, "%s", scheduleSentence(arena, step));
  writeSentence(out, depth, reasonSentence(arena, step));
  writeSentence(out, depth, boundarySentence(arena, step));
}

static void writeReport(Document *d, Text *out, const Report *report) {
  writeLine(out, 0, "graph %s: %s", report->name, reportSummary(d->arena, report));
  writeSentence(out, 1, report->note);
  Ranking ranking = rankSteps(d->arena, report);
  if (ranking.count) writeLine(out, 1, "%s:", rankingTitle(report));
  EACH(ranked, ranking)
    writeLine(out, 2, "%s  %s", rankedFigures(d->arena, report, ranked), rankedString(d->arena, ranked));
  EACH(item, report->buffers) {
    const ReportBuffer *buffer = *item;
    if (strcmp(buffer->role, "input") != 0 && buffer->producer) continue;
    writeLine(out, 1, "%s %s: %s", buffer->role, buffer->name, layoutString(d->arena, &buffer->type));
  }
  EACH(step, report->steps) writeStep(d, out, report, *step);
}

typedef struct {
  const SourceFile *file;
  const SourceLine *line;
  int position;
} Row;

static int slowestFirst(const void *a, const void *b) {
  const Row *x = a, *y = b;
  if (x->line->seconds != y->line->seconds) return x->line->seconds < y->line->seconds ? 1 : -1;
  return x->position - y->position;
}

static void writeLineTimes(Document *d, Text *out) {
  LIST(Row) rows = {0};
  EACH(file, d->files)
    EACH(line, (*file)->lines) PUSH(d->arena, rows, (Row){*file, *line, rows.count});
  if (!rows.count) return;
  qsort(rows.items, (size_t)rows.count, sizeof(Row), slowestFirst);
  textFormat(out, "\nTime by line. A kernel's time is shared among its ops by their estimated work.\n");
  writeLine(out, 1, "%9s %5s %11s  %s", "own", "", "with calls", "line");
  EACH(row, rows) {
    const SourceLine *line = row->line;
    const char *text = lineText(row->file, line->number);
    writeLine(out, 1, "%9s %4.0f%% %11s  %s:%d%s%s", secondsString(d->arena, line->seconds),
              100 * line->seconds / d->seconds, secondsString(d->arena, line->totalSeconds), row->file->name,
              line->number, *text ? "  " : "", text);
  }
}

void writeTextReport(Document *d, Text *out) {
  EACH(report, d->reports) {
    if (report != d->reports.items) textFormat(out, "\n");
    writeReport(d, out, *report);
  }
  if (d->seconds > 0) writeLineTimes(d, out);
}

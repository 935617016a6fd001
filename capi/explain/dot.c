// An explanation for Graphviz: a box for each step, and an arrow for each buffer that passes between two.
#include "capi/explain/document.h"

#include <string.h>

enum { LABEL_WIDTH = 64 };

/// One paragraph of a label, flush left and wrapped at spaces. Graphviz reads entities even in plain labels.
static void writeLabel(Text *out, const char *text) {
  if (!text || !*text) return;
  for (int column = 0; *text; text++, column++) {
    bool wraps = *text == ' ' && column + (int)strcspn(text + 1, " ") >= LABEL_WIDTH;
    if (wraps) column = 0;
    if (wraps) textFormat(out, "\\l  ");
    else if (*text == '&') textFormat(out, "&amp;");
    else if (*text == '"' || *text == '\\') textFormat(out, "\\%c", *text);
    else textAppend(out, (unsigned char)*text < ' ' ? " " : text, 1);
  }
  textFormat(out, "\\l");
}

static void writeBufferLabel(Document *d, Text *out, const ReportBuffer *buffer) {
  writeLabel(out, arenaFormat(d->arena, "%s: %s", buffer->name, layoutString(d->arena, &buffer->type)));
}

static void writeStep(Document *d, Text *out, int graph, const ReportStep *step) {
  static const char *const COLOURS[] = {"#e3eefc", "#fde8e8", "#fdf1d6"};
  Arena *arena = d->arena;
  textFormat(out, "    g%ds%d [fillcolor=\"%s\", label=\"", graph, step->position, COLOURS[step->kind]);
  writeLabel(out, arenaFormat(arena, "%s: %s", stepTitle(arena, step), step->name));
  writeLabel(out, stepTiming(arena, d->reports.items[graph], step));
  EACH(op, step->ops) writeLabel(out, sourceString(arena, op->source));
  writeLabel(out, arenaFormat(arena, "reads %s", trafficString(arena, &step->reads)));
  writeLabel(out, arenaFormat(arena, "writes %s", trafficString(arena, &step->writes)));
  EACH(write, step->writes) {
    writeBufferLabel(d, out, write->buffer);
    EACH(line, write->formula) writeLabel(out, *line);
  }
  writeLabel(out, reasonSentence(arena, step));
  writeLabel(out, boundarySentence(arena, step));
  textFormat(out, "\"];\n");
}

static void writeSteps(Document *d, Text *out, int graph) {
  const Report *report = d->reports.items[graph];
  int depth = 0;
  EACH(item, report->steps) {
    const ReportStep *step = *item;
    for (; depth > step->depth; depth--) textFormat(out, "    }\n");
    if (step->kind != REPORT_REGION) {
      writeStep(d, out, graph, step);
      continue;
    }
    depth++;
    textFormat(out, "    subgraph cluster_g%ds%d {\n    style=dashed; label=\"", graph, step->position);
    writeLabel(out, step->name);
    EACH(op, step->ops) writeLabel(out, sourceString(d->arena, op->source));
    writeLabel(out, stepTiming(d->arena, report, step));
    textFormat(out, "\";\n");
  }
  for (; depth; depth--) textFormat(out, "    }\n");
}

/// Draws the buffer the first time, and returns its number.
static size_t bufferNode(Document *d, Text *out, int graph, Table *drawn, const ReportBuffer *buffer) {
  if (!tableGet(drawn, buffer)) {
    tableSet(drawn, buffer, (const void *)(uintptr_t)(drawn->count + 1));
    textFormat(out, "    g%db%zu [shape=plaintext, style=\"\", label=\"", graph, drawn->count);
    writeBufferLabel(d, out, buffer);
    textFormat(out, "\"];\n");
  }
  return (uintptr_t)tableGet(drawn, buffer);
}

static void writeArrows(Document *d, Text *out, int graph, Table *drawn, const ReportStep *step) {
  EACH(read, step->reads) {
    if (read->writer) {
      textFormat(out, "    g%ds%d -> g%ds%d [label=\" ", graph, read->writer->position, graph,
                 step->position);
      writeLabel(out, read->buffer->name);
      textFormat(out, "\"];\n");
    } else {
      size_t buffer = bufferNode(d, out, graph, drawn, read->buffer);
      textFormat(out, "    g%db%zu -> g%ds%d;\n", graph, buffer, graph, step->position);
    }
  }
  EACH(write, step->writes) {
    if (strcmp(write->buffer->role, "temporary") == 0) continue;
    size_t buffer = bufferNode(d, out, graph, drawn, write->buffer);
    textFormat(out, "    g%ds%d -> g%db%zu;\n", graph, step->position, graph, buffer);
  }
}

void writeDotReport(Document *d, Text *out) {
  textFormat(out, "digraph explanation {\n"
                  "  graph [fontname=monospace, fontsize=11, labeljust=l];\n"
                  "  node [fontname=monospace, fontsize=10, shape=box, style=\"rounded,filled\"];\n"
                  "  edge [fontname=monospace, fontsize=10];\n");
  for (int graph = 0; graph < d->reports.count; graph++) {
    const Report *report = d->reports.items[graph];
    Table drawn = {.arena = d->arena};
    textFormat(out, "  subgraph cluster_g%d {\n    label=\"", graph);
    writeLabel(out, arenaFormat(d->arena, "graph %s: %s", report->name, reportSummary(d->arena, report)));
    writeLabel(out, report->note);
    textFormat(out, "\";\n");
    writeSteps(d, out, graph);
    EACH(step, report->steps) writeArrows(d, out, graph, &drawn, *step);
    textFormat(out, "  }\n");
  }
  textFormat(out, "}\n");
}

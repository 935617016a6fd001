// An explanation as one page: the source on the left, and the steps on the right. All of its content is
// written here; page.js only marks what belongs together.
#include "capi/explain/document.h"
#include "generated/page.h"

#include <string.h>

/// How many lines are shown around one that has steps, and the longest gap that is filled in.
enum { CONTEXT_LINES = 3, SHORT_GAP = 4 };
/// A longer list of ops is cut short in a heading.
enum { HEADING_OPS = 6 };

static const char *const STEP_CLASSES[] = {"kernel", "reference", "fallback", "region"};

static const char *escaped(const Document *d, const char *text) {
  Text safe = {.arena = d->arena};
  for (; *text; text++) {
    if (strchr("&<>\"", *text)) textFormat(&safe, "&#%d;", *text);
    else textAppend(&safe, text, 1);
  }
  return textString(&safe);
}

static void writeElement(const Document *d, Text *out, const char *tag, const char *class, const char *text) {
  if (text && *text) textFormat(out, "<%s class=\"%s\">%s</%s>", tag, class, escaped(d, text), tag);
}

static const char *stepId(const Document *d, StepPlace place) {
  return arenaFormat(d->arena, "g%ds%d", place.report, place.step->position);
}

// The source.

static void writeLine(const Document *d, Text *out, int position, int number, const SourceLine *line) {
  const SourceFile *file = d->files.items[position];
  const char *text = number >= 1 && number <= file->text.count ? file->text.items[number - 1] : "";
  if (!line) {
    textFormat(out, "<div class=\"line\"><span class=\"cost\"></span>");
  } else {
    bool hasFallback = false;
    textFormat(out, "<div id=\"f%dl%d\" tabindex=\"0\" data-steps=\"", position, number);
    EACH(place, line->steps) {
      textFormat(out, "%s%s", place == line->steps.items ? "" : " ", stepId(d, *place));
      hasFallback |= place->step->kind == REPORT_FALLBACK;
    }
    textFormat(out, "\" class=\"line used %s\">", hasFallback ? "fallback" : "kernel");
    const char *count =
        arenaFormat(d->arena, "%d step%s", line->steps.count, line->steps.count == 1 ? "" : "s");
    if (d->seconds > 0)
      textFormat(out, "<span class=\"cost%s\" style=\"--share:%.0f%%\" title=\"%s; %s of its own\">%s</span>",
                 line->seconds > 0 ? "" : " caller", 100 * line->totalSeconds / d->seconds, count,
                 secondsString(d->arena, line->seconds), secondsString(d->arena, line->totalSeconds));
    else
      writeElement(d, out, "span", "cost",
                   line->steps.count == 1 ? stepTitle(d->arena, line->steps.items->step) : count);
  }
  textFormat(out, "<span class=\"number\">%d</span><code>%s</code></div>\n", number, escaped(d, text));
}

static void writeFile(const Document *d, Text *out, int position) {
  const SourceFile *file = d->files.items[position];
  textFormat(out, "<h2>%s <small>%s%s</small></h2>\n", escaped(d, basename(file->name)),
             basename(file->name) == file->name ? "" : escaped(d, file->name),
             file->text.count ? "" : " (cannot be read)");
  int64_t shown = 0;
  for (int i = 0; i < file->lines.count; i++) {
    const SourceLine *line = file->lines.items[i];
    int64_t first = (int64_t)line->number - CONTEXT_LINES, last = (int64_t)line->number + CONTEXT_LINES;
    if (i + 1 < file->lines.count && last >= file->lines.items[i + 1]->number)
      last = file->lines.items[i + 1]->number - 1;
    if (first <= shown + SHORT_GAP) first = shown + 1;
    else if (i) textFormat(out, "<div class=\"gap\"></div>\n");
    for (int64_t number = first < line->number ? first : line->number; number <= last; number++)
      if (number == line->number || (number >= 1 && number <= file->text.count))
        writeLine(d, out, position, (int)number, number == line->number ? line : NULL);
    shown = last;
  }
}

// The steps.

/// The longest path that holds all of the step's ops that have one.
static const char *commonModule(const Document *d, const ReportStep *step) {
  const char *common = NULL;
  size_t length = 0;
  EACH(op, step->ops) {
    const char *module = op->source->origin.module;
    if (!*module) continue;
    if (!common) length = strlen(common = module);
    while (length && (strncmp(common, module, length) != 0 || (module[length] && module[length] != '.'))) do
        length--;
      while (length && common[length] != '.');
  }
  return common ? arenaString(d->arena, common, length) : "";
}

/// Each op by its module, where that is one within the step's, since `bn1` says more than a node's name.
static const char *opList(const Document *d, const ReportStep *step) {
  Text names = {.arena = d->arena};
  size_t common = strlen(commonModule(d, step));
  const char *last = "";
  int count = 0;
  EACH(op, step->ops) {
    const char *module = op->source->origin.module;
    const char *name = strlen(module) > common ? module + common + (common > 0) : sourceName(op->source);
    if (strcmp(name, last) != 0 && count++ < HEADING_OPS) textFormat(&names, "%s%s", *last ? ", " : "", name);
    last = name;
  }
  if (count > HEADING_OPS) textFormat(&names, " and %d more", count - HEADING_OPS);
  return textString(&names);
}

static void writeOps(const Document *d, Text *out, const Report *report, const ReportStep *step) {
  const double *shares = opShares(d->arena, step);
  textFormat(out, "<table>");
  EACH(op, step->ops) {
    const Source *source = op->source;
    textFormat(out,
               "<tr title=\"%s\"><td class=\"op\"><span>%s</span> "
               "<span>%s</span></td><td>%s</td><td>%s</td><td>%s</td>",
               escaped(d, sourceString(d->arena, source)), escaped(d, source->origin.name),
               escaped(d, source->origin.target), escaped(d, source->origin.module),
               escaped(d, tensorString(d->arena, source->result)), escaped(d, sourcePlace(d->arena, source)));
    if (step->runs && step->kind != REPORT_REGION)
      writeElement(d, out, "td", "figure",
                   secondsString(d->arena, stepSeconds(report, step) * shares[op - step->ops.items]));
    textFormat(out, "</tr>\n");
  }
  textFormat(out, "</table>");
}

static void writeBuffers(const Document *d, Text *out, const ReportStep *step) {
  Arena *arena = d->arena;
  textFormat(out, "<details><summary>Reads %s; writes %s</summary>\n",
             escaped(d, trafficString(arena, &step->reads)), escaped(d, trafficString(arena, &step->writes)));
  for (int i = 0; i < step->reads.count + step->writes.count; i++) {
    bool isRead = i < step->reads.count;
    const Traffic *use = isRead ? &step->reads.items[i] : &step->writes.items[i - step->reads.count];
    textFormat(out, "<div class=\"buffer\"><b>%s</b> %s", escaped(d, use->buffer->name),
               escaped(d, layoutString(arena, &use->buffer->type)));
    if (use->writer)
      writeElement(d, out, "small", "from", arenaFormat(arena, " from %s", stepTitle(arena, use->writer)));
    EACH(line, use->formula) writeElement(d, out, "code", "formula", *line);
    if (!isRead)
      writeElement(d, out, "small", "origins",
                   arenaFormat(arena, "Origins: %s", sourceNames(arena, &use->buffer->origins)));
    textFormat(out, "</div>\n");
  }
  if (isKernelStep(step))
    writeElement(d, out, "small", "origins", arenaFormat(arena, "Function: %s", step->name));
  textFormat(out, "</details>");
}

static void writeStep(const Document *d, Text *out, StepPlace place) {
  const Report *report = d->reports.items[place.report];
  const ReportStep *step = place.step;
  bool isRegion = step->kind == REPORT_REGION;
  textFormat(out, "<section id=\"%s\" tabindex=\"0\" class=\"step %s%s\" style=\"--depth:%d\"><h3>",
             stepId(d, place), STEP_CLASSES[step->kind], step->runsOnce ? " once" : "", step->depth);
  writeElement(d, out, "span", "title", stepTitle(d->arena, step));
  writeElement(d, out, "span", "module", commonModule(d, step));
  writeElement(d, out, "span", "ops", step->kind == REPORT_FALLBACK ? step->name : opList(d, step));
  writeElement(d, out, "span", "figure",
               report->calls || isRegion || step->runsOnce ? stepTiming(d->arena, report, step)
                                                           : bytesString(d->arena, stepBytes(step)));
  textFormat(out, "</h3>\n");
  writeOps(d, out, report, step);
  writeElement(d, out, "code", "formula", scheduleSentence(d->arena, step));
  writeElement(d, out, "p", "reason", reasonSentence(d->arena, step));
  writeElement(d, out, "p", "reason", boundarySentence(d->arena, step));
  if (!isRegion) writeBuffers(d, out, step);
  textFormat(out, "</section>\n");
}

/// A bar in which each step is as wide as its time, or without a profile as its bytes.
static void writeStrip(const Document *d, Text *out) {
  textFormat(out, "<nav>");
  for (int i = 0; i < d->reports.count; i++) {
    EACH(item, d->reports.items[i]->steps) {
      StepPlace place = {i, *item};
      if (place.step->kind == REPORT_REGION || place.step->runsOnce) continue;
      double seconds = stepSeconds(d->reports.items[i], place.step), bytes = stepBytes(place.step);
      textFormat(
          out,
          "<a tabindex=\"-1\" href=\"#%s\" class=\"%s\" style=\"flex-grow:%.0f\" title=\"%s: %s, %s\"></a>\n",
          stepId(d, place), STEP_CLASSES[place.step->kind], d->seconds > 0 ? seconds * 1e9 : bytes,
          escaped(d, placeTitle(d, place)), escaped(d, opList(d, place.step)),
          d->seconds > 0 ? secondsString(d->arena, seconds) : bytesString(d->arena, bytes));
    }
  }
  textFormat(out, "</nav>\n");
}

static void writeRanking(const Document *d, Text *out, int position) {
  const Report *report = d->reports.items[position];
  Ranking ranking = rankSteps(d->arena, report);
  if (!ranking.count) return;
  textFormat(out, "<table class=\"ranking\"><caption>%s</caption>\n", rankingTitle(report));
  EACH(ranked, ranking)
    textFormat(out, "<tr><td><code>%s</code></td><td><a href=\"#%s\">%s</a></td></tr>\n",
               rankedFigures(d->arena, report, ranked), stepId(d, (StepPlace){position, ranked->first}),
               escaped(d, rankedString(d->arena, ranked)));
  textFormat(out, "</table>\n");
}

void writeHtmlReport(Document *d, Text *out) {
  const char *title = d->reports.count == 1 ? escaped(d, d->reports.items[0]->name)
                                            : arenaFormat(d->arena, "%d graphs", d->reports.count);
  textFormat(out,
             "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
             "<meta name=\"viewport\" content=\"width=device-width\">\n"
             "<title>fuse-mlir: %s</title>\n<style>\n%s</style></head>\n<body><header><h1>%s</h1>\n"
             "<p>Choose a line to mark its kernels, or a kernel to mark its lines. The bar shows each step's "
             "%s</p>\n",
             title, PAGE_STYLE, title,
             d->seconds > 0 ? "time, which its ops share by their estimated work." : "bytes.");
  writeStrip(d, out);
  textFormat(out, "</header>\n<main><div id=\"source\">\n");
  for (int i = 0; i < d->files.count; i++) writeFile(d, out, i);
  if (!d->files.count) writeElement(d, out, "p", "note", "No op has a source line.");
  textFormat(out, "</div>\n<div id=\"steps\">\n");
  for (int i = 0; i < d->reports.count; i++) {
    const Report *report = d->reports.items[i];
    textFormat(out, "<h2>%s <small>%s</small></h2>\n", escaped(d, report->name),
               escaped(d, reportSummary(d->arena, report)));
    writeElement(d, out, "p", "note", report->note);
    writeRanking(d, out, i);
    EACH(step, report->steps) writeStep(d, out, (StepPlace){i, *step});
  }
  textFormat(out, "</div></main>\n<script>\n%s</script></body></html>\n", PAGE_SCRIPT);
}

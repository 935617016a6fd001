// Finds the source lines of each step, reads their text, and shares the steps' times among them.
#include "capi/explain/document.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/// A larger file is a graph with its weights written out, and a longer line holds some of them.
enum { MAX_SOURCE_BYTES = 64 << 20, MAX_LINE_BYTES = 400 };

/// Null unless it is a regular file that can be read: opening a pipe must not wait.
static char *readSource(Arena *arena, const char *path) {
  struct stat facts;
  if (stat(path, &facts) || !S_ISREG(facts.st_mode) || facts.st_size > MAX_SOURCE_BYTES) return NULL;
  char *text = NEW(arena, char, facts.st_size + 1);
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return NULL;
  bool isRead = read(file, text, (size_t)facts.st_size) >= 0;
  close(file);
  return isRead ? text : NULL;
}

static Strings splitLines(Arena *arena, const char *text) {
  static const char BYTE_ORDER_MARK[] = "\xEF\xBB\xBF";
  Strings lines = {0};
  if (text && strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0) text += strlen(BYTE_ORDER_MARK);
  while (text && *text) {
    size_t length = strcspn(text, "\n"), shown = length - (length && text[length - 1] == '\r');
    const char *line = shown > MAX_LINE_BYTES ? arenaFormat(arena, "%.*s ...", MAX_LINE_BYTES, text)
                                              : arenaString(arena, text, shown);
    PUSH(arena, lines, validText(arena, line));
    text += length + (text[length] == '\n');
  }
  return lines;
}

static SourceFile *fileNamed(Document *d, const char *name) {
  void **slot = internerSlot(&d->filesByName, name, strlen(name));
  if (*slot) return *slot;
  const char *text = NULL;
  EACH(given, d->given)
    if (strcmp(given->file, name) == 0) text = given->text;
  SourceFile *file = *slot = NEW(d->arena, SourceFile, 1);
  file->name = name;
  file->text = splitLines(d->arena, text ? text : readSource(d->arena, name));
  PUSH(d->arena, d->files, file);
  return file;
}

static SourceLine *lineAt(Document *d, Interner *lines, const FuseFrame *frame) {
  SourceFile *file = fileNamed(d, frame->file);
  intptr_t key[] = {(intptr_t)file, frame->line};
  void **slot = internerSlot(lines, key, sizeof key);
  if (*slot) return *slot;
  *slot = COPY(d->arena, &(SourceLine){.number = frame->line}, 1);
  PUSH(d->arena, file->lines, *slot);
  return *slot;
}

static void addStep(Document *d, Interner *lines, StepPlace place) {
  const ReportStep *step = place.step;
  const double *shares = opShares(d->arena, step);
  // A region's time is that of the steps in it, which have their own lines.
  double seconds = step->kind == REPORT_REGION ? 0 : stepSeconds(d->reports.items[place.report], step);
  EACH(op, step->ops) {
    const FuseOrigin *origin = &op->source->origin;
    double share = seconds * shares[op - step->ops.items];
    for (int i = 0; i < origin->frameCount; i++) {
      SourceLine *line = lineAt(d, lines, &origin->frames[i]);
      if (!line->steps.count || line->steps.items[line->steps.count - 1].step != step)
        PUSH(d->arena, line->steps, place);
      if (!i) line->seconds += share;
      if (line->last != op) line->totalSeconds += share;
      line->last = op;
    }
  }
}

static int compareLines(const void *a, const void *b) {
  int x = (*(SourceLine *const *)a)->number, y = (*(SourceLine *const *)b)->number;
  return (x > y) - (x < y);
}

void collectLines(Document *d) {
  Interner lines = internerIn(d->arena);
  d->filesByName = internerIn(d->arena);
  for (int i = 0; i < d->reports.count; i++) {
    d->seconds += reportSeconds(d->reports.items[i]);
    EACH(step, d->reports.items[i]->steps) addStep(d, &lines, (StepPlace){i, *step});
  }
  EACH(file, d->files)
    qsort((void *)(*file)->lines.items, (size_t)(*file)->lines.count, sizeof(SourceLine *), compareLines);
}

const char *lineText(const SourceFile *file, int number) {
  const char *text = number >= 1 && number <= file->text.count ? file->text.items[number - 1] : "";
  return text + strspn(text, " \t");
}

const char *sourceText(Document *d, const Source *source) {
  const FuseFrame *frame = source->origin.frames;
  return source->origin.frameCount ? lineText(fileNamed(d, frame->file), frame->line) : "";
}

const char *placeTitle(const Document *d, StepPlace place) {
  const char *title = stepTitle(d->arena, place.step);
  return d->reports.count > 1 ? arenaFormat(d->arena, "%s of %s", title, d->reports.items[place.report]->name)
                              : title;
}

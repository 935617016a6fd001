// Writes the runtime's tables as the words that runtime/format.h lists.
#include "jit/export.h"
#include "jit/runtime/format.h"

#include <string.h>

typedef struct {
  Arena *arena;
  StoredTables stored;
  Interner offsets; ///< From a text to its offset, plus one.
} Tables;

static void word(Tables *t, int64_t value) { PUSH(t->arena, t->stored.words, value); }

static void address(Tables *t, const void *symbol) {
  word(t, symbol ? t->stored.symbols.count : -1);
  if (symbol) PUSH(t->arena, t->stored.symbols, symbol);
}

static void text(Tables *t, const char *string) {
  void **slot = internerSlot(&t->offsets, string, strlen(string) + 1);
  if (!*slot) {
    *slot = (void *)(t->stored.texts.length + 1);
    textAppend(&t->stored.texts, string, strlen(string) + 1);
  }
  word(t, (intptr_t)*slot - 1);
}

static void size(Tables *t, RunSize value) {
  word(t, value.value);
  word(t, value.slot);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is declared.
/// Writes a list's length, and then runs the statement that follows for each item.
#define LISTING(t, item, items, count)                                                                       \
  word(t, count);                                                                                            \
  for (__typeof__(*(items)) *item = (items); item && item < (items) + (count); item++)
// NOLINTEND(bugprone-macro-parentheses)

static void writeCheck(Tables *t, const RunCheck *check) {
  word(t, check->code);
  text(t, check->message);
}

static void writeBuffer(Tables *t, const RunBuffer *buffer, int64_t place) {
  word(t, buffer->kind);
  word(t, buffer->dtype);
  word(t, buffer->isWritten);
  word(t, buffer->hasStrides);
  size(t, buffer->value);
  address(t, buffer->global);
  text(t, buffer->name ? buffer->name : "");
  word(t, buffer->isState);
  word(t, place);
  word(t, buffer->rank);
  for (int i = 0; i < buffer->rank; i++) {
    size(t, buffer->sizes[i]);
    size(t, buffer->strides[i]);
  }
}

static void writeOrigin(Tables *t, const FuseOrigin *origin) {
  text(t, origin->name);
  text(t, origin->target);
  text(t, origin->module);
  LISTING(t, frame, origin->frames, origin->frameCount) {
    text(t, frame->file);
    word(t, frame->line);
    word(t, frame->column);
    text(t, frame->function);
  }
}

static void writeStep(Tables *t, const RunStep *step) {
  word(t, step->description.kind);
  word(t, step->description.runsOnce);
  text(t, step->description.name);
  text(t, step->description.reason);
  text(t, step->place);
  LISTING(t, operand, step->operands.items, step->operands.count) word(t, *operand);
  LISTING(t, phase, step->phases, step->phaseCount) {
    address(t, (const void *)phase->function);
    size(t, phase->tasks);
    size(t, phase->work);
    size(t, phase->scratchBytes);
    word(t, phase->slices);
  }
  LISTING(t, check, step->checks, step->checkCount) writeCheck(t, check);
  LISTING(t, origin, step->description.origins, step->description.originCount) writeOrigin(t, origin);
  LISTING(t, field, (const int64_t *)step->link, step->link ? LINK_WORDS : 0) word(t, *field);
}

static void writeProgram(Tables *t, const Version *version) {
  const RunProgram *program = &version->program;
  address(t, (const void *)program->run);
  address(t, (const void *)program->evaluate);
  word(t, program->inputCount);
  word(t, program->outputCount);
  word(t, program->symbolCount);
  size(t, program->arenaBytes);
  word(t, program->cachedBytes);
  LISTING(t, name, program->sizeNames, program->sizeCount) text(t, *name);
  LISTING(t, buffer, program->buffers, program->bufferCount)
  writeBuffer(t, buffer, version->places[buffer - program->buffers]);
  LISTING(t, requirement, program->requirements, program->requirementCount) {
    writeCheck(t, &requirement->check);
    size(t, requirement->value);
    word(t, requirement->isEquality);
  }
  LISTING(t, step, program->steps, program->stepCount) writeStep(t, step);
}

/// Their names, with commas between them.
static const char *neededFeatures(Arena *arena, const Target *target) {
  Text needed = {.arena = arena};
  for (const char *sign = strchr(target->features, '+'); sign; sign = strchr(sign + 1, '+'))
    textFormat(&needed, "%s%.*s", needed.length ? "," : "", (int)strcspn(sign + 1, ","), sign + 1);
  return textString(&needed);
}

StoredTables writeTables(const Export *e) {
  Tables t = {e->arena, {.texts = {.arena = e->arena}}, internerIn(e->arena)};
  word(&t, (int64_t)e->weightBytes);
  word(&t, (int64_t)blockCount(e->weightBytes));
  for (size_t block = 0; block < blockCount(e->weightBytes); block++)
    word(&t, (int64_t)blockChecksum(e->weights + block * WEIGHT_BLOCK, blockBytes(e->weightBytes, block)));
  int *starts = NEW(e->arena, int, e->versions.count);
  LISTING(&t, version, e->versions.items, e->versions.count) {
    text(&t, version->target.cpu);
    text(&t, neededFeatures(e->arena, &version->target));
    starts[version - e->versions.items] = t.stored.words.count;
    word(&t, 0);
  }
  for (int i = 0; i < e->versions.count; i++) {
    t.stored.words.items[starts[i]] = t.stored.words.count;
    writeProgram(&t, &e->versions.items[i]);
  }
  return t.stored;
}

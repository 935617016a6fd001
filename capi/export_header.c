#include "capi/export_header.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

static char *withUnderscores(char *name) {
  for (char *at = name; *at; at++)
    if (!isascii(*at) || !isalnum(*at)) *at = '_';
  return name;
}

const char *identifierFor(Arena *arena, const char *name) {
  return withUnderscores(arenaFormat(arena, "%s%s", isdigit((unsigned char)*name) ? "model_" : "", name));
}

typedef struct {
  const RunProgram *program;
  const char *prefix;
  Text list;      ///< A line of comment for each tensor.
  Text positions; ///< An enumerator for each that has a name.
  Interner taken; ///< The enumerators.
} Header;

static void describeSizes(Header *h, const RunSize *sizes, int count) {
  for (int i = 0; i < count; i++) {
    if (sizes[i].slot < 0) textFormat(&h->list, "%s%" PRId64, i ? ", " : "", sizes[i].value);
    else textFormat(&h->list, "%s%s", i ? ", " : "", h->program->sizeNames[sizes[i].slot]);
  }
}

/// Any character may be in a name, and only some are sure to be harmless in a comment.
static void describeName(Header *h, const char *name, const char *role, int position) {
  textFormat(&h->list, " \"");
  for (const unsigned char *at = (const unsigned char *)name; *at; at++)
    textFormat(&h->list, *at >= ' ' && *at <= '~' && !strchr("\"\\?", *at) ? "%c" : "\\%03o", *at);
  textFormat(&h->list, "\"");
  char *enumerator = withUnderscores(arenaFormat(h->list.arena, "%s_%s_%s", h->prefix, role, name));
  void **slot;
  while (*(slot = internerSlot(&h->taken, enumerator, strlen(enumerator))))
    enumerator = arenaFormat(h->list.arena, "%s_%d", enumerator, position);
  *slot = enumerator;
  textFormat(&h->positions, "  %s = %d,\n", enumerator, position);
}

static void describeTensor(Header *h, const RunBuffer *buffer, const char *role, int position) {
  textFormat(&h->list, "//   %s %d", role, position);
  if (buffer->name) describeName(h, buffer->name, role, position);
  textFormat(&h->list, ": %s[", fuseDTypeGetName(buffer->dtype));
  describeSizes(h, buffer->sizes, buffer->rank);
  textFormat(&h->list, "]%s",
             buffer->hasStrides            ? ", strides ["
             : buffer->kind == BUFFER_SIZE ? ", the size "
                                           : "");
  if (buffer->hasStrides) describeSizes(h, buffer->strides, buffer->rank);
  else if (buffer->kind == BUFFER_SIZE) describeSizes(h, &buffer->value, 1);
  bool isChanged = buffer->isWritten && strcmp(role, "input") == 0;
  textFormat(&h->list, "%s%s\n", buffer->hasStrides ? "]" : "", isChanged ? ", which a run changes" : "");
}

Text headerOf(const Export *e, const char *prefix) {
  const RunProgram *program = &e->versions.items->program;
  Text text = {.arena = e->arena};
  Header h = {program, prefix, text, text, internerIn(e->arena)};
  const RunBuffer *inputs = program->buffers, *outputs = inputs + program->inputCount;
  for (int i = 0, position = 0; i < program->inputCount; i++)
    if (isPassed(&inputs[i])) describeTensor(&h, &inputs[i], "input", position++);
  for (int i = 0; i < program->outputCount; i++) describeTensor(&h, &outputs[i], "output", i);
  for (int i = 0, position = 0; i < program->inputCount; i++)
    if (inputs[i].isState) describeTensor(&h, &inputs[i], "state", position++);
  textFormat(&text, "// Exported by fuse-mlir " FUSE_VERSION " for the CPU%s",
             e->versions.count > 1 ? "s" : "");
  EACH(version, e->versions)
    textFormat(&text, "%s '%s'", version > e->versions.items ? "," : "", version->target.cpu);
  textFormat(&text, ". Tensors are row-major unless they have strides.\n//\n%s", textString(&h.list));
  EACH(version, e->versions)
    if (version->program.cachedBytes)
      textFormat(&text,
                 "//\n// On '%s', the first run computes %" PRId64
                 " bytes of weights that could not be stored.\n",
                 version->target.cpu, version->program.cachedBytes);
  textFormat(&text,
             "//\n// Pass it to fuseExecutableLoad with the path of its weights, and the result to fuseRun.\n"
             "// Link its object with: -lfuse-mlir-runtime -lsleef -lm -fopenmp\n"
             "#pragma once\n\n#include <fuse-mlir/export.h>\n\n"
             "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\nextern const FuseExported %s;\n\n#ifdef "
             "__cplusplus\n}\n#endif\n",
             e->name);
  if (h.positions.length) textFormat(&text, "\nenum {\n%s};\n", textString(&h.positions));
  return text;
}

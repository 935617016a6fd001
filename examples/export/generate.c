// Continues a prompt with the language model that smollm2.py exported. It needs no LLVM, Python or PyTorch.
#include <fuse-mlir/export.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/// As smollm2.h declares it.
extern const FuseExported smollm2_exported;

typedef struct {
  unsigned char length, bytes[UINT8_MAX];
} Word;

static void require(bool holds, const char *subject, const char *problem) {
  if (holds) return;
  fprintf(stderr, "generate: %s%s\n", subject, problem);
  exit(EXIT_FAILURE);
}

static void check(FuseStatus *status) { require(!status, fuseStatusGetMessage(status), ""); }

/// The file has each token's length in a byte, and then its text.
static Word *readVocabulary(const char *path, int64_t *count) {
  FILE *file = fopen(path, "rb");
  require(file, path, ": cannot open it");
  Word *words = NULL;
  for (int length; (length = fgetc(file)) != EOF; ++*count) {
    Word *grown = realloc(words, (size_t)(*count + 1) * sizeof *words);
    require(grown, path, ": out of memory");
    words = grown;
    words[*count].length = (unsigned char)length;
    require(fread(words[*count].bytes, 1, (size_t)length, file) == (size_t)length, path, ": it is cut short");
  }
  fclose(file);
  return words;
}

/// The model remembers the earlier tokens in its state.
static int64_t nextToken(const FuseExecutable *model, int64_t token, int64_t position) {
  int64_t next;
  DLDataType integer = fuseDTypeToDLPack(FUSE_I64);
  DLTensor inputs[] = {{&token, {kDLCPU, 0}, .dtype = integer}, {&position, {kDLCPU, 0}, .dtype = integer}};
  check(fuseRun(model, inputs, 2, &(DLTensor){&next, {kDLCPU, 0}, .dtype = integer}, 1, NULL));
  return next;
}

/// A cache of keys has the sizes [1, heads, places, width].
static int64_t placesOf(const FuseExecutable *model) {
  for (int i = 0; i < fuseExecutableGetStateCount(model); i++)
    if (fuseExecutableGetState(model, i)->ndim == 4) return fuseExecutableGetState(model, i)->shape[2];
  return 0;
}

static double secondsNow(void) {
  struct timespec now;
  timespec_get(&now, TIME_UTC);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

int main(int argumentCount, char **arguments) {
  require(argumentCount == 3, "usage: generate smollm2.weights vocabulary.bin < prompt.txt", "");
  int64_t wordCount = 0, position = 0, token = 0;
  Word *words = readVocabulary(arguments[2], &wordCount);
  FuseExecutable *model;
  check(fuseExecutableLoad(&smollm2_exported, arguments[1], &model));
  int64_t places = placesOf(model);

  double start = secondsNow();
  for (char number[32], *end; scanf("%31s", number) == 1; position++) {
    int64_t given = strtoll(number, &end, 10);
    require(!*end && given >= 0 && given < wordCount, number, " is not the number of a token");
    require(position < places, "the prompt is longer than the cache", "");
    token = nextToken(model, given, position);
  }
  require(position, "the prompt has no tokens", "");
  for (;; token = nextToken(model, token, position++)) {
    require(token >= 0 && token < wordCount, arguments[2], ": it has too few tokens for the model");
    fwrite(words[token].bytes, 1, words[token].length, stdout);
    fflush(stdout);
    if (!words[token].length || position == places) break;
  }
  putchar('\n');
  fprintf(stderr, "%" PRId64 " tokens, %.1f a second\n", position, (double)position / (secondsNow() - start));
  fuseExecutableDestroy(model);
  free(words);
}

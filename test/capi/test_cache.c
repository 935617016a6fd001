// The disk cache: what hits, what must not, and what a hit says about its own graph.
#include "support.h"

#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *within(const char *name) {
  static char path[2 * PATH_MAX];
  snprintf(path, sizeof path, "%s/%s", cacheFolder, name);
  return path;
}

typedef struct {
  int count;
  int64_t bytes;
  char last[PATH_MAX];
} Files;

static Files filesLike(const char *pattern) {
  Files files = {0};
  glob_t found = {0};
  glob(within(pattern), 0, NULL, &found);
  for (struct stat facts; files.count < (int)found.gl_pathc; files.count++) {
    assert_int_equal(stat(found.gl_pathv[files.count], &facts), 0);
    files.bytes += facts.st_size;
    snprintf(files.last, sizeof files.last, "%s", found.gl_pathv[files.count]);
  }
  globfree(&found);
  return files;
}

static FuseGraph *scaling(double factor) {
  FuseGraph *graph = newGraph();
  FuseValue x = fuseGraphAddInput(graph, TYPE(FUSE_F32, FUSE_SIZE(1)));
  fuseGraphAddOutput(graph, fuseMul(graph, x, fuseGraphAddReal(graph, factor)), NO_STRIDES);
  return graph;
}

/// Compiles `x * factor`, checks its result, and returns whether it was a hit.
static bool hitsWith(double factor, FuseCompileOptions options) {
  FuseGraph *graph = scaling(factor);
  FuseExecutable *executable;
  options.structSize = sizeof options;
  ASSERT_OK(fuseCompile(graph, &options, &executable));
  fuseGraphDestroy(graph);
  float x = 1, y = 7;
  DLTensor input = TENSOR(FUSE_F32, &x, 1), output = TENSOR(FUSE_F32, &y, 1);
  ASSERT_OK(fuseRun(executable, &input, 1, &output, 1, NULL));
  assert_true(y == (float)factor && !signbit(y) == !signbit(factor));
  bool isHit = fuseExecutableIsFromCache(executable);
  fuseExecutableDestroy(executable);
  return isHit;
}

static bool hits(double factor) { return hitsWith(factor, (FuseCompileOptions){0}); }

TEST(theKeyHasConstantsModeAndCpu) {
  FuseCompileOptions variants[] = {{.mode = FUSE_MODE_REFERENCE}, {.cpu = "core2"}};
  for (int round = 0; round < 2; round++) {
    assert_int_equal(hits(0.0), round);
    assert_int_equal(hits(-0.0), round);
    for (int i = 0; i < LENGTH(variants); i++) assert_int_equal(hitsWith(0.0, variants[i]), round);
  }
  assert_int_equal(filesLike("*").count, 4);
}

TEST(stagesAndDebugInformationAreNeverRecalled) {
  char *text = NULL;
  assert_false(hits(2));
  assert_false(
      hitsWith(2, (FuseCompileOptions){.write = appendText, .user = (void *)&text, .stages = "vector"}));
  assert_non_null(strstr(text, "arith.mulf"));
  assert_false(hitsWith(2, (FuseCompileOptions){.debugInfo = FUSE_DEBUG_GDB}));
  assert_int_equal(filesLike("*").count, 1);
  free(text);
}

/// A gather from a literal, and a negation. `second` is the line of the negation.
static FuseExecutable *lookUp(const char *file, int second) {
  FuseGraph *graph = newGraph();
  FuseValue index = fuseGraphAddInput(graph, TYPE(FUSE_I64, N));
  FuseValue y = fuseGraphAddLiteral(graph, FUSE_F32, FUSE_INTS(2), (float[]){3, 4});
  for (int i = 0; i < 2; i++) {
    fuseGraphPushOrigin(graph,
                        &(FuseOrigin){file, "call", file, &(FuseFrame){file, i ? second : 1, 0, NULL}, 1});
    y = i ? fuseNeg(graph, y) : fuseGather(graph, y, index, 0);
    fuseGraphPopOrigin(graph);
  }
  return finishWith(graph, y);
}

TEST(aHitHasItsOwnOriginsAndMessages) {
  fuseExecutableDestroy(lookUp("old.py", 2));
  FuseExecutable *executable = lookUp("new.py", 9);
  assert_true(fuseExecutableIsFromCache(executable));
  const FuseStep *step = fuseExecutableGetStep(executable, 0);
  assert_int_equal(step->originCount, 2);
  assert_string_equal(step->origins[1].module, "new.py");
  assert_int_equal(step->origins[1].frames->line, 9);
  int64_t index = 1;
  float y;
  DLTensor input = TENSOR(FUSE_I64, &index, 1), output = TENSOR(FUSE_F32, &y, 1);
  ASSERT_OK(fuseRun(executable, &input, 1, &output, 1, NULL));
  ASSERT_FLOATS(&y, -4);
  index = 2;
  ASSERT_FAILS(fuseRun(executable, &input, 1, &output, 1, NULL), FUSE_ERROR_INDEX, "new.py:1 (new.py)");
  fuseExecutableDestroy(executable);

  // Now both ops have one origin, and an entry for two would be wrong.
  executable = lookUp("new.py", 1);
  assert_int_equal(fuseExecutableGetStep(executable, 0)->originCount, 1);
  fuseExecutableDestroy(executable);
}

TEST(aDamagedEntryIsCompiledAgainAndMended) {
  assert_false(hits(3));
  Files entry = filesLike("*");
  for (int damage = 0; damage < 5; damage++) {
    int file = open(entry.last, O_RDWR);
    off_t place = (off_t[]){0, entry.bytes / 2, entry.bytes - 1, entry.bytes / 2, 0}[damage];
    unsigned char byte = 0;
    assert_int_equal(pread(file, &byte, 1, place), 1);
    byte ^= 1;
    assert_true(damage < 3 ? pwrite(file, &byte, 1, place) == 1 : ftruncate(file, place) == 0);
    close(file);
    assert_false(hits(3));
    assert_true(hits(3));
  }
}

TEST(anEntryUnderAnotherNameOrThatAnyoneCanWriteIsNotUsed) {
  assert_false(hits(3));
  Files three = filesLike("*");
  assert_int_equal(rename(three.last, within("aside")), 0);
  assert_false(hits(4));
  Files four = filesLike("*.fuse");
  assert_int_equal(rename(four.last, three.last), 0);
  assert_false(hits(3));
  assert_int_equal(chmod(three.last, 0666), 0);
  assert_false(hits(3));
}

TEST(theLeastRecentlyUsedEntriesGoFirstAndOtherFilesStay) {
  fclose(fopen(within("notes.txt"), "w")); // NOLINT(clang-analyzer-unix.Stream)
  for (int factor = 2; factor <= 4; factor++) assert_false(hits(factor));
  char limit[32];
  int64_t bound = filesLike("*.fuse").bytes + 500;
  snprintf(limit, sizeof limit, "%lld", (long long)bound);
  setenv("FUSE_CACHE_SIZE", limit, 1);
  // Some file systems count in seconds, so the others are made older.
  glob_t found;
  glob(within("*"), 0, NULL, &found);
  for (size_t i = 0; i < found.gl_pathc; i++)
    utimensat(AT_FDCWD, found.gl_pathv[i], (struct timespec[]){{1000, 0}, {1000, 0}}, 0);
  globfree(&found);
  assert_true(hits(2));
  assert_false(hits(5) || hits(6));
  assert_true(filesLike("*.fuse").bytes <= bound);
  assert_true(hits(2) && hits(5) && hits(6));
  assert_int_equal(filesLike("notes.txt").count, 1);
}

TEST(whatADeadWriterLeftIsIgnoredAndThenRemoved) {
  assert_false(hits(2));
  Files entry = filesLike("*");
  char left[PATH_MAX + 8];
  snprintf(left, sizeof left, "%s.abcdef", entry.last);
  assert_int_equal(rename(entry.last, left) || truncate(left, 100), 0);
  assert_false(hits(2));
  assert_int_equal(filesLike("*").count, 2); // It could be a living process's.
  utimensat(AT_FDCWD, left, (struct timespec[]){{1000, 0}, {1000, 0}}, 0);
  assert_false(hits(3));
  assert_int_equal(filesLike("*.abcdef").count, 0);
}

TEST(aFolderThatCannotBeMadeOnlyCostsTime) {
  close(creat(within("file"), 0600));
  setenv("FUSE_CACHE_DIR", within("file/cache"), 1);
  assert_false(hits(2) || hits(2));
}

TEST(theEnvironmentChoosesTheFolderAndTheSize) {
  unsetenv("FUSE_CACHE_DIR");
  setenv("HOME", within("home"), 1);
  setenv("XDG_CACHE_HOME", within("xdg"), 1);
  assert_false(hits(2));
  assert_int_equal(filesLike("xdg/fuse-mlir/*").count, 1);
  unsetenv("XDG_CACHE_HOME");
  setenv("FUSE_CACHE_SIZE", "1.5M", 1);
  assert_false(hits(2));
  assert_int_equal(filesLike("home/.cache/fuse-mlir/*").count, 1);
  static const char *const SPELLINGS[] = {"1GB", "500m", "2 GiB", "1t", "64kB ", "9000000B"};
  for (int i = 0; i < LENGTH(SPELLINGS); i++) {
    setenv("FUSE_CACHE_SIZE", SPELLINGS[i], 1);
    assert_true(hits(2));
  }
  setenv("FUSE_CACHE_SIZE", "0", 1);
  assert_false(hits(2));
  setenv("FUSE_CACHE_SIZE", "lots", 1);
  FuseGraph *graph = scaling(2);
  FuseExecutable *executable;
  ASSERT_FAILS(fuseCompile(graph, NULL, &executable), FUSE_ERROR_ARGUMENT, "FUSE_CACHE_SIZE must be");
  fuseGraphDestroy(graph);
}

static void keepContents(void *place, const char *contents, size_t length) {
  memcpy(place, contents, length);
}

static void aFrontEndKeepsEntriesOfItsOwn(void **state) {
  (void)state;
  char contents[4] = "";
  bool isOn = false;
  assert_null(fuseCacheWrite("one", "a\0b", 3));
  assert_null(fuseCacheRead("another", keepContents, contents));
  assert_string_equal(contents, "");
  assert_null(fuseCacheRead("one", keepContents, contents));
  assert_memory_equal(contents, "a\0b", 3);
  assert_null(fuseCacheIsOn(&isOn));
  assert_true(isOn);
  ASSERT_FAILS(fuseCacheRead(NULL, keepContents, contents), FUSE_ERROR_ARGUMENT, "fuseCacheRead");
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, makeCacheFolder, removeCacheFolder)

int main(void) {
  const struct CMUnitTest tests[] = {
      IN_FOLDER(theKeyHasConstantsModeAndCpu),
      IN_FOLDER(stagesAndDebugInformationAreNeverRecalled),
      IN_FOLDER(aHitHasItsOwnOriginsAndMessages),
      IN_FOLDER(aDamagedEntryIsCompiledAgainAndMended),
      IN_FOLDER(anEntryUnderAnotherNameOrThatAnyoneCanWriteIsNotUsed),
      IN_FOLDER(theLeastRecentlyUsedEntriesGoFirstAndOtherFilesStay),
      IN_FOLDER(whatADeadWriterLeftIsIgnoredAndThenRemoved),
      IN_FOLDER(aFolderThatCannotBeMadeOnlyCostsTime),
      IN_FOLDER(aFrontEndKeepsEntriesOfItsOwn),
      IN_FOLDER(theEnvironmentChoosesTheFolderAndTheSize),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

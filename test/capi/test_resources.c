// What happens when memory runs out or a process dies, and that repeated use keeps nothing.
#include "support.h"

#include <dlfcn.h>
#include <glob.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static int cycles = 150;

/// Doubles two numbers, and adds `constant` so that each graph can differ. No call's failure is skipped.
static FuseStatus *compileAndRun(int constant) {
  FuseGraph *graph;
  FuseExecutable *executable = NULL;
  float x[] = {1, 2}, y[2] = {0};
  FuseStatus *status = fuseGraphCreate(&graph);
  FuseValue input = fuseGraphAddInput(graph, TYPE(FUSE_F32, N));
  FuseValue doubled = fuseAdd(graph, input, input);
  fuseGraphAddOutput(graph, fuseAdd(graph, doubled, fuseGraphAddInteger(graph, constant)), NO_STRIDES);
  if (!status) status = fuseCompile(graph, NULL, &executable);
  if (!status)
    status = fuseRun(executable, (DLTensor[]){TENSOR(FUSE_F32, x, 2)}, 1,
                     (DLTensor[]){TENSOR(FUSE_F32, y, 2)}, 1, NULL);
  if (!status) ASSERT_FLOATS(y, (float)constant + 2, (float)constant + 4);
  fuseExecutableDestroy(executable);
  fuseGraphDestroy(graph);
  return status;
}

/// True once, after it has been false `*count` times. A negative count never runs out.
static bool runsOut(int *count) {
  if (*count < 0) return false;
  return --*count < 0;
}

// A killed writer. This comes first, since a process that has started threads cannot fork safely.

static int writesBeforeDeath = -1;

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
ssize_t write(int file, const void *bytes, size_t length) {
  bool dies = file > STDERR_FILENO && runsOut(&writesBeforeDeath);
  ssize_t written = syscall(SYS_write, file, bytes, dies ? length / 2 : length);
  if (dies) (void)raise(SIGKILL);
  return written;
}

static size_t countFiles(const char *folder, const char *pattern, bool removes) {
  char path[256];
  glob_t found;
  (void)snprintf(path, sizeof path, "%s/%s", folder, pattern);
  size_t count = glob(path, 0, NULL, &found) ? 0 : found.gl_pathc;
  for (size_t i = 0; removes && i < count; i++) unlink(found.gl_pathv[i]);
  globfree(&found);
  return count;
}

TEST(aProcessKilledWhileWritingLeavesTheCacheUsable) {
  char folder[] = "/tmp/fuse-killed-XXXXXX";
  assert_non_null(mkdtemp(folder));
  setenv("FUSE_CACHE_DIR", folder, true);
  for (int writes = 0; writes < 2; writes++) {
    int outcome;
    pid_t child = fork();
    if (!child) {
      writesBeforeDeath = writes;
      _exit(compileAndRun(1) != NULL);
    }
    assert_true(waitpid(child, &outcome, 0) == child && WIFSIGNALED(outcome) && WTERMSIG(outcome) == SIGKILL);
  }
  assert_true(countFiles(folder, "*", false) == 2 && countFiles(folder, "*.fuse", false) == 0);
  for (int i = 0; i < 2; i++) ASSERT_OK(compileAndRun(1));
  assert_int_equal(countFiles(folder, "*.fuse", false), 1);
  countFiles(folder, "*", true);
  rmdir(folder);
  setenv("FUSE_CACHE_DIR", "", true);
}

// The sanitizers have an allocator of their own, which holds on to what is freed.
#ifndef FUSE_SANITIZE

// Failed allocations. Only those of our own library fail: LLVM ends the process if one of its own does.

static int allocationsBeforeFailure = -1;

static bool failsFor(const void *caller) {
  Dl_info theirs;
  return allocationsBeforeFailure >= 0 && dladdr(caller, &theirs) &&
         strstr(theirs.dli_fname, "libfuse-mlir") && runsOut(&allocationsBeforeFailure);
}

// NOLINTBEGIN(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name)
void *__libc_malloc(size_t bytes);
void *__libc_calloc(size_t count, size_t size);
void *__libc_memalign(size_t alignment, size_t bytes);

/// The small ones include those of MLIR's inline functions.
void *malloc(size_t bytes) {
  return bytes > 1024 && failsFor(__builtin_return_address(0)) ? NULL : __libc_malloc(bytes);
}

void *calloc(size_t count, size_t size) {
  return failsFor(__builtin_return_address(0)) ? NULL : __libc_calloc(count, size);
}

void *aligned_alloc(size_t alignment, size_t bytes) {
  return failsFor(__builtin_return_address(0)) ? NULL : __libc_memalign(alignment, bytes);
}
// NOLINTEND(bugprone-reserved-identifier, readability-inconsistent-declaration-parameter-name)

static FuseStatus *recordAndRead(int constant) {
  FuseLazy *lazy;
  float y[500] = {0};
  FuseStatus *status = fuseLazyCreate(NULL, &lazy);
  FuseTensor *x = fuseLazyFromData(lazy, FUSE_F32, FUSE_INTS(LENGTH(y)), (float[LENGTH(y)]){1, 2});
  fuseLazyNameSize(lazy, x, 0, "n");
  FuseTensor *last = fuseLazySelect(lazy, x, 0, FUSE_SIZE(1));
  fuseLazyCopy(lazy, last, fuseLazyInteger(lazy, constant));
  if (!status) status = fuseLazyRead(lazy, fuseLazyNeg(lazy, x), y, sizeof y);
  if (!status) ASSERT_FLOATS(y, -1, (float)-constant);
  fuseLazyDestroy(lazy);
  return status;
}

static void failEachAllocation(FuseStatus *(*work)(int constant)) {
  int failures = 0;
  for (int position = 0; allocationsBeforeFailure < 0; position++) {
    allocationsBeforeFailure = position;
    FuseStatus *status = work(7);
    failures += status != NULL;
    if (status) ASSERT_FAILS(status, FUSE_ERROR_MEMORY, "");
  }
  allocationsBeforeFailure = -1;
  assert_true(failures > 20);
}

TEST(eachFailedAllocationIsAStatus) {
  failEachAllocation(compileAndRun);
  failEachAllocation(recordAndRead);
}

// Growth.

/// Code is mapped, and not allocated.
static size_t mappedPages(void) {
  char pages[32] = "";
  FILE *file = fopen("/proc/self/statm", "r");
  if (!file) abort();
  assert_non_null(fgets(pages, sizeof pages, file));
  (void)fclose(file);
  return strtoul(pages, NULL, 10);
}

TEST(compilingAndFreeingKeepsNothing) {
  enum { WARMING = 30, SLACK_BYTES = 4096, SLACK_PAGES = 100 };
  for (int i = 0; i < WARMING; i++) ASSERT_OK(compileAndRun(i));
  size_t bytes = mallinfo2().uordblks, pages = mappedPages();
  for (int i = 0; i < cycles; i++) ASSERT_OK(compileAndRun(WARMING + i));
  print_message("%d cycles: %+ld bytes, %+ld pages\n", cycles, (long)(mallinfo2().uordblks - bytes),
                (long)(mappedPages() - pages));
  assert_true(mallinfo2().uordblks <= bytes + SLACK_BYTES && mappedPages() <= pages + SLACK_PAGES);
}

#endif

/// An argument is the number of cycles.
int main(int count, char **arguments) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(aProcessKilledWhileWritingLeavesTheCacheUsable),
#ifndef FUSE_SANITIZE
      cmocka_unit_test(compilingAndFreeingKeepsNothing),
      cmocka_unit_test(eachFailedAllocationIsAStatus),
#endif
  };
  if (count > 1) cycles = (int)strtol(arguments[1], NULL, 10);
  return cmocka_run_group_tests(tests, NULL, NULL);
}

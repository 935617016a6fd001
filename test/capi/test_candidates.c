// Every schedule that the tuner proposes for the graphs of strategies.mlir agrees with the reference, and
// touches no byte outside its tensors. So do those that a seeded walk reaches in further moves; WALKS asks
// for more of these.
#include "seeded_run.h"
#include "support.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define GRAPHS FUSE_EXAMPLES "/../test/schedule/strategies.mlir"

/// For symbolic sizes. A graph without them runs twice, with its tensors at each end of their pages.
static const int64_t SIZES[][2] = {{37, 83}, {131, 17}, {1, 1}, {7, 65}};
static const int THREADS[] = {7, 2, 1, 64};
enum { WALK_MOVES = 3 };
#ifdef FUSE_SANITIZE
enum { SPACING = 12 };
#else
enum { SPACING = 1 };
#endif

typedef struct {
  const char *name;
  FuseGraph *graph;
  SeededRun references[LENGTH(SIZES)];
  int sizeCount;
} Subject;

static int tried;

/// Returns the candidates that it has, a line each, if `lists`.
static char *check(const Subject *subject, const char *schedules, bool lists) {
  char *listing = NULL;
  FuseCompileOptions options = {sizeof options, .schedules = schedules, .write = appendText,
                                .user = (void *)&listing, .stages = lists ? "candidates" : NULL};
  FuseExecutable *executable;
  ASSERT_OK(fuseCompile(subject->graph, &options, &executable));
  for (int i = 0; i < subject->sizeCount; i++) {
    SeededRun run;
    runSeeded(executable, SIZES[i][0], SIZES[i][1], i % 2, THREADS[i], &run);
    if (!runsAgree(&run, &subject->references[i]))
      fail_msg("%s with %s", subject->name, schedules ? schedules : "none");
    freeSeededRun(&run);
  }
  fuseExecutableDestroy(executable);
  tried++;
  return listing;
}

/// After the heading.
static int splitLines(char *listing, char ***lines) {
  int count = 0;
  *lines = (char **)calloc(strlen(listing), sizeof(char *));
  strsep(&listing, "\n");
  while (listing && *listing) (*lines)[count++] = strsep(&listing, "\n");
  return count;
}

static void walk(const Subject *subject, const char *schedules, int moves, unsigned *seed) {
  char *listing = check(subject, schedules, moves > 1), **lines = NULL;
  int count = listing ? splitLines(listing, &lines) : 0;
  if (count) walk(subject, lines[rand_r(seed) % count], moves - 1, seed);
  free((void *)lines);
  free(listing);
}

static void checkGraph(const char *name, bool isSymbolic, unsigned *seed) {
  Subject subject = {name, .sizeCount = isSymbolic ? LENGTH(SIZES) : 2};
  FuseExecutable *reference;
  ASSERT_OK(fuseGraphParseFile(GRAPHS, name, &subject.graph));
  ASSERT_OK(fuseCompile(subject.graph,
                        &(FuseCompileOptions){sizeof(FuseCompileOptions), .mode = FUSE_MODE_REFERENCE},
                        &reference));
  for (int i = 0; i < subject.sizeCount; i++)
    runSeeded(reference, SIZES[i][0], SIZES[i][1], i % 2, 1, &subject.references[i]);
  assert_int_equal(subject.references[0].code, FUSE_OK);
  char *listing = check(&subject, NULL, true), **lines = NULL;
  const char *asked = getenv("WALKS");
  int count = listing ? splitLines(listing, &lines) : 0,
      walks = asked ? (int)strtol(asked, NULL, 10) : SPACING == 1;
  for (int i = rand_r(seed) % SPACING; i < count; i += SPACING) free(check(&subject, lines[i], false));
  for (int i = 0; count && i < walks; i++) walk(&subject, lines[rand_r(seed) % count], WALK_MOVES, seed);
  for (int i = 0; i < subject.sizeCount; i++) freeSeededRun(&subject.references[i]);
  free((void *)lines);
  free(listing);
  fuseExecutableDestroy(reference);
  fuseGraphDestroy(subject.graph);
}

TEST(everyCandidateAgreesWithTheReference) {
  FILE *file = fopen(GRAPHS, "r");
  unsigned seed = 1;
  if (!file) {
    fail_msg("cannot read %s", GRAPHS);
    return;
  }
  for (char line[256], name[64]; fgets(line, sizeof line, file);)
    if (sscanf(line, "fuse.graph @%63[a-z_0-9]", name) == 1)
      checkGraph(name, strstr(name, "symbolic"), &seed);
  (void)fclose(file);
  print_message("%d schedules\n", tried);
  assert_true(tried > 400 / SPACING);
}

int main(void) {
  const struct CMUnitTest tests[] = {cmocka_unit_test(everyCandidateAgreesWithTheReference)};
  return cmocka_run_group_tests(tests, NULL, NULL);
}

// How many threads a call takes, on simulated clocks and in made-up control groups.
#include "jit/runtime/lateness.h"
#include "jit/runtime/quota.h"
#include "support.h"

#include <ftw.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static int64_t clockTime;
static int64_t readClock(void) { return clockTime; }

enum { TASKS = 256, TASK_TIME = 20000, BARRIER_TIME = 8000, TIME_SLICE = 3000000, PHASES = 20000 };

/// The mean time of a phase, when any thread beyond `freeCores` waits for another process's turn to end.
static double simulate(int threads, int freeCores) {
  TeamRecord record = {0};
  clockTime = 0;
  for (int i = 0; i < PHASES; i++) {
    int team = teamSize(&record, threads, readClock);
    TeamRun run = {team, TASKS, clockTime, .pace = TASK_TIME};
    clockTime += (int64_t)(TASKS + team - 1) / team * TASK_TIME + (team > 1 ? BARRIER_TIME : 0) +
                 (team > freeCores ? TIME_SLICE : 0);
    run.end = clockTime;
    if (team > 1) judgeTeam(&record, &run);
  }
  return (double)clockTime / PHASES;
}

static double ideal(int threads) { return ceil((double)TASKS / threads) * TASK_TIME + BARRIER_TIME; }

TEST(anIdleMachineKeepsItsWholeTeam) {
  for (int threads = 2; threads <= 128; threads *= 2)
    assert_true(simulate(threads, threads) == ideal(threads));
}

TEST(busyCoresCostLittleMoreThanTheirShare) {
  assert_true(simulate(2, 1) < 1.1 * ideal(1));
  assert_true(simulate(16, 15) < 1.2 * ideal(15));
  assert_true(simulate(64, 63) < 1.2 * ideal(63));
  assert_true(simulate(64, 32) < 1.3 * ideal(32));
}

static char root[] = "/tmp/fuse-groups-XXXXXX";

/// Null contents make a folder.
static const char *make(const char *name, const char *contents) {
  static char path[256];
  (void)snprintf(path, sizeof path, "%s/%s", root, name);
  FILE *file = contents ? fopen(path, "w") : NULL;
  assert_true(contents ? file && fputs(contents, file) >= 0 && fclose(file) == 0 : mkdir(path, S_IRWXU) == 0);
  return path;
}

static int quotaOf(const char *groups) { return readCpuQuota(make("groups", groups), root); }

static int removeEntry(const char *path, const struct stat *facts, int kind, struct FTW *place) {
  (void)facts, (void)kind, (void)place;
  return remove(path);
}

TEST(theLeastQuotaOfAnyEnclosingGroupCounts) {
  assert_non_null(mkdtemp(root));
  assert_int_equal(readCpuQuota("/no/such/file", root), 0);
  assert_int_equal(quotaOf("0::/\n"), 0);
  make("pod", NULL);
  make("pod/box", NULL);
  make("pod/box/cpu.max", "max 100000\n");
  assert_int_equal(quotaOf("0::/pod/box\n"), 0);
  make("pod/cpu.max", "250000 100000\n");
  assert_int_equal(quotaOf("0::/pod/box\n"), 3);
  make("pod/box/cpu.max", "5000 50000\n");
  assert_int_equal(quotaOf("0::/pod/box\n"), 1);

  // Inside a container, the group's own files are at the root, whatever its name is.
  make("cpu", NULL);
  make("cpu/cpu.cfs_period_us", "100000\n");
  make("cpu/cpu.cfs_quota_us", "-1\n");
  assert_int_equal(quotaOf("4:cpu,cpuacct:/docker/1234\n"), 0);
  make("cpu/cpu.cfs_quota_us", "400000\n");
  assert_int_equal(quotaOf("5:cpuset:/\n4:cpu,cpuacct:/docker/1234\nnonsense\n"), 4);
  assert_int_equal(quotaOf("5:cpuset:/\n"), 0);
  make("cpu.max", "200000 100000\n");
  assert_int_equal(quotaOf("0::/\n"), 2);
  assert_int_equal(nftw(root, removeEntry, 4, FTW_DEPTH | FTW_PHYS), 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(anIdleMachineKeepsItsWholeTeam),
      cmocka_unit_test(busyCoresCostLittleMoreThanTheirShare),
      cmocka_unit_test(theLeastQuotaOfAnyEnclosingGroupCounts),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}

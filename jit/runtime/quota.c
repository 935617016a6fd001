#include "jit/runtime/quota.h"

#include <limits.h>
#include <math.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/// The file's number at `position`, or 0 for `max`, -1 or a missing file.
static double readNumber(const char *folder, const char *name, int position) {
  char path[PATH_MAX], line[64] = "", *next = line;
  FILE *file = snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX ? fopen(path, "re") : NULL;
  if (!file) return 0;
  bool isRead = fgets(line, sizeof line, file);
  (void)fclose(file);
  long long number = 0;
  for (int i = 0; isRead && i <= position; i++) number = strtoll(next, &next, 10);
  return number > 0 ? (double)number : 0;
}

/// The least quota of the group and those around it. In a container, only the outermost folder may exist.
static double quotaOf(const char *root, const char *controller, const char *group) {
  char folder[PATH_MAX];
  double least = INFINITY;
  size_t base = strlen(root) + 1 + strlen(controller);
  if (snprintf(folder, sizeof folder, "%s/%s%s", root, controller, group) >= PATH_MAX) return least;
  for (char *end = folder + strlen(folder); end && end >= folder + base; end = strrchr(folder, '/')) {
    *end = '\0';
    double time = readNumber(folder, *controller ? "cpu.cfs_quota_us" : "cpu.max", 0);
    double period = readNumber(folder, *controller ? "cpu.cfs_period_us" : "cpu.max", !*controller);
    if (time > 0 && period > 0) least = fmin(least, ceil(time / period));
  }
  return least;
}

static bool listsCpu(char *controllers) {
  for (const char *name; (name = strsep(&controllers, ","));)
    if (strcmp(name, "cpu") == 0) return true;
  return false;
}

// A line is `number:controllers:group`. That of version 2 has no controllers.
int readCpuQuota(const char *groups, const char *root) {
  FILE *file = fopen(groups, "re");
  double least = INFINITY;
  for (char line[PATH_MAX]; file && fgets(line, sizeof line, file);) {
    char *group = line;
    line[strcspn(line, "\n")] = '\0';
    strsep(&group, ":");
    char *controllers = strsep(&group, ":");
    if (group && !*controllers) least = fmin(least, quotaOf(root, "", group));
    else if (group && listsCpu(controllers)) least = fmin(least, quotaOf(root, "cpu", group));
  }
  if (file) (void)fclose(file);
  return least < INT_MAX ? (int)least : 0;
}

static int quota;

static void readOwnQuota(void) { quota = readCpuQuota("/proc/self/cgroup", "/sys/fs/cgroup"); }

int withinQuota(int cores) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, readOwnQuota);
  return quota && quota < cores ? quota : cores;
}

// An export's files: they are mapped, and damage is noticed both before and after loading.
#include "support.h"

#include <fcntl.h>
#include <fuse-mlir/export.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { ENTRIES = 1500000 };
static char path[FILENAME_MAX / 2], weightsPath[FILENAME_MAX], objectPath[FILENAME_MAX];

/// Looks an index up in a table of several megabytes, whose entries count up from `first`.
static void exportTable(int first) {
  (void)snprintf(path, sizeof path, "%s/table", cacheFolder);
  (void)snprintf(weightsPath, sizeof weightsPath, "%s.weights", path);
  (void)snprintf(objectPath, sizeof objectPath, "%s.o", path);
  FuseGraph *g = newGraph();
  FuseValue table = fuseGraphAddFrozenInput(g, TYPE(FUSE_I32, FUSE_SIZE(ENTRIES)));
  FuseValue index = fuseGraphAddInput(g, TYPE(FUSE_I64, FUSE_SIZE(1)));
  fuseGraphAddOutput(g, fuseIndexSelect(g, table, index, 0), NO_STRIDES);
  static int32_t entries[ENTRIES];
  for (int i = 0; i < ENTRIES; i++) entries[i] = first + i;
  DLTensor weight = TENSOR(FUSE_I32, entries, ENTRIES);
  ASSERT_OK(
      fuseExport(g, NULL, &(FuseExportOptions){sizeof(FuseExportOptions), path, &weight, .weightCount = 1}));
  fuseGraphDestroy(g);
}

static FuseExecutable *opened(void) {
  FuseExecutable *table;
  ASSERT_OK(fuseExecutableOpen(path, &table));
  return table;
}

static FuseStatus *lookUpLast(const FuseExecutable *table, int32_t *entry, const FuseRunOptions *options) {
  DLTensor input = TENSOR(FUSE_I64, &(int64_t){ENTRIES - 1}, 1), output = TENSOR(FUSE_I32, entry, 1);
  return fuseRun(table, &input, 1, &output, 1, options);
}

static int firstOf(const FuseExecutable *table) {
  int32_t entry = 0;
  ASSERT_OK(lookUpLast(table, &entry, NULL));
  return entry - (ENTRIES - 1);
}

static off_t lengthOf(const char *file) {
  struct stat facts;
  assert_int_equal(stat(file, &facts), 0);
  return facts.st_size;
}

/// It also sets the file's times, since a clock's tick may be longer than a test.
static void flipBit(const char *file, off_t offset) {
  static time_t later;
  int descriptor = open(file, O_RDWR);
  unsigned char byte = 0;
  if (descriptor < 0) abort();
  assert_int_equal(pread(descriptor, &byte, 1, offset), 1);
  byte ^= 1U << offset % 8;
  assert_int_equal(pwrite(descriptor, &byte, 1, offset), 1);
  assert_int_equal(futimens(descriptor, (struct timespec[]){{0, UTIME_OMIT}, {++later, 0}}), 0);
  close(descriptor);
}

static int mappingCount(void) {
  FILE *maps = fopen("/proc/self/maps", "r");
  int count = 0;
  for (char line[2 * FILENAME_MAX]; maps && fgets(line, sizeof line, maps);)
    count += strstr(line, " r--s ") && strstr(line, weightsPath);
  if (maps) (void)fclose(maps);
  return count;
}

TEST(instancesShareOneMapping) {
  exportTable(7);
  FuseExecutable *table = opened(), *instance;
  ASSERT_OK(fuseExecutableCreateInstance(table, &instance));
  fuseExecutableDestroy(table);
  assert_int_equal(mappingCount(), 1);
  assert_int_equal(firstOf(instance), 7);
  fuseExecutableDestroy(instance);
  assert_int_equal(mappingCount(), 0);
}

TEST(damagedWeightsAreRefused) {
  exportTable(0);
  FuseExecutable *table;
  for (off_t offset = lengthOf(weightsPath) - 1; offset >= 0;
       offset -= offset > 300000 ? 250001 : offset / 2 + 1) {
    flipBit(weightsPath, offset);
    ASSERT_FAILS(fuseExecutableOpen(path, &table), FUSE_ERROR_FILE, "table.weights: th");
    flipBit(weightsPath, offset);
  }
  assert_int_equal(truncate(weightsPath, lengthOf(weightsPath) + 1), 0);
  ASSERT_FAILS(fuseExecutableOpen(path, &table), FUSE_ERROR_FILE, "the weights are damaged");
  assert_null(table);
  assert_int_equal(mappingCount(), 0);
}

TEST(damagedObjectIsRefused) {
  exportTable(0);
  FuseExecutable *table;
  enum { SEAL_BYTES = 16, MOST_PADDING = 63 };
  off_t length = lengthOf(objectPath) - SEAL_BYTES;
  for (off_t offset = 0; offset < length; offset += 7) {
    flipBit(objectPath, offset);
    ASSERT_FAILS(fuseExecutableOpen(path, &table), FUSE_ERROR_FILE, "table.o: th");
    flipBit(objectPath, offset);
  }
  for (length -= MOST_PADDING + 1; length >= 0; length -= 61) {
    assert_int_equal(truncate(objectPath, length), 0);
    ASSERT_FAILS(fuseExecutableOpen(path, &table), FUSE_ERROR_FILE, "table.o: th");
  }
  unlink(objectPath);
  ASSERT_FAILS(fuseExecutableOpen(path, &table), FUSE_ERROR_FILE, "table.o: No such file");
}

TEST(newExportLeavesTheOldOneRunning) {
  exportTable(1);
  FuseExecutable *old = opened();
  exportTable(2);
  FuseExecutable *new = opened();
  unlink(weightsPath);
  assert_int_equal(firstOf(old), 1);
  assert_int_equal(firstOf(new), 2);
  fuseExecutableDestroy(old);
  fuseExecutableDestroy(new);
}

static void overwrite(void *observer, int step, bool hasEnded) {
  (void)observer;
  if (!step && !hasEnded) flipBit(weightsPath, 1000);
}

TEST(overwrittenWeightsFailTheRun) {
  exportTable(3);
  FuseExecutable *table = opened();
  int32_t entry;
  flipBit(weightsPath, 1000);
  ASSERT_FAILS(lookUpLast(table, &entry, NULL), FUSE_ERROR_FILE, "overwritten while in use");
  flipBit(weightsPath, 1000);
  assert_int_equal(firstOf(table), 3);
  FuseRunOptions options = {sizeof options, .observe = overwrite};
  ASSERT_FAILS(lookUpLast(table, &entry, &options), FUSE_ERROR_FILE, "overwritten while in use");
  ASSERT_FAILS(lookUpLast(table, &entry, NULL), FUSE_ERROR_FILE, "overwritten while in use");
  assert_int_equal(truncate(weightsPath, 0), 0);
  ASSERT_FAILS(lookUpLast(table, &entry, NULL), FUSE_ERROR_FILE, "overwritten while in use");
  fuseExecutableDestroy(table);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(instancesShareOneMapping), cmocka_unit_test(damagedWeightsAreRefused),
      cmocka_unit_test(damagedObjectIsRefused), cmocka_unit_test(newExportLeavesTheOldOneRunning),
      cmocka_unit_test(overwrittenWeightsFailTheRun)};
  return cmocka_run_group_tests(tests, makeCacheFolder, removeCacheFolder);
}

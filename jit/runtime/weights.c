#include "jit/runtime/weights.h"

#include "jit/runtime/format.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/// A smaller file is copied: sharing it would save little, and its runs may be as short as a system call.
enum { LEAST_MAPPED_BYTES = 1 << 20 };
/// Checking fewer blocks takes less time than starting the threads that runs will use.
enum { LEAST_SHARED_BLOCKS = 16 };
/// Problems are values of errno, or these.
enum { DAMAGED = -1, NOT_WEIGHTS = -2 };

static FuseStatus *statusOf(const WeightFile *file, int problem) {
  if (!problem) return NULL;
  return statusFormat(problem == ENOMEM ? FUSE_ERROR_MEMORY : FUSE_ERROR_FILE, "%s: %s", file->path,
                      problem == DAMAGED ? "the weights are damaged, or were not exported with this code"
                      : problem == NOT_WEIGHTS ? "this is not a file of weights"
                                               : strerror(problem));
}

static int readStart(const WeightFile *file, char *bytes, size_t length) {
  for (size_t done = 0; done < length;) {
    ssize_t count = pread(file->descriptor, bytes + done, length - done, (off_t)done);
    if (count > 0) done += (size_t)count;
    else if (!count || errno != EINTR) return count ? errno : DAMAGED;
  }
  return 0;
}

/// Asking for a mapped block first makes a failing disk an error instead of a signal. It is let go again, so
/// that the process holds only what runs touch, and not the unused rows of an embedding.
static int checkBlock(const WeightFile *file, size_t block) {
  enum { POPULATE_READ = 22 }; // Linux has it from 5.14, and glibc's headers from 2.35.
  char *bytes = file->bytes + block * WEIGHT_BLOCK;
  size_t length = blockBytes(file->length, block);
  if (file->isMapped && madvise(bytes, length, POPULATE_READ) && errno == EFAULT) return EIO;
  bool isSound = blockChecksum(bytes, length) == (uint64_t)file->checksums[block];
  if (file->isMapped) madvise(bytes, length, MADV_DONTNEED);
  return isSound ? 0 : DAMAGED;
}

static int checkBlocks(const WeightFile *file) {
  size_t blocks = blockCount(file->length);
  atomic_int problem = 0;
#pragma omp parallel for num_threads(threadCount(0)) if (blocks >= LEAST_SHARED_BLOCKS) schedule(guided)
  for (size_t block = 0; block < blocks; block++) {
    int found = !problem && file->isUsed[block] ? checkBlock(file, block) : 0;
    if (found) problem = found;
  }
  return problem;
}

/// Both stand for times. The inode's also moves when another file is renamed over this one, which is
/// harmless.
typedef struct {
  uint64_t contents, inode;
} Stamps;

static int readStamps(const WeightFile *file, Stamps *stamps) {
  struct stat facts;
  if (fstat(file->descriptor, &facts)) return errno;
  stamps->contents = weightsChecksum((const char *)&facts.st_mtim, sizeof facts.st_mtim);
  stamps->inode = stamps->contents + 3 * weightsChecksum((const char *)&facts.st_ctim, sizeof facts.st_ctim);
  return (size_t)facts.st_size == file->length ? 0 : DAMAGED;
}

static int copyFile(WeightFile *file) {
  if (!poolReserve(&file->copy, file->length)) return ENOMEM;
  int problem = readStart(file, file->bytes = file->copy.bytes, file->length);
  if (problem || !file->isWhole) return problem ? problem : checkBlocks(file);
  return weightsChecksum(file->bytes, file->length) == (uint64_t)*file->checksums ? 0 : DAMAGED;
}

static int mapFile(WeightFile *file) {
  void *bytes = mmap(NULL, file->length, PROT_READ, MAP_SHARED, file->descriptor, 0);
  if (bytes == MAP_FAILED) return errno == ENODEV ? copyFile(file) : errno;
  file->bytes = bytes;
  file->isMapped = true;
  return checkBlocks(file);
}

FuseStatus *openWeights(WeightFile *file) {
  if ((file->descriptor = open(file->path, O_RDONLY | O_CLOEXEC)) < 0) return statusOf(file, errno);
  char magic[sizeof WEIGHTS_MAGIC - 1];
  Stamps stamps = {0};
  int problem = readStart(file, magic, sizeof magic);
  if (problem == DAMAGED || (!problem && memcmp(magic, WEIGHTS_MAGIC, sizeof magic) != 0))
    problem = NOT_WEIGHTS;
  if (!problem) problem = readStamps(file, &stamps);
  file->checkedStamp = stamps.inode;
  if (!problem) problem = file->isWhole || file->length < LEAST_MAPPED_BYTES ? copyFile(file) : mapFile(file);
  if (!file->isMapped) close(file->descriptor);
  return statusOf(file, problem);
}

void closeWeights(WeightFile *file) {
  if (file->isMapped) {
    munmap(file->bytes, file->length);
    close(file->descriptor);
  }
  free(file->copy.bytes);
}

static FuseStatus *rewritten(const WeightFile *file) {
  return statusFormat(FUSE_ERROR_FILE,
                      "%s: the weights were overwritten while in use; load them again, and replace such a "
                      "file only by renaming another over it",
                      file->path);
}

FuseStatus *checkWeights(WeightFile *file, uint64_t *stamp) {
  if (!file || !file->isMapped) return NULL;
  Stamps now = {0};
  int problem = readStamps(file, &now);
  if (!problem && now.inode != file->checkedStamp && !(problem = checkBlocks(file)))
    file->checkedStamp = now.inode;
  *stamp = now.contents;
  return problem == DAMAGED ? rewritten(file) : statusOf(file, problem);
}

FuseStatus *checkWeightsStayed(const WeightFile *file, uint64_t stamp) {
  Stamps now = {0};
  return !file || !file->isMapped || (!readStamps(file, &now) && now.contents == stamp) ? NULL
                                                                                        : rewritten(file);
}

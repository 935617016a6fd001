#include "outputs.h"

#include "fail.h"
#include "npy.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
  char *target;    ///< With links followed, so that renaming does not replace a link.
  char *temporary; ///< Beside the target, since renaming cannot cross file systems.
} Draft;

/// Global so that it can be cleaned up after any failure.
static struct {
  Draft *items;
  int count;
} drafts;

static void discardDrafts(void) {
  for (int i = 0; i < drafts.count; i++) {
    if (drafts.items[i].temporary) unlink(drafts.items[i].temporary);
    free(drafts.items[i].temporary);
    free(drafts.items[i].target);
  }
  free(drafts.items);
}

/// The permissions of the file that is there, or else those of a new one.
static mode_t permissionsFor(const char *path) {
  struct stat status;
  if (stat(path, &status) == 0) {
    if (!S_ISREG(status.st_mode)) fail("%s: an output must be a regular file", path);
    if (access(path, W_OK)) fail("%s: %s", path, strerror(errno));
    return status.st_mode & ACCESSPERMS;
  }
  mode_t mask = umask(0);
  umask(mask);
  return DEFFILEMODE & ~mask;
}

static void writeDraft(Draft *draft, const char *path, const Tensor *tensor) {
  if (!*path) fail("--output needs a file name");
  if (tensor->layout.dtype == FUSE_HANDLE) fail("%s: a handle cannot be written", path);
  mode_t permissions = permissionsFor(path);
  char *pattern;
  draft->target = realpath(path, NULL);
  if (!draft->target) draft->target = strdup(path);
  if (!draft->target || asprintf(&pattern, "%s.XXXXXX", draft->target) < 0) fail("out of memory");
  int descriptor = mkstemp(pattern);
  if (descriptor < 0) fail("%s: %s", path, strerror(errno));
  draft->temporary = pattern;
  FILE *file = fdopen(descriptor, "wb");
  if (!file || fchmod(descriptor, permissions)) fail("%s: %s", path, strerror(errno));
  writeNpy(file, tensor);
  if (ferror(file) || fflush(file) || fsync(descriptor) || fclose(file))
    fail("%s: %s", path, strerror(errno));
}

void writeOutputs(Paths paths, const Tensor *tensors) {
  drafts.items = allocate((size_t)paths.count, sizeof *drafts.items);
  drafts.count = paths.count;
  atexit(discardDrafts);
  // A limit on file sizes then fails the write, and does not kill us with drafts left behind.
  signal(SIGXFSZ, SIG_IGN);
  for (int i = 0; i < paths.count; i++) {
    writeDraft(&drafts.items[i], paths.items[i], &tensors[i]);
    for (int earlier = 0; earlier < i; earlier++)
      if (strcmp(drafts.items[earlier].target, drafts.items[i].target) == 0)
        fail("%s: the file is named for two outputs", paths.items[i]);
  }
  for (int i = 0; i < paths.count; i++) {
    Draft *draft = &drafts.items[i];
    if (rename(draft->temporary, draft->target)) fail("%s: %s", paths.items[i], strerror(errno));
    free(draft->temporary);
    draft->temporary = NULL;
  }
}

// An entry is a checksum of its key and contents, and then the contents. It is written under a temporary
// name and renamed, so a reader sees all of it or none. A crash of the machine can still leave part of one,
// and the checksum catches that, which is cheaper than syncing.
#include "jit/store.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <llvm-c/blake3.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define SUFFIX ".fuse"
#define TEMPORARY_SUFFIX ".XXXXXX"

static const int64_t DEFAULT_LIMIT = (int64_t)512 << 20;

/// Each write lists the folder, which for this many files takes a few milliseconds.
enum { MAX_ENTRIES = 4096 };
/// A temporary file that is older than this many seconds was left by a process that died.
enum { ABANDONED_SECONDS = 600 };
enum { NAME_DIGITS = 2 * sizeof(Digest) };

/// Such as `500m`, `1GB` or `1.5 GiB`. The point is a point in every locale.
static bool parseLimit(const char *text, int64_t *limit) {
  static const char UNITS[] = "KMGT";
  char *end;
  locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
  double bytes = strtod_l(text, &end, plain);
  freelocale(plain);
  if (end == text) return false;
  end += strspn(end, " ");
  const char *unit = *end ? strchr(UNITS, toupper((unsigned char)*end)) : NULL;
  if (unit) bytes *= (double)(INT64_C(1) << 10 * (unit - UNITS + 1));
  if (unit) end += 1 + (end[1] == 'i' || end[1] == 'I');
  end += *end == 'b' || *end == 'B';
  if (end[strspn(end, " \t\r\n")] || !(bytes >= 0 && bytes < 0x1p62)) return false;
  *limit = (int64_t)bytes;
  return true;
}

FuseStatus *findStore(Arena *arena, DiskStore *store) {
  const char *folder = secure_getenv("FUSE_CACHE_DIR"), *limit = secure_getenv("FUSE_CACHE_SIZE"),
             *caches = secure_getenv("XDG_CACHE_HOME"), *home = secure_getenv("HOME");
  *store = (DiskStore){NULL, DEFAULT_LIMIT};
  if (limit && *limit && !parseLimit(limit, &store->limit))
    return statusFormat(FUSE_ERROR_ARGUMENT,
                        "FUSE_CACHE_SIZE must be a number of bytes, such as 500M, not '%s'", limit);
  if (!folder && caches && *caches == '/') folder = arenaFormat(arena, "%s/fuse-mlir", caches);
  if (!folder && home && *home) folder = arenaFormat(arena, "%s/.cache/fuse-mlir", home);
  if (folder && *folder && store->limit) store->folder = arenaFormat(arena, "%s", folder);
  return NULL;
}

static const char *pathOf(Arena *arena, const DiskStore *store, const Digest *key) {
  Text path = {.arena = arena};
  textFormat(&path, "%s/", store->folder);
  for (size_t i = 0; i < sizeof key->bytes; i++) textFormat(&path, "%02x", key->bytes[i]);
  textFormat(&path, SUFFIX);
  return textString(&path);
}

static Digest checksumOf(const Digest *key, MlirStringRef contents) {
  llvm_blake3_hasher hasher;
  Digest checksum;
  llvm_blake3_hasher_init(&hasher);
  llvm_blake3_hasher_update(&hasher, key, sizeof *key);
  llvm_blake3_hasher_update(&hasher, contents.data, contents.length);
  llvm_blake3_hasher_finalize(&hasher, checksum.bytes, sizeof checksum.bytes);
  return checksum;
}

/// An entry is code, so one that another user could have written is not trusted.
static bool isTrusted(const struct stat *facts) {
  return S_ISREG(facts->st_mode) && (facts->st_uid == geteuid() || facts->st_uid == 0) &&
         !(facts->st_mode & S_IWOTH);
}

bool storeRead(Arena *arena, const DiskStore *store, const Digest *key, MlirStringRef *contents) {
  const char *path = pathOf(arena, store, key);
  struct stat facts;
  if (stat(path, &facts) || facts.st_size < (off_t)sizeof(Digest) || facts.st_size > store->limit)
    return false;
  // Allocating can leave this function, so the file is opened after it.
  size_t length = (size_t)facts.st_size;
  char *bytes = NEW(arena, char, length);
  int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return false;
  bool isRead = !fstat(file, &facts) && isTrusted(&facts) && read(file, bytes, length) == (ssize_t)length;
  if (isRead) futimens(file, NULL); // The time of its last use.
  close(file);
  if (!isRead) return false;
  *contents = mlirStringRefCreate(bytes + sizeof(Digest), length - sizeof(Digest));
  Digest checksum = checksumOf(key, *contents);
  return memcmp(bytes, &checksum, sizeof checksum) == 0;
}

static void makeFolders(Arena *arena, const char *folder) {
  char *path = arenaFormat(arena, "%s/", folder);
  for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    mkdir(path, S_IRWXU);
    *slash = '/';
  }
}

typedef struct {
  char name[NAME_DIGITS + sizeof SUFFIX TEMPORARY_SUFFIX];
  int64_t bytes;
  double used;
} Listed;

typedef struct {
  Arena *arena;
  DIR *folder;
  int descriptor;
  LIST(Listed) files;
  int64_t bytes;
} Listing;

/// Only files with our names are ever removed, since the folder may be one that holds others.
static void listFiles(void *data) {
  Listing *listing = data;
  for (const struct dirent *file; (file = readdir(listing->folder));) {
    const char *name = file->d_name;
    size_t length = strlen(name);
    bool isTemporary = length == NAME_DIGITS + strlen(SUFFIX TEMPORARY_SUFFIX);
    struct stat facts;
    if ((length != NAME_DIGITS + strlen(SUFFIX) && !isTemporary) ||
        strspn(name, "0123456789abcdef") != NAME_DIGITS ||
        strncmp(name + NAME_DIGITS, SUFFIX, strlen(SUFFIX)) != 0 ||
        fstatat(listing->descriptor, name, &facts, AT_SYMLINK_NOFOLLOW))
      continue;
    if (isTemporary && time(NULL) - facts.st_mtime > ABANDONED_SECONDS) {
      unlinkat(listing->descriptor, name, 0);
      continue;
    }
    Listed listed = {.bytes = facts.st_size,
                     .used = (double)facts.st_mtime + 1e-9 * (double)facts.st_mtim.tv_nsec};
    memcpy(listed.name, name, length + 1);
    PUSH(listing->arena, listing->files, listed);
    listing->bytes += listed.bytes;
  }
}

static int oldestFirst(const void *a, const void *b) {
  double x = ((const Listed *)a)->used, y = ((const Listed *)b)->used;
  return (x > y) - (x < y);
}

static void trim(Arena *arena, const DiskStore *store) {
  Listing listing = {.arena = arena, .descriptor = open(store->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  if (listing.descriptor < 0) return;
  listing.folder = fdopendir(listing.descriptor);
  if (!listing.folder) {
    close(listing.descriptor);
    return;
  }
  arenaGuard(arena, listFiles, &listing);
  int count = listing.files.count;
  if (count && (listing.bytes > store->limit || count > MAX_ENTRIES))
    qsort(listing.files.items, (size_t)count, sizeof(Listed), oldestFirst);
  EACH(file, listing.files) {
    if (listing.bytes <= store->limit && count <= MAX_ENTRIES) break;
    unlinkat(listing.descriptor, file->name, 0);
    listing.bytes -= file->bytes;
    count--;
  }
  closedir(listing.folder);
}

/// Writing past the process's limit on files would kill it.
static bool mayWrite(const DiskStore *store, size_t bytes) {
  struct rlimit files;
  return bytes <= (size_t)store->limit && !getrlimit(RLIMIT_FSIZE, &files) && bytes <= files.rlim_cur;
}

void storeWrite(Arena *arena, const DiskStore *store, const Digest *key, MlirStringRef contents) {
  if (!mayWrite(store, sizeof(Digest) + contents.length)) return;
  const char *path = pathOf(arena, store, key);
  char *temporary = arenaFormat(arena, "%s" TEMPORARY_SUFFIX, path);
  Digest checksum = checksumOf(key, contents);
  makeFolders(arena, store->folder);
  int file = mkostemp(temporary, O_CLOEXEC);
  if (file < 0) return;
  bool isWritten = write(file, &checksum, sizeof checksum) == sizeof checksum &&
                   write(file, contents.data, contents.length) == (ssize_t)contents.length;
  if (close(file) || !isWritten || rename(temporary, path)) unlink(temporary);
  trim(arena, store);
}

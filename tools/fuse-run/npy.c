// A file is a magic string, a version, the header's length, the header (a Python dictionary) and the data.
#include "npy.h"

#include "fail.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char MAGIC[] = "\x93NUMPY";
static const char NATIVE_ORDER = __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>';
static const char *const TYPE_CODES[] = {
    [FUSE_BOOL] = "b1", [FUSE_U8] = "u1",  [FUSE_I8] = "i1",   [FUSE_I16] = "i2", [FUSE_I32] = "i4",
    [FUSE_I64] = "i8",  [FUSE_F16] = "f2", [FUSE_BF16] = "V2", [FUSE_F32] = "f4", [FUSE_F64] = "f8",
};

/// ml_dtypes saves 8-bit floats under both of these codes.
static const struct {
  const char *code;
  FuseDType dtype;
  Meaning meaning;
} OTHER_CODES[] = {{"u2", FUSE_I16, MEANING_UNSIGNED}, {"u4", FUSE_I32, MEANING_UNSIGNED},
                   {"u8", FUSE_I64, MEANING_UNSIGNED}, {"c8", FUSE_F32, MEANING_COMPLEX},
                   {"c16", FUSE_F64, MEANING_COMPLEX}, {"V1", FUSE_U8, MEANING_FLOAT8},
                   {"f1", FUSE_U8, MEANING_FLOAT8}};

enum {
  OTHER_CODE_COUNT = sizeof OTHER_CODES / sizeof *OTHER_CODES,
  MAGIC_BYTES = sizeof MAGIC - 1,
  MAX_HEADER_BYTES = 65535, ///< Longer headers describe records, which are not tensors.
  DATA_ALIGNMENT = 64,      ///< As NumPy pads its headers.
};

typedef struct {
  const char *path, *at;
  FuseLayout layout;
  Meaning meaning;
  bool hasDType, hasOrder, hasShape;
  bool isColumnMajor, isSwapped;
} Header;

static bool take(Header *header, const char *token) {
  header->at += strspn(header->at, " \t\r\n");
  if (strncmp(header->at, token, strlen(token)) != 0) return false;
  header->at += strlen(token);
  return true;
}

static void expect(Header *header, const char *token) {
  if (!take(header, token)) fail("%s: the header is malformed: expected `%s`", header->path, token);
}

static void tryCode(Header *header, const char *text, const char *code, FuseDType dtype, Meaning meaning) {
  if ((size_t)(header->at - text) != strlen(code) || strncmp(text, code, strlen(code)) != 0) return;
  header->layout.dtype = dtype;
  header->meaning = meaning;
  header->hasDType = true;
}

static void parseDType(Header *header) {
  if (take(header, "[")) fail("%s: arrays of records are not supported", header->path);
  expect(header, "'");
  const char *text = header->at, *code = text + (*text && strchr("<>|=", *text));
  header->at += strcspn(text, "'");
  header->isSwapped = (*text == '<' || *text == '>') && *text != NATIVE_ORDER;
  header->hasDType = false;
  for (FuseDType dtype = FUSE_BOOL; dtype <= FUSE_F64; dtype++)
    tryCode(header, code, TYPE_CODES[dtype], dtype, MEANING_PLAIN);
  for (int i = 0; i < OTHER_CODE_COUNT; i++)
    tryCode(header, code, OTHER_CODES[i].code, OTHER_CODES[i].dtype, OTHER_CODES[i].meaning);
  if (!header->hasDType)
    fail("%s: the dtype '%.*s' is not supported", header->path, (int)(header->at - text), text);
  expect(header, "'");
}

static void parseOrder(Header *header) {
  header->isColumnMajor = take(header, "True");
  if (!header->isColumnMajor) expect(header, "False");
  header->hasOrder = true;
}

/// After an item of a tuple or a dictionary, which may end with a comma.
static bool takeEnd(Header *header, const char *bracket) {
  if (take(header, bracket)) return true;
  expect(header, ",");
  return take(header, bracket);
}

static void parseShape(Header *header) {
  FuseLayout *layout = &header->layout;
  expect(header, "(");
  layout->rank = 0;
  for (bool ended = take(header, ")"); !ended; ended = takeEnd(header, ")")) {
    if (layout->rank == FUSE_MAX_RANK) fail("%s: the rank is above %d", header->path, FUSE_MAX_RANK);
    char *end;
    errno = 0;
    layout->sizes[layout->rank++] = strtoll(header->at, &end, 10);
    if (errno || !isdigit((unsigned char)*header->at))
      fail("%s: the header is malformed: a size must be a number from 0 to below 2^63", header->path);
    header->at = end;
    take(header, "L"); // As Python 2 wrote long integers.
  }
  header->hasShape = true;
}

/// The parts lie together in either order of dimensions.
static void addParts(Header *header) {
  FuseLayout *layout = &header->layout;
  if (layout->rank == FUSE_MAX_RANK) fail("%s: the rank is above %d", header->path, FUSE_MAX_RANK - 1);
  if (__builtin_mul_overflow(layout->bytes, 2, &layout->bytes))
    fail("%s: the header promises a size that overflows 64 bits", header->path);
  for (int dim = 0; dim < layout->rank; dim++) layout->strides[dim] *= layout->bytes ? 2 : 1;
  layout->sizes[layout->rank] = 2;
  layout->strides[layout->rank++] = 1;
}

static void parseHeader(Header *header) {
  expect(header, "{");
  for (bool ended = take(header, "}"); !ended; ended = takeEnd(header, "}")) {
    void (*parseValue)(Header *) = take(header, "'descr'")           ? parseDType
                                   : take(header, "'fortran_order'") ? parseOrder
                                   : take(header, "'shape'")         ? parseShape
                                                                     : NULL;
    if (!parseValue) fail("%s: the header is malformed: it has an unknown key", header->path);
    expect(header, ":");
    parseValue(header);
  }
  if (!header->hasDType || !header->hasOrder || !header->hasShape)
    fail("%s: the header is malformed: it needs 'descr', 'fortran_order' and 'shape'", header->path);
  if (!makeDense(&header->layout, header->isColumnMajor))
    fail("%s: the header promises a size that overflows 64 bits", header->path);
  if (header->meaning == MEANING_COMPLEX) addParts(header);
}

static void readExactly(FILE *file, const char *path, void *bytes, size_t count, const char *shortage) {
  if (fread(bytes, 1, count, file) != count) fail("%s: %s", path, ferror(file) ? strerror(errno) : shortage);
}

static size_t readHeaderLength(FILE *file, const char *path) {
  unsigned char start[MAGIC_BYTES + 2], digits[4] = {0};
  readExactly(file, path, start, sizeof start, "not a .npy file");
  if (memcmp(start, MAGIC, MAGIC_BYTES) != 0) fail("%s: not a .npy file", path);
  int major = start[MAGIC_BYTES], minor = start[MAGIC_BYTES + 1];
  if (major < 1 || major > 3 || minor) fail("%s: .npy version %d.%d is not supported", path, major, minor);
  readExactly(file, path, digits, major == 1 ? 2 : 4, "the file ends inside its header");
  size_t length = 0;
  for (int i = 3; i >= 0; i--) length = length << 8 | digits[i];
  if (length > MAX_HEADER_BYTES) fail("%s: a header of %zu bytes is too long", path, length);
  return length;
}

static Header readHeader(FILE *file, const char *path) {
  size_t length = readHeaderLength(file, path);
  char text[MAX_HEADER_BYTES + 1];
  readExactly(file, path, text, length, "the file ends inside its header");
  text[length] = '\0';
  // Python has two kinds of quote.
  for (char *quote = text; (quote = strchr(quote, '"'));) *quote = '\'';
  Header header = {.path = path, .at = text};
  parseHeader(&header);
  header.at = NULL;
  return header;
}

/// Before anything is allocated. A pipe has no length, so it is found out when it ends.
static void checkLength(FILE *file, const char *path, int64_t promised) {
  struct stat status;
  if (fstat(fileno(file), &status) || !S_ISREG(status.st_mode)) return;
  int64_t held = status.st_size - ftello(file);
  if (held < promised)
    fail("%s: the header promises %" PRId64 " bytes of data, but the file holds %" PRId64, path, promised,
         held);
}

static void reverseBytes(char *bytes, size_t count) {
  for (size_t i = 0; i < count / 2; i++) {
    char first = bytes[i];
    bytes[i] = bytes[count - 1 - i];
    bytes[count - 1 - i] = first;
  }
}

Tensor readNpy(FILE *file, const char *path) {
  Header header = readHeader(file, path);
  checkLength(file, path, header.layout.bytes);
  Tensor tensor = createTensor(header.layout, path);
  tensor.meaning = header.meaning;
  size_t bytes = (size_t)tensor.layout.bytes, width = elementBytes(tensor.layout.dtype);
  readExactly(file, path, tensor.data, bytes, "the header promises more data than the file holds");
  for (size_t i = 0; header.isSwapped && i < bytes; i += width) reverseBytes(tensor.data + i, width);
  // NumPy takes any byte but 0 as true, and kernels only 1.
  for (size_t i = 0; tensor.layout.dtype == FUSE_BOOL && i < bytes; i++)
    tensor.data[i] = tensor.data[i] ? 1 : 0;
  return tensor;
}

static void writeHeader(FILE *file, const FuseLayout *layout, Meaning meaning) {
  const char *code = TYPE_CODES[layout->dtype];
  int rank = layout->rank;
  for (int i = OTHER_CODE_COUNT - 1; i >= 0; i--)
    if (OTHER_CODES[i].dtype == layout->dtype && OTHER_CODES[i].meaning == meaning)
      code = OTHER_CODES[i].code;
  rank -= *code == 'c';
  char text[512]; // A size takes 21 characters at most.
  int length = sprintf(text, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                       elementBytes(layout->dtype) == 1 ? '|' : NATIVE_ORDER, code);
  for (int dim = 0; dim < rank; dim++)
    length += sprintf(text + length, "%s%" PRId64, dim ? ", " : "", layout->sizes[dim]);
  length += sprintf(text + length, "%s), }", rank == 1 ? "," : "");
  int before = MAGIC_BYTES + 4,
      padded = (before + length + DATA_ALIGNMENT) / DATA_ALIGNMENT * DATA_ALIGNMENT - before;
  fprintf(file, "%s%c%c%c%c%-*s\n", MAGIC, 1, 0, padded & 0xFF, padded >> 8, padded - 1, text);
}

void writeNpy(FILE *file, const Tensor *tensor) {
  FuseLayout layout = tensor->layout;
  if (layout.dtype == FUSE_BF16) layout.dtype = FUSE_F32;
  makeDense(&layout, false);
  Tensor dense = createTensor(layout, "an output");
  copyElements(&dense, tensor);
  writeHeader(file, &layout, tensor->meaning);
  fwrite(dense.data, 1, (size_t)dense.layout.bytes, file);
  free(dense.memory);
}

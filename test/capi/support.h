// What the tests of the C API share.
#pragma once

// cmocka.h needs these first.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fuse-mlir/fuse-mlir.h>

#define TEST(name) static void name(void **state __attribute__((unused)))
#define LENGTH(array) ((int)(sizeof(array) / sizeof *(array)))

#define N FUSE_SYMBOL("n")
#define NO_STRIDES ((FuseSizes){0})
#define TYPE(dtype, ...) ((FuseType){dtype, .sizes = FUSE_SIZES(__VA_ARGS__)})

/// Row-major. Its sizes last until the end of the enclosing block.
#define TENSOR(dtype, data, ...) tensorOf(dtype, data, FUSE_INTS(__VA_ARGS__))
#define SCALAR(dtype, data) tensorOf(dtype, data, (FuseInts){0})
DLTensor tensorOf(FuseDType dtype, void *data, FuseInts sizes);

enum { MAX_TENSORS = 6 };
/// Zeros that begin or end at a page that cannot be touched. Each number below MAX_TENSORS has its own
/// memory.
DLTensor guardedTensor(int number, FuseLayout *layout, bool isAtEnd);

/// These destroy the status. A failure's message must contain `text`.
#define ASSERT_OK(status) assertStatus(status, FUSE_OK, "", __FILE__, __LINE__)
#define ASSERT_FAILS(status, code, text) assertStatus(status, code, text, __FILE__, __LINE__)
void assertStatus(FuseStatus *status, FuseStatusCode code, const char *text, const char *file, int line);

/// Compares an array of floats, exactly, with the values that follow it.
#define ASSERT_FLOATS(actual, ...)                                                                           \
  assertFloats(actual, (float[]){__VA_ARGS__}, LENGTH(((float[]){__VA_ARGS__})), __FILE__, __LINE__)
void assertFloats(const float *actual, const float *expected, int count, const char *file, int line);

FuseGraph *newGraph(void);
FuseGraph *parseText(const char *text);

/// Compiles the graph, and destroys it.
FuseExecutable *finish(FuseGraph *graph);
/// The same, after adding a last output.
FuseExecutable *finishWith(FuseGraph *graph, FuseValue output);

/// For a FuseWriteFunction: `user` points to a string, null at first, which the caller frees.
void appendText(void *user, const char *text, size_t length);

/// The disk cache is off, but between this set-up and this tear-down.
extern char cacheFolder[];
int makeCacheFolder(void **state);
int removeCacheFolder(void **state);

// Plain types that all of the API shares: statuses, dtypes and origins.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define FUSE_API extern "C" __attribute__((visibility("default")))
#else
#define FUSE_API __attribute__((visibility("default")))
#endif

#define FUSE_MAX_RANK 8

typedef enum {
  FUSE_OK,
  FUSE_ERROR_ARGUMENT,      ///< A call's arguments are wrong: a null, a dtype, a size or a stride.
  FUSE_ERROR_GRAPH,         ///< The graph is malformed, or cannot be compiled.
  FUSE_ERROR_FILE,          ///< A file cannot be read or written.
  FUSE_ERROR_MEMORY,        ///< An allocation failed.
  FUSE_ERROR_INDEX,         ///< At run time, an index was out of range.
  FUSE_ERROR_ZERO_DIVISION, ///< At run time, an integer was divided by zero.
  FUSE_ERROR_ASSERTION,     ///< At run time, a `cf.assert` in the input failed.
  FUSE_ERROR_CALL_OUT,      ///< The host's callback failed, or there was none.
  FUSE_ERROR_CANCELLED,     ///< The run's `shouldCancel` said so.
  FUSE_ERROR_OVERFLOW,      ///< At run time, arithmetic on scalars gave an integer beyond 64 bits.
  FUSE_ERROR_STATE,         ///< An export's state must be reset, or is in use by the calling thread.
} FuseStatusCode;

/// The outcome of a call. Null is success. Any other status belongs to the caller, who destroys it.
typedef struct FuseStatus FuseStatus;

/// For callbacks to report a failure with. The message is copied.
FUSE_API FuseStatus *fuseStatusCreate(FuseStatusCode code, const char *message);
FUSE_API FuseStatusCode fuseStatusGetCode(const FuseStatus *status);
/// Names the cause and, where there is one, its origin. Valid until the status is destroyed.
FUSE_API const char *fuseStatusGetMessage(const FuseStatus *status);
FUSE_API void fuseStatusDestroy(FuseStatus *status);

typedef enum {
  FUSE_BOOL, ///< A byte that is 0 or 1.
  FUSE_U8,
  FUSE_I8,
  FUSE_I16,
  FUSE_I32,
  FUSE_I64,
  FUSE_F16,
  FUSE_BF16,
  FUSE_F32,
  FUSE_F64,
  FUSE_HANDLE, ///< 64 bits that stand for a value of the host's. Only call-outs take handles.
} FuseDType;

/// Such as `f32`, `u8` or `bool`.
FUSE_API const char *fuseDTypeGetName(FuseDType dtype);

/// With either tool, functions are named after their nodes and have source lines. Equal kernels from
/// different nodes then do not share code, and the disk cache is not used.
typedef enum {
  FUSE_DEBUG_DEFAULT, ///< As `FUSE_DEBUG_INFO` in the environment says: `gdb`, `perf`, or by default `none`.
  FUSE_DEBUG_NONE,
  FUSE_DEBUG_GDB,
  FUSE_DEBUG_PERF, ///< For gdb too. Writes a file for `perf inject` under `JITDUMPDIR`, or the home folder.
} FuseDebugInfo;

typedef struct {
  const char *file;
  int line, column; ///< From 1; 0 if unknown.
  const char *function;
} FuseFrame;

/// The graph node that an op came from. Strings that you pass may be null; those that you get are not.
typedef struct {
  const char *name;        ///< Such as `relu_1`.
  const char *target;      ///< What the node calls, such as `aten.relu.default`.
  const char *module;      ///< The path of the module that holds it, such as `layer1.0.relu`.
  const FuseFrame *frames; ///< The source stack, innermost first.
  int frameCount;
} FuseOrigin;

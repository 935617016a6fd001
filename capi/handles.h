// What the opaque handles of the API hold.
#pragma once

#include "dialect/builder.h"
#include "jit/jit.h"

#include <fuse-mlir/executable.h>
#include <stdio.h>

struct FuseGraph {
  MlirContext context;
  MlirOperation module;
  const char *function;
  Arena *arena;
  ExprPool *pool;
  FuseStatus *error; ///< The first failure in building.

  /// Errors that MLIR has emitted and no status has taken yet.
  FILE *diagnostics;
  char *diagnosticText;
  size_t diagnosticLength;

  /// The `fuse.graph` that is being built, which has no return yet; null if the graph was parsed.
  MlirOperation body;
  ValueList outputs;
  TypeList outputTypes;
  LIST(Field) hints;
  LIST(MlirLocation) origins; ///< For each open scope, its origin with those of the outer ones.
  int nodeCount;
};

struct FuseExecutable {
  Arena *arena;
  LLVMOrcLLJITRef jit;
  RunProgram program;
  FuseType *types; ///< Of the inputs and then the outputs.
  const char **symbols;
};

// In context.c.

/// A graph with a context and no module yet.
FuseStatus *createGraph(FuseGraph **result);
/// A status with the errors that MLIR has emitted since the last such call.
FuseStatus *takeDiagnostics(FuseGraph *graph, FuseStatusCode code);

// In graph.c.

/// A whole module with the graph as it is now, which the caller destroys.
MlirOperation snapshotGraph(FuseGraph *graph, Arena *arena);

/// One call that adds to a graph.
typedef struct {
  FuseGraph *graph;
  Builder b;
  const void *request;
  FuseValue *results;
} Addition;

/// Runs `add` unless building has failed, with the current origin or one named after `target`.
/// `results` stay null unless `add` sets them.
void addToGraph(FuseGraph *graph, const char *target, void (*add)(Addition *), const void *request,
                FuseValue *results, int resultCount);
FuseValue addOneValue(FuseGraph *graph, const char *target, void (*add)(Addition *), const void *request);
/// Keeps the failure, with the origin, and returns false.
bool failAddition(Addition *a, const char *format, ...) __attribute__((format(printf, 2, 3)));

/// Each of these checks what the caller passed.
bool takeValues(Addition *a, FuseValues given, ValueList *values);
bool takeSizes(Addition *a, FuseSizes given, ExprList *sizes);
bool takeDType(Addition *a, int64_t given, DType *dtype);
bool takeType(Addition *a, const FuseType *given, ValueType *type);

// In text.c.

typedef struct {
  FuseWriteFunction write;
  void *user;
} Writer;
void writeModule(Writer writer, MlirOperation module, bool withOrigins);

/// In executable.c. Copies options that begin with their size, which may be an older release's or null.
FuseStatus *readOptions(const void *given, void *options, size_t size);

static inline FuseStatus *nullArgument(const char *function) {
  return statusFormat(FUSE_ERROR_ARGUMENT, "%s: a required argument is null", function);
}

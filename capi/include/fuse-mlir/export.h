// Compiling a graph ahead of time, and running the result with libfuse-mlir-runtime.a alone.
//
// That library has fuseExecutableLoad, the functions of types.h, and those of executable.h but for
// fuseCompile.
#pragma once

#include "executable.h"

/// Set `structSize` to `sizeof(FuseExportOptions)`.
typedef struct {
  size_t structSize;
  /// Such as `out/net`, for `out/net.o`, `out/net.h` and `out/net.weights`. The header declares
  /// `net_exported`, with an underscore for each character of the file's name that an identifier cannot have.
  const char *path;
  /// The contents of each frozen input, in order. Dtypes and sizes must be the graph's; strides need not.
  const DLTensor *weights;
  int weightCount;
} FuseExportOptions;

/// Writes the three files; they get their names only once all are complete. `compileOptions` may be null, and
/// its CPU need not be this one. A graph with call-outs is refused.
FUSE_API FuseStatus *fuseExport(FuseGraph *graph, const FuseCompileOptions *compileOptions,
                                const FuseExportOptions *options);

/// What an exported object defines. Every later release loads it.
typedef struct FuseExported FuseExported;

/// Reads the weights, and makes an executable whose inputs are those of the graph that are not frozen.
/// `weightsPath` may be null if there are no others. It refuses code for a CPU with features that this one
/// lacks, an object from a later format, and weights that are damaged or from another export.
FUSE_API FuseStatus *fuseExecutableLoad(const FuseExported *exported, const char *weightsPath,
                                        FuseExecutable **executable);

// Compiling a graph ahead of time, and running the result without LLVM.
//
// libfuse-mlir-runtime.a has the functions of types.h, those of executable.h but for fuseCompile, and those
// here but for fuseExport and fuseExecutableOpen. libfuse-mlir-runner.so has fuseExecutableOpen too.
#pragma once

#include "executable.h"

/// An input that the caller of fuseRun does not pass, because each instance keeps it from run to run.
typedef struct {
  int input;         ///< Its position in the graph, frozen inputs included.
  DLTensor contents; ///< To start with, as for a weight.
} FuseExportState;

/// Set `structSize` to `sizeof(FuseExportOptions)`. Zero is the default for every field but `path`.
typedef struct {
  size_t structSize;
  /// Such as `out/net`, for `out/net.o`, `out/net.h` and `out/net.weights`. The header declares
  /// `net_exported`, with an underscore for each character of the file's name that an identifier cannot have.
  const char *path;
  /// The contents of each frozen input, in order. Dtypes and sizes must be the graph's; strides need not.
  const DLTensor *weights;
  int weightCount;
  const FuseExportState *states;
  int stateCount;
  /// For the graph's first inputs, frozen ones included, and its first outputs. A null name leaves the one
  /// that the graph has.
  const char *const *inputNames, *const *outputNames;
  int inputNameCount, outputNameCount;
} FuseExportOptions;

/// Writes the three files; they get their names only once all are complete. `compileOptions` may be null. Its
/// CPU need not be this one, and may be several of one architecture with commas between them. A graph with
/// call-outs is refused.
FUSE_API FuseStatus *fuseExport(FuseGraph *graph, const FuseCompileOptions *compileOptions,
                                const FuseExportOptions *options);

/// What an exported object defines. Every later release loads it.
typedef struct FuseExported FuseExported;

/// Maps the weights, and makes an executable whose inputs are those of the graph that are neither frozen nor
/// state. `weightsPath` may be null if there are no others. It refuses code for a CPU with features that this
/// one lacks, an object from a later format, and weights that are damaged or from another export.
FUSE_API FuseStatus *fuseExecutableLoad(const FuseExported *exported, const char *weightsPath,
                                        FuseExecutable **executable);

/// The same for an export that the program was not linked with. `path` is as in FuseExportOptions. The object
/// is code, so it must be trusted as a shared library is.
FUSE_API FuseStatus *fuseExecutableOpen(const char *path, FuseExecutable **executable);

/// Which of an export's CPUs was picked: the one with most features that this one has. Null if the executable
/// is not an export.
FUSE_API const char *fuseExecutableGetCpu(const FuseExecutable *executable);

// An export may have state: tensors that each run reads and changes, and that the executable keeps. Runs of
// one executable then take turns. If one fails once its kernels have started, later ones fail with
// FUSE_ERROR_STATE until the state is reset.

/// Another executable with the same code and weights, and with state of its own, as it was exported. They may
/// be destroyed in any order. Any executable has instances, also one without state.
FUSE_API FuseStatus *fuseExecutableCreateInstance(const FuseExecutable *executable,
                                                  FuseExecutable **instance);
/// Puts the state back as it was exported. It waits for a run that is under way.
FUSE_API FuseStatus *fuseExecutableResetState(const FuseExecutable *executable);

FUSE_API int fuseExecutableGetStateCount(const FuseExecutable *executable);
/// Both live as long as the executable, and are null for an index out of range. The order is the graph's. The
/// tensor's elements may be read and written between runs.
FUSE_API const char *fuseExecutableGetStateName(const FuseExecutable *executable, int index);
FUSE_API const DLTensor *fuseExecutableGetState(const FuseExecutable *executable, int index);

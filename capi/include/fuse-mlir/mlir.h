// For compilers that have an MLIR context of their own. fuse-mlir.h leaves this out, since it needs MLIR's
// headers.
//
// The program must link the shared libMLIR of version 22, as this library does. With a static copy there
// would be two of each of MLIR's registries.
#pragma once

#include "graph.h"

#include <mlir-c/IR.h>
#include <mlir-c/Pass.h>

/// Lets `context` parse and build the `fuse` dialect, and gives it upstream's dialects and interfaces, which
/// our passes need. Makes the passes and pipelines known by name to the whole process.
FUSE_API FuseStatus *fuseMlirRegister(MlirContext context);

/// Does that for `context`, and appends `passes` to a pass manager of it that runs on modules. They are
/// written as for `--pass-pipeline`, such as `fuse-fusion-pipeline` or `fuse-host-pipeline{cpu=haswell}`.
/// When they run, their errors go to the context's diagnostic handlers.
FUSE_API FuseStatus *fuseMlirAddPasses(MlirContext context, MlirOpPassManager manager, const char *passes);

/// fuseGraphParse for a module in memory, which is copied with its locations and is not changed.
FUSE_API FuseStatus *fuseGraphFromMlir(MlirModule module, const char *function, FuseGraph **graph);

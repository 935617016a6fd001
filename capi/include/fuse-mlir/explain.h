// Explanations: what a graph compiles to, why, and where its time goes.
//
// An explanation is used by one thread at a time. Strings that you pass are copied.
#pragma once

#include "executable.h"

typedef struct FuseExplanation FuseExplanation;

/// Describes what fuseCompile makes of the graph with the same `options`, which may be null. Unless it
/// tunes, it generates no machine code, so any CPU can be explained on any other. The explanation outlives
/// the graph.
FUSE_API FuseStatus *fuseExplain(FuseGraph *graph, const FuseCompileOptions *options,
                                 FuseExplanation **explanation);

/// Takes null too.
FUSE_API void fuseExplanationDestroy(FuseExplanation *explanation);

/// Replaces the graph's name, and adds a remark under it. Either may be null, to keep what it is.
FUSE_API FuseStatus *fuseExplanationSetTitle(FuseExplanation *explanation, const char *name,
                                             const char *note);

/// The value of a symbolic size that bytes are counted for. The default is its hint.
FUSE_API FuseStatus *fuseExplanationSetSize(FuseExplanation *explanation, const char *symbol, int64_t value);

/// The contents of a file that origins name. Without them, the file is read when the explanation is written.
FUSE_API FuseStatus *fuseExplanationSetSource(FuseExplanation *explanation, const char *file,
                                              const char *text);

/// Does what fuseRun does, and adds the time of each step to the explanation, which then gives the means
/// over all such calls. Sizes take the values of this call. `executable` must come from fuseCompile, with the
/// same graph and options. A call that fails adds nothing.
FUSE_API FuseStatus *fuseExplanationRun(FuseExplanation *explanation, const FuseExecutable *executable,
                                        const DLTensor *inputs, int inputCount, const DLTensor *outputs,
                                        int outputCount, const FuseRunOptions *options);

/// Has later calls of fuseExplanationRun model a machine with so many cores, or with 0 measure this one. They
/// run on one thread, and count the longest of the cores' shares, and a barrier. It also forgets the times.
FUSE_API FuseStatus *fuseExplanationModelCores(FuseExplanation *explanation, int cores);

/// Forgets the times.
FUSE_API void fuseExplanationClearTimes(FuseExplanation *explanation);

typedef enum {
  FUSE_FORMAT_TEXT,
  FUSE_FORMAT_JSON, ///< Its `version` rises only when a field goes or changes its meaning.
  FUSE_FORMAT_DOT,  ///< For Graphviz.
  FUSE_FORMAT_HTML, ///< One page that needs no other file.
} FuseFormat;

/// Writes one document, in UTF-8, about `count` graphs. If they have times, it first measures this machine's
/// limits, which takes up to half a second.
FUSE_API FuseStatus *fuseExplanationWrite(FuseExplanation *const *explanations, int count, FuseFormat format,
                                          FuseWriteFunction write, void *user);

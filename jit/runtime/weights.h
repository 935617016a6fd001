// An export's file of weights, in memory.
//
// A large file is mapped, so that processes share it. Another program can then change it under this one, so
// each run asks whether it is still what was checked.
#pragma once

#include "jit/runtime/runtime.h"

struct WeightFile {
  const char *path;
  size_t length;
  /// Before format 3, `isWhole` is set, and there is one for the whole file.
  const int64_t *checksums;
  bool isWhole;
  bool *isUsed; ///< By block. The others have another CPU's weights, and are never read.

  char *bytes;
  Pool copy; ///< Empty if the file is mapped.
  bool isMapped;
  int descriptor;
  _Atomic uint64_t checkedStamp;
};

/// The fields of the first group must be set.
FuseStatus *openWeights(WeightFile *file);
/// Also after a failure to open it.
void closeWeights(WeightFile *file);

// Both take null, for a program with no file.

/// Checks the file again if it has been written. `*stamp` stands for its contents as they are now.
FuseStatus *checkWeights(WeightFile *file, uint64_t *stamp);
/// Fails if it has been written since it had that stamp.
FuseStatus *checkWeightsStayed(const WeightFile *file, uint64_t stamp);

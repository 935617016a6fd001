// Turns modules in the LLVM dialect into an object and a file of weights that the runtime alone can load.
// runtime/format.h has their format.
#pragma once

#include "jit/jit.h"

#include <fuse-mlir/export.h>

/// The code for one CPU.
typedef struct {
  Target target;
  RunProgram program; ///< Each of its addresses is really the name of a symbol.
  LIST(const char *) symbols;
  RunBuffer *buffers; ///< The program's, which an export changes.
  RunStep *steps;
  int64_t *places;      ///< By buffer, as format.h has them.
  LLVMModuleRef module; ///< Until all are joined.
} Version;

typedef struct {
  Arena *arena;
  const char *name; ///< Of the FuseExported.
  LIST(Version) versions;
  Interner places; ///< From the length and the checksum of a tensor to its start in the file.

  // What is not in the arena.
  LLVMContextRef context;
  char *weights; ///< The whole file.
  size_t weightBytes;
  LLVMOrcLLJITRef jit; ///< With the steps that run now.
  LIST(Pool) memory;   ///< For them, by buffer.
} Export;

// In export.c.

/// Adds to `versions`. Refuses call-outs.
FuseStatus *addVersion(Export *e, MlirOperation module, MlirAttribute interface, const Target *target);
/// Leaves only `names` visible, and drops what they do not need.
FuseStatus *keepSymbols(LLVMModuleRef module, const char *const *names, int count);
/// Makes a literal of the version's buffer `number`, with these contents.
void embedWeight(Export *e, Version *version, int number, const Pool *memory);
/// `object` gets the whole file. LLVM's copy is added to `objects`, which the caller owns.
FuseStatus *generateExport(Export *e, Listings listings, Objects *objects, Text *object);
void disposeExport(Export *e);

// In export_tables.c.

typedef struct {
  LIST(int64_t) words;
  Text texts;
  LIST(const char *) symbols; ///< In the order of the addresses.
} StoredTables;
StoredTables writeTables(const Export *e);

// In export_weights.c.

/// Checks the options' weights and states, and gives each to its input in `given`.
FuseStatus *matchWeights(Version *version, const FuseExportOptions *options, const DLTensor **given);
/// Zeroed memory for a buffer, with a copy of `given` if that is not null. Returns the address of the first
/// element, or null if there is no memory.
char *fillMemory(Pool *memory, const RunBuffer *buffer, const DLTensor *given);
FuseStatus *beginWeights(Export *e);
/// Adds a buffer's memory to the file, unless that has the same bytes already.
FuseStatus *storeWeight(Export *e, const RunBuffer *buffer, const Pool *memory, int64_t *place);

// In export_once.c.

/// Takes the steps that run once, stores all that the others read, and changes the program to match.
FuseStatus *prepareWeights(Export *e, Version *version, const FuseExportOptions *options);

// What a pass written in C is, and how Passes.cpp makes MLIR passes and pipelines of them.
#pragma once

#include <mlir-c/IR.h>

#ifdef __cplusplus
extern "C" {
#endif

enum { MAX_PASS_OPTIONS = 5 };

typedef struct {
  const char *name, *summary, *byDefault;
} PassOption;

typedef struct PassInfo PassInfo;

/// One run of a pass on a module.
typedef struct {
  const PassInfo *info;
  const char *const *options;
  MlirOperation module;
  struct Arena *arena; ///< Lasts for the run.
} Pass;

struct PassInfo {
  const char *name, *summary;
  PassOption options[MAX_PASS_OPTIONS];
  /// Emits an error before it returns false.
  bool (*run)(Pass *pass);
  bool isForHosts; ///< It takes any module, whose ops need have no origins.
};

const char *passOption(const Pass *pass, const char *name);
bool passFlag(const Pass *pass, const char *name);

/// Runs a pass, then checks that every op still has an origin.
bool runPass(const PassInfo *info, const char *const *options, MlirOperation module);

/// The dialects that our passes make ops of.
void addPassDialects(MlirDialectRegistry registry);

typedef struct PipelineInfo {
  const char *name, *summary;
  PassOption options[MAX_PASS_OPTIONS];
  /// Writes the passes as pipeline text. Returns null, or what is wrong with the options.
  const char *(*describe)(const char *const *options, MlirStringCallback write, void *data);
} PipelineInfo;

/// Makes our passes and pipelines known by name to the whole process. Only the first call does anything.
void registerFusePasses(void);

// Defined in C++.

void glueRegisterPass(const PassInfo *info);
void glueRegisterPipeline(const PipelineInfo *info);

/// Whether the op and those within it have no effect on memory.
bool glueIsPure(MlirOperation op);

/// Writes each feature of an x86-64 CPU as `+name,`. Returns false if LLVM does not know the CPU.
bool glueX86Features(const char *cpu, MlirStringCallback write, void *data);
/// The same for an AArch64 CPU.
bool glueArmFeatures(const char *cpu, MlirStringCallback write, void *data);

#ifdef __cplusplus
}
#endif

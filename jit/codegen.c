// Translates a module to LLVM IR, and compiles that to objects in memory, on several threads.
#include "jit/jit.h"
#include "jit/runtime/quota.h"

#include <llvm-c/BitReader.h>
#include <llvm-c/BitWriter.h>
#include <llvm-c/Core.h>
#include <llvm-c/Target.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <mlir-c/Target/LLVMIR.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

/// Kernels arrive vectorized, unrolled and hoisted, so little is left for the optimizer.
static const char *const OPTIMIZATIONS =
    "function(lower-expect,early-cse,instcombine<no-verify-fixpoint>,simplifycfg,"
    "loop-mssa(loop-rotate,licm),instsimplify,simplifycfg)";

/// A part smaller than this many instructions takes less time than giving it to another thread.
enum { MIN_PART_INSTRUCTIONS = 300, MAX_PARTS = 8 };

/// The functions that one thread compiles.
typedef struct {
  const Target *target;
  LLVMMemoryBufferRef bitcode;
  const int *owners; ///< For each function of the module, its part; -1 if every part needs it.
  int number;
  LLVMMemoryBufferRef object;
  FuseStatus *status;
} Part;

static void registerTargets(void) {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
  LLVMInitializeAArch64TargetInfo();
  LLVMInitializeAArch64Target();
  LLVMInitializeAArch64TargetMC();
  LLVMInitializeAArch64AsmPrinter();
}

void initializeTargets(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, registerTargets);
}

static FuseStatus *statusOfMessage(char *message) {
  FuseStatus *status = statusFormat(FUSE_ERROR_GRAPH, "LLVM: %s", message);
  LLVMDisposeMessage(message);
  return status;
}

static FuseStatus *emitFile(LLVMTargetMachineRef machine, LLVMModuleRef module, LLVMCodeGenFileType type,
                            LLVMMemoryBufferRef *file) {
  char *message = NULL;
  return LLVMTargetMachineEmitToMemoryBuffer(machine, module, type, &message, file) ? statusOfMessage(message)
                                                                                    : NULL;
}

static FuseStatus *writeListings(LLVMTargetMachineRef machine, LLVMModuleRef module, Listings listings) {
  if (listings.ir) {
    char *text = LLVMPrintModuleToString(module);
    textFormat(listings.ir, "%s", text);
    LLVMDisposeMessage(text);
  }
  if (!listings.assembly) return NULL;
  LLVMModuleRef copy = LLVMCloneModule(module);
  LLVMMemoryBufferRef file;
  FuseStatus *status = emitFile(machine, copy, LLVMAssemblyFile, &file);
  LLVMDisposeModule(copy);
  if (status) return status;
  textAppend(listings.assembly, LLVMGetBufferStart(file), LLVMGetBufferSize(file));
  LLVMDisposeMemoryBuffer(file);
  return NULL;
}

FuseStatus *compileModule(LLVMModuleRef module, const Target *target, Listings listings,
                          LLVMMemoryBufferRef *object) {
  LLVMTargetRef backend;
  char *message = NULL;
  if (LLVMGetTargetFromTriple(target->triple, &backend, &message)) return statusOfMessage(message);
  LLVMTargetMachineRef machine =
      LLVMCreateTargetMachine(backend, target->triple, baseCpu(target), target->features,
                              LLVMCodeGenLevelDefault, LLVMRelocPIC, LLVMCodeModelSmall);
  LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(machine);
  LLVMSetTarget(module, target->triple);
  LLVMSetModuleDataLayout(module, layout);
  LLVMDisposeTargetData(layout);
  for (LLVMValueRef function = LLVMGetFirstFunction(module); function;
       function = LLVMGetNextFunction(function))
    if (isArm(target) && !LLVMIsDeclaration(function) &&
        !LLVMGetStringAttributeAtIndex(function, LLVMAttributeFunctionIndex, "tune-cpu", strlen("tune-cpu")))
      LLVMAddTargetDependentFunctionAttr(function, "tune-cpu", target->cpu);
  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  FuseStatus *status = statusOfError(LLVMRunPasses(module, OPTIMIZATIONS, machine, options));
  LLVMDisposePassBuilderOptions(options);
  if (!status) status = writeListings(machine, module, listings);
  if (!status) status = emitFile(machine, module, LLVMObjectFile, object);
  LLVMDisposeTargetMachine(machine);
  return status;
}

/// Only the runtime calls kernels, so another part's functions can simply go. Part 0 has the literals.
static void keepPart(LLVMModuleRef module, const Part *part) {
  int position = 0;
  for (LLVMValueRef function = LLVMGetFirstFunction(module), next; function; function = next, position++) {
    next = LLVMGetNextFunction(function);
    if (part->owners && part->owners[position] >= 0 && part->owners[position] != part->number)
      LLVMDeleteFunction(function);
  }
  for (LLVMValueRef global = LLVMGetFirstGlobal(module), next; part->number && global; global = next) {
    next = LLVMGetNextGlobal(global);
    if (!LLVMGetFirstUse(global)) LLVMDeleteGlobal(global);
  }
}

static void *compilePart(void *data) {
  Part *part = data;
  LLVMContextRef context = LLVMContextCreate();
  LLVMModuleRef module;
  if (LLVMParseBitcodeInContext2(context, part->bitcode, &module)) {
    part->status = statusFormat(FUSE_ERROR_GRAPH, "LLVM cannot read back its own bitcode");
  } else {
    keepPart(module, part);
    part->status = compileModule(module, part->target, (Listings){0}, &part->object);
  }
  LLVMContextDispose(context);
  return NULL;
}

static int instructionCount(LLVMValueRef function) {
  int count = 0;
  for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block;
       block = LLVMGetNextBasicBlock(block))
    for (LLVMValueRef instruction = LLVMGetFirstInstruction(block); instruction;
         instruction = LLVMGetNextInstruction(instruction))
      count++;
  return count;
}

static int availableCores(void) {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) ? 1 : withinQuota(CPU_COUNT(&cores));
}

typedef struct {
  int position, size;
} Sized;

static int largestFirst(const void *a, const void *b) {
  const Sized *x = a, *y = b;
  return x->size != y->size ? y->size - x->size : x->position - y->position;
}

/// Gives each function, the largest first, to the part that has least so far. Returns how many parts are
/// worth having.
static int divideFunctions(Arena *arena, LLVMModuleRef module, int most, const int **owners) {
  LIST(int) parts = {0};
  LIST(Sized) functions = {0};
  for (LLVMValueRef function = LLVMGetFirstFunction(module); function;
       function = LLVMGetNextFunction(function)) {
    bool isShared = LLVMIsDeclaration(function) || LLVMGetFirstUse(function);
    if (!isShared) PUSH(arena, functions, (Sized){parts.count, instructionCount(function)});
    PUSH(arena, parts, -1);
    if (isShared && !LLVMIsDeclaration(function)) LLVMSetLinkage(function, LLVMInternalLinkage);
  }
  if (functions.count) qsort(functions.items, (size_t)functions.count, sizeof(Sized), largestFirst);
  int loads[MAX_PARTS] = {0}, used = 1, left = 0;
  EACH(function, functions) left += function->size;
  EACH(function, functions) {
    int lightest = 0;
    for (int i = 1; i < used; i++) lightest = loads[i] < loads[lightest] ? i : lightest;
    if (used < most && loads[lightest] >= MIN_PART_INSTRUCTIONS && left >= MIN_PART_INSTRUCTIONS)
      lightest = used++;
    loads[lightest] += function->size;
    left -= function->size;
    parts.items[function->position] = lightest;
  }
  *owners = parts.items;
  return used;
}

static FuseStatus *compileParts(Arena *arena, LLVMModuleRef module, const Target *target, Listings listings,
                                Objects *objects) {
  int cores = listings.ir || listings.assembly ? 1 : availableCores();
  const int *owners;
  int count = divideFunctions(arena, module, cores < MAX_PARTS ? cores : MAX_PARTS, &owners);
  LLVMMemoryBufferRef bitcode = count > 1 ? LLVMWriteBitcodeToMemoryBuffer(module) : NULL;
  Part parts[MAX_PARTS];
  pthread_t threads[MAX_PARTS];
  bool started[MAX_PARTS] = {false};
  for (int i = 0; i < count; i++) {
    parts[i] = (Part){target, bitcode, owners, i, NULL, NULL};
    started[i] = i && pthread_create(&threads[i], NULL, compilePart, &parts[i]) == 0;
  }
  keepPart(module, &parts[0]);
  FuseStatus *status = compileModule(module, target, listings, &parts[0].object);
  for (int i = 1; i < count; i++) {
    if (started[i]) pthread_join(threads[i], NULL);
    else compilePart(&parts[i]);
    if (status) fuseStatusDestroy(parts[i].status);
    else status = parts[i].status;
  }
  if (bitcode) LLVMDisposeMemoryBuffer(bitcode);
  for (int i = 0; i < count; i++)
    if (parts[i].object) PUSH(arena, *objects, parts[i].object);
  return status;
}

FuseStatus *translateModule(MlirOperation module, LLVMContextRef context, LLVMModuleRef *result) {
  initializeTargets();
  if (!(*result = mlirTranslateModuleToLLVMIR(module, context)))
    return statusFormat(FUSE_ERROR_GRAPH, "the program cannot be translated to LLVM IR");
  LLVMAttributeRef neverThrows =
      LLVMCreateEnumAttribute(context, LLVMGetEnumAttributeKindForName("nounwind", strlen("nounwind")), 0);
  for (LLVMValueRef function = LLVMGetFirstFunction(*result); function;
       function = LLVMGetNextFunction(function))
    LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex, neverThrows);
  return NULL;
}

FuseStatus *generateObjects(Arena *arena, MlirOperation module, const Target *target, Listings listings,
                            Objects *objects) {
  LLVMContextRef context = LLVMContextCreate();
  LLVMModuleRef translated;
  FuseStatus *status = translateModule(module, context, &translated);
  if (!status) status = compileParts(arena, translated, target, listings, objects);
  LLVMContextDispose(context);
  return status;
}

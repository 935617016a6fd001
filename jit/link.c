// Links objects into this process with Orc. Each executable has an LLJIT of its own, so no names clash
// and all of its memory goes with it.
#include "jit/jit.h"
#include "jit/runtime/symbols.h"

#include <llvm-c/Core.h>
#include <llvm-c/OrcEE.h>

FuseStatus *statusOfError(LLVMErrorRef error) {
  if (!error) return NULL;
  char *message = LLVMGetErrorMessage(error);
  FuseStatus *status = statusFormat(FUSE_ERROR_GRAPH, "LLVM: %s", message);
  LLVMDisposeErrorMessage(message);
  return status;
}

static LLVMErrorRef defineSymbols(LLVMOrcDefinitionGeneratorRef generator, void *data,
                                  LLVMOrcLookupStateRef *state, LLVMOrcLookupKind kind,
                                  LLVMOrcJITDylibRef library, LLVMOrcJITDylibLookupFlags flags,
                                  LLVMOrcCLookupSet wanted, size_t count) {
  (void)generator, (void)data, (void)state, (void)kind, (void)flags;
  for (size_t i = 0; i < count; i++) {
    const char *name = LLVMOrcSymbolStringPoolEntryStr(wanted[i].Name);
    void *address = findSymbol(name);
    if (!address) continue;
    LLVMOrcRetainSymbolStringPoolEntry(wanted[i].Name);
    LLVMOrcCSymbolMapPair symbol = {
        wanted[i].Name,
        {(uintptr_t)address, {LLVMJITSymbolGenericFlagsExported | LLVMJITSymbolGenericFlagsCallable, 0}}};
    LLVMErrorRef error = LLVMOrcJITDylibDefine(library, LLVMOrcAbsoluteSymbols(&symbol, 1));
    if (error) return error;
  }
  return NULL;
}

/// The look-up that caused the error fails too, and that is reported. Orc's default is to print.
static void ignoreError(void *data, LLVMErrorRef error) {
  (void)data;
  LLVMConsumeError(error);
}

/// Orc's own linker cannot tell perf about code through the C API, and the older one can.
static LLVMOrcObjectLayerRef createAnnouncingLayer(void *debugInfo, LLVMOrcExecutionSessionRef session,
                                                   const char *triple) {
  (void)triple;
  LLVMOrcObjectLayerRef layer =
      LLVMOrcCreateRTDyldObjectLinkingLayerWithSectionMemoryManagerReserveAlloc(session, true);
  LLVMJITEventListenerRef perf =
      *(FuseDebugInfo *)debugInfo == FUSE_DEBUG_PERF ? LLVMCreatePerfJITEventListener() : NULL;
  LLVMOrcRTDyldObjectLinkingLayerRegisterJITEventListener(layer, LLVMCreateGDBRegistrationListener());
  if (perf) LLVMOrcRTDyldObjectLinkingLayerRegisterJITEventListener(layer, perf);
  return layer;
}

FuseStatus *linkObjects(Objects objects, FuseDebugInfo debugInfo, LLVMOrcLLJITRef *jit) {
  initializeTargets();
  LLVMOrcLLJITBuilderRef builder = LLVMOrcCreateLLJITBuilder();
  if (debugInfo != FUSE_DEBUG_NONE)
    LLVMOrcLLJITBuilderSetObjectLinkingLayerCreator(builder, createAnnouncingLayer, &debugInfo);
  FuseStatus *status = statusOfError(LLVMOrcCreateLLJIT(jit, builder));
  if (!status) {
    LLVMOrcExecutionSessionSetErrorReporter(LLVMOrcLLJITGetExecutionSession(*jit), ignoreError, NULL);
    LLVMOrcJITDylibAddGenerator(LLVMOrcLLJITGetMainJITDylib(*jit),
                                LLVMOrcCreateCustomCAPIDefinitionGenerator(defineSymbols, NULL, NULL));
  }
  EACH(object, objects) {
    if (status) LLVMDisposeMemoryBuffer(*object);
    else status = statusOfError(LLVMOrcLLJITAddObjectFile(*jit, LLVMOrcLLJITGetMainJITDylib(*jit), *object));
  }
  return status;
}

void disposeJit(void *jit) { fuseStatusDestroy(statusOfError(LLVMOrcDisposeLLJIT(jit))); }

FuseStatus *lookUp(void *jit, const char *name, void **address) {
  LLVMOrcExecutorAddress found = 0;
  FuseStatus *status = statusOfError(LLVMOrcLLJITLookup(jit, &found, name));
  *address = (void *)(uintptr_t)found;
  return status;
}

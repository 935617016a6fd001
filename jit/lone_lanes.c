// LLVM 22's x86 back end folds a truncation into a masked store, and then, if the mask is a constant with one
// lane, stores that lane at its width before the truncation. So such stores are made scalar beforehand.
#include "jit/jit.h"

#include <llvm-c/Core.h>
#include <string.h>

enum { VALUE, ADDRESS, MASK };

/// The one lane that a constant mask has, or -1.
static int loneLane(LLVMValueRef mask) {
  int found = -1;
  for (unsigned lane = 0; LLVMIsAConstantVector(mask) && lane < LLVMGetVectorSize(LLVMTypeOf(mask)); lane++) {
    LLVMValueRef bit = LLVMGetAggregateElement(mask, lane);
    if (!LLVMIsAConstantInt(bit) || LLVMIsNull(bit)) continue;
    if (found >= 0) return -1;
    found = (int)lane;
  }
  return found;
}

static void storeLane(LLVMBuilderRef builder, LLVMValueRef store, int lane) {
  LLVMValueRef value = LLVMGetOperand(store, VALUE);
  LLVMTypeRef element = LLVMGetElementType(LLVMTypeOf(value));
  LLVMValueRef position =
      LLVMConstInt(LLVMInt64TypeInContext(LLVMGetTypeContext(element)), (unsigned)lane, false);
  LLVMPositionBuilderBefore(builder, store);
  LLVMValueRef address = LLVMBuildGEP2(builder, element, LLVMGetOperand(store, ADDRESS), &position, 1, "");
  LLVMSetAlignment(LLVMBuildStore(builder, LLVMBuildExtractElement(builder, value, position, ""), address),
                   1);
  LLVMInstructionEraseFromParent(store);
}

void storeLoneLanes(LLVMModuleRef module) {
  static const char NAME[] = "llvm.masked.store";
  unsigned intrinsic = LLVMLookupIntrinsicID(NAME, strlen(NAME));
  LLVMBuilderRef builder = LLVMCreateBuilderInContext(LLVMGetModuleContext(module));
  for (LLVMValueRef function = LLVMGetFirstFunction(module); function;
       function = LLVMGetNextFunction(function)) {
    if (LLVMGetIntrinsicID(function) != intrinsic) continue;
    for (LLVMUseRef use = LLVMGetFirstUse(function), next; use; use = next) {
      next = LLVMGetNextUse(use);
      int lane = loneLane(LLVMGetOperand(LLVMGetUser(use), MASK));
      if (lane >= 0) storeLane(builder, LLVMGetUser(use), lane);
    }
  }
  LLVMDisposeBuilder(builder);
}

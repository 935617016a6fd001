#include "pipeline/explain/glue.h"

#include <llvm/Support/JSON.h>
#include <mlir/CAPI/Support.h>
#include <mlir/IR/Diagnostics.h>

using namespace mlir;

void glueEmitRemark(MlirLocation location, const char *message, int count, const MlirLocation *places,
                    const char *const *notes) {
  InFlightDiagnostic remark = emitRemark(Location::getFromOpaquePointer(location.ptr), message);
  for (int i = 0; i < count; i++)
    remark.attachNote(Location::getFromOpaquePointer(places[i].ptr)) << notes[i];
}

void glueWriteUTF8(MlirStringRef text, MlirStringCallback write, void *data) {
  if (llvm::json::isUTF8(unwrap(text))) write(text, data);
  else write(wrap(llvm::StringRef(llvm::json::fixUTF8(unwrap(text)))), data);
}

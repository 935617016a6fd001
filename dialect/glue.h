// What the MLIR C API cannot do, and what its C++ side calls in return. Dialect.cpp is the other half.
#pragma once

#include <mlir-c/IR.h>

#ifdef __cplusplus
extern "C" {
#endif

// Defined in C++.

void glueRegisterDialect(MlirDialectRegistry registry);

/// `sizes` and `strides` are arrays of integers and strings; `strides` may be null.
MlirType glueTensorTypeGet(MlirAttribute sizes, MlirType element, MlirAttribute strides);
bool glueTensorTypeParts(MlirType type, MlirAttribute *sizes, MlirType *element, MlirAttribute *strides);
MlirType glueSizeTypeGet(MlirAttribute value);
/// Null unless `type` is a `!fuse.size`.
MlirAttribute glueSizeTypeValue(MlirType type);
MlirType glueHandleTypeGet(MlirContext context);

/// `strategy` is a string, and `knobs` an array of each name and then its value.
MlirAttribute glueScheduleGet(MlirAttribute strategy, MlirAttribute knobs);
bool glueScheduleParts(MlirAttribute attribute, MlirAttribute *strategy, MlirAttribute *knobs);
MlirAttribute gluePackingGet(MlirContext context, int64_t nr);
/// 0 unless it is a `#fuse.packing`.
int64_t gluePackingWidth(MlirAttribute attribute);

/// Parses text or bytecode that ends with a NUL, into a module. Its locations name `name`.
MlirOperation glueParseModule(MlirContext context, MlirStringRef text, const char *name, bool verifies);

/// The contents of a `dense_resource`; none if the file left them out.
MlirStringRef glueResourceBytes(MlirAttribute elements);

/// By default, an error from an op's verifier has a note with the op in generic form.
void glueOmitOpsFromErrors(MlirContext context);

/// Like mlirEmitError, with a note at each of `places`.
void glueEmitErrorWithNotes(MlirLocation location, const char *message, int count, const MlirLocation *places,
                            const char *const *notes);

uint64_t glueHashBytes(const void *bytes, size_t length);

// Defined in C.

/// Emits an error and returns false if `op` is malformed.
bool verifyFuseOp(MlirOperation op);

/// The attribute for a size written as text, in canonical form, or null if it is malformed.
MlirAttribute parseSizeAttribute(MlirContext context, MlirStringRef text);

/// Returns null if the parts make a valid `!fuse.tensor`, and otherwise why not.
const char *whyInvalidTensorType(MlirAttribute sizes, MlirType element, MlirAttribute strides);

#ifdef __cplusplus
}
#endif

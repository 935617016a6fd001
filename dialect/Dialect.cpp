// TableGen's classes for the dialect, and C entry points to them. There is no compiler logic here.
#include "dialect/glue.h"

#include <llvm/ADT/TypeSwitch.h>
#include <llvm/Support/xxhash.h>
#include <mlir/Bytecode/BytecodeOpInterface.h>
#include <mlir/CAPI/IR.h>
#include <mlir/CAPI/Support.h>
#include <mlir/IR/Builders.h>
#include <mlir/IR/DialectImplementation.h>
#include <mlir/IR/DialectResourceBlobManager.h>
#include <mlir/IR/RegionKindInterface.h>
#include <mlir/Interfaces/FunctionImplementation.h>
#include <mlir/Interfaces/SideEffectInterfaces.h>
#include <mlir/Parser/Parser.h>

using namespace mlir;

static LogicalResult verifyInC(Operation *op) { return success(verifyFuseOp(wrap(op))); }

/// An integer, a name, or an expression in quotes.
static ParseResult parseSize(AsmParser &parser, Attribute &size) {
  int64_t number = 0;
  if (OptionalParseResult parsed = parser.parseOptionalInteger(number); parsed.has_value()) {
    size = parser.getBuilder().getI64IntegerAttr(number);
    return *parsed;
  }
  std::string text;
  SMLoc where = parser.getCurrentLocation();
  if (succeeded(parser.parseOptionalKeywordOrString(&text)))
    size = unwrap(parseSizeAttribute(wrap(parser.getContext()), wrap(StringRef(text))));
  if (size) return success();
  return parser.emitError(where, "expected a size: an integer, a name, or an expression in quotes");
}

static void printSize(AsmPrinter &printer, Attribute size) {
  if (auto number = dyn_cast<IntegerAttr>(size)) printer << number.getInt();
  else printer.printKeywordOrString(cast<StringAttr>(size).getValue());
}

static ParseResult parseSizes(AsmParser &parser, ArrayAttr &sizes) {
  SmallVector<Attribute> items;
  ParseResult result = parser.parseCommaSeparatedList(
      AsmParser::Delimiter::Square, [&] { return parseSize(parser, items.emplace_back()); });
  if (succeeded(result)) sizes = parser.getBuilder().getArrayAttr(items);
  return result;
}

static void printSizes(AsmPrinter &printer, ArrayAttr sizes) {
  printer << '[';
  llvm::interleaveComma(sizes, printer, [&](Attribute size) { printSize(printer, size); });
  printer << ']';
}

#pragma clang diagnostic ignored "-Wunused-parameter"
#include "generated/Dialect.h.inc"
#define GET_TYPEDEF_CLASSES
#include "generated/Types.h.inc"
#define GET_OP_CLASSES
#include "generated/Ops.h.inc"

#include "generated/Dialect.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "generated/Types.cpp.inc"
#define GET_OP_CLASSES
#include "generated/Ops.cpp.inc"

void fuse::FuseDialect::initialize() {
  // NOLINTNEXTLINE(clang-analyzer-core.StackAddressEscape): within MLIR's own header.
  addTypes<
#define GET_TYPEDEF_LIST
#include "generated/Types.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "generated/Ops.cpp.inc"
      >();
}

LogicalResult fuse::TensorType::verify(function_ref<InFlightDiagnostic()> emitError, ArrayAttr sizes,
                                       Type elementType, ArrayAttr strides) {
  const char *problem = whyInvalidTensorType(wrap(sizes), wrap(elementType), wrap(strides));
  return problem ? emitError() << problem : success();
}

LogicalResult fuse::SizeType::verify(function_ref<InFlightDiagnostic()> emitError, Attribute value) {
  return isa<IntegerAttr, StringAttr>(value) ? success() : emitError() << "expected a size";
}

ParseResult fuse::GraphOp::parse(OpAsmParser &parser, OperationState &result) {
  auto makeType = [](Builder &builder, ArrayRef<Type> inputs, ArrayRef<Type> outputs,
                     function_interface_impl::VariadicFlag,
                     std::string &) { return builder.getFunctionType(inputs, outputs); };
  return function_interface_impl::parseFunctionOp(parser, result, false, getFunctionTypeAttrName(result.name),
                                                  makeType, getArgAttrsAttrName(result.name),
                                                  getResAttrsAttrName(result.name));
}

void fuse::GraphOp::print(OpAsmPrinter &p) {
  function_interface_impl::printFunctionOp(p, *this, false, getFunctionTypeAttrName(), getArgAttrsAttrName(),
                                           getResAttrsAttrName());
}

void glueRegisterDialect(MlirDialectRegistry registry) { unwrap(registry)->insert<fuse::FuseDialect>(); }

MlirType glueTensorTypeGet(MlirAttribute sizes, MlirType element, MlirAttribute strides) {
  return wrap(fuse::TensorType::get(unwrap(element).getContext(), cast<ArrayAttr>(unwrap(sizes)),
                                    unwrap(element), cast_or_null<ArrayAttr>(unwrap(strides))));
}

bool glueTensorTypeParts(MlirType type, MlirAttribute *sizes, MlirType *element, MlirAttribute *strides) {
  auto tensor = dyn_cast<fuse::TensorType>(unwrap(type));
  if (!tensor) return false;
  *sizes = wrap(tensor.getSizes());
  *element = wrap(tensor.getElementType());
  *strides = wrap(tensor.getStrides());
  return true;
}

MlirType glueSizeTypeGet(MlirAttribute value) {
  return wrap(fuse::SizeType::get(unwrap(value).getContext(), unwrap(value)));
}

MlirAttribute glueSizeTypeValue(MlirType type) {
  auto size = dyn_cast<fuse::SizeType>(unwrap(type));
  return wrap(size ? size.getValue() : Attribute());
}

MlirType glueHandleTypeGet(MlirContext context) { return wrap(fuse::HandleType::get(unwrap(context))); }

MlirOperation glueParseModule(MlirContext context, MlirStringRef text, const char *name, bool verifies) {
  ParserConfig config(unwrap(context), verifies);
  return wrap(parseSourceString<ModuleOp>(unwrap(text), config, name).release().getOperation());
}

MlirStringRef glueResourceBytes(MlirAttribute elements) {
  AsmResourceBlob *blob = cast<DenseResourceElementsAttr>(unwrap(elements)).getRawHandle().getBlob();
  return blob ? mlirStringRefCreate(blob->getData().data(), blob->getData().size()) : MlirStringRef{};
}

void glueOmitOpsFromErrors(MlirContext context) { unwrap(context)->printOpOnDiagnostic(false); }

void glueEmitErrorWithNotes(MlirLocation location, const char *message, int count, const MlirLocation *places,
                            const char *const *notes) {
  InFlightDiagnostic error = emitError(unwrap(location), message);
  for (int i = 0; i < count; i++) error.attachNote(unwrap(places[i])) << notes[i];
}

uint64_t glueHashBytes(const void *bytes, size_t length) {
  return llvm::xxh3_64bits(ArrayRef(static_cast<const uint8_t *>(bytes), length));
}

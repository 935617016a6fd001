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

static ParseResult parseKnobValue(AsmParser &parser, Attribute &value) {
  std::string word;
  SmallVector<int64_t> numbers;
  auto parseNumber = [&] { return parser.parseInteger(numbers.emplace_back()); };
  if (succeeded(parser.parseOptionalKeywordOrString(&word))) {
    value = parser.getBuilder().getStringAttr(word);
  } else if (failed(parser.parseCommaSeparatedList(AsmParser::Delimiter::OptionalSquare, parseNumber))) {
    return failure();
  } else if (!numbers.empty()) {
    value = parser.getBuilder().getDenseI64ArrayAttr(numbers);
  } else if (succeeded(parseNumber())) {
    value = parser.getBuilder().getI64IntegerAttr(numbers[0]);
  }
  return success(value != nullptr);
}

static ParseResult parseSchedule(AsmParser &parser, StringAttr &strategy, ArrayAttr &knobs) {
  StringRef name;
  SmallVector<Attribute> items;
  if (parser.parseKeyword(&name)) return failure();
  strategy = parser.getBuilder().getStringAttr(name);
  while (succeeded(parser.parseOptionalComma())) {
    if (parser.parseKeyword(&name) || parser.parseEqual()) return failure();
    items.push_back(parser.getBuilder().getStringAttr(name));
    if (parseKnobValue(parser, items.emplace_back())) return failure();
  }
  knobs = parser.getBuilder().getArrayAttr(items);
  return success();
}

static void printSchedule(AsmPrinter &printer, StringAttr strategy, ArrayAttr knobs) {
  printer << strategy.getValue();
  for (unsigned i = 0; i < knobs.size(); i += 2) {
    printer << ", " << cast<StringAttr>(knobs[i]).getValue() << " = ";
    if (auto list = dyn_cast<DenseI64ArrayAttr>(knobs[i + 1])) list.print(printer);
    else printSize(printer, knobs[i + 1]);
  }
}

#pragma clang diagnostic ignored "-Wunused-parameter"
#include "generated/Dialect.h.inc"
#define GET_TYPEDEF_CLASSES
#include "generated/Types.h.inc"
#define GET_ATTRDEF_CLASSES
#include "generated/Attributes.h.inc"
#define GET_OP_CLASSES
#include "generated/Ops.h.inc"

#include "generated/Dialect.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "generated/Types.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "generated/Attributes.cpp.inc"
#define GET_OP_CLASSES
#include "generated/Ops.cpp.inc"

void fuse::FuseDialect::initialize() {
  // NOLINTNEXTLINE(clang-analyzer-core.StackAddressEscape): within MLIR's own header.
  addTypes<
#define GET_TYPEDEF_LIST
#include "generated/Types.cpp.inc"
      >();
  // NOLINTNEXTLINE(clang-analyzer-core.StackAddressEscape)
  addAttributes<
#define GET_ATTRDEF_LIST
#include "generated/Attributes.cpp.inc"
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

MlirAttribute glueScheduleGet(MlirAttribute strategy, MlirAttribute knobs) {
  return wrap(fuse::ScheduleAttr::get(unwrap(knobs).getContext(), cast<StringAttr>(unwrap(strategy)),
                                      cast<ArrayAttr>(unwrap(knobs))));
}

bool glueScheduleParts(MlirAttribute attribute, MlirAttribute *strategy, MlirAttribute *knobs) {
  auto schedule = dyn_cast<fuse::ScheduleAttr>(unwrap(attribute));
  if (!schedule) return false;
  *strategy = wrap(Attribute(schedule.getStrategy()));
  *knobs = wrap(schedule.getKnobs());
  return true;
}

MlirAttribute gluePackingGet(MlirContext context, int64_t nr) {
  return wrap(fuse::PackingAttr::get(unwrap(context), nr));
}

int64_t gluePackingWidth(MlirAttribute attribute) {
  auto packing = dyn_cast_or_null<fuse::PackingAttr>(unwrap(attribute));
  return packing ? packing.getNr() : 0;
}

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

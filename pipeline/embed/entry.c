// Binds the host's memrefs to a planned function's buffers, and gives it memory.
//
// Kernels are compiled for likely strides. A buffer that has others is copied to a shadow, after the arena.
#include "pipeline/embed/entry.h"

#include "jit/runtime/abi.h"
#include "pipeline/emit/pointers.h"
#include "pipeline/generate/literals.h"
#include "pipeline/linalg/buffers.h"
#include "pipeline/linalg/function.h"

typedef struct {
  MlirValue buffer; ///< The planned function's argument.
  ValueType type;
  View view;
  MlirValue isRegular; ///< Null if it always is.
  MlirValue offset;    ///< Of its shadow.
  bool isWritten;
} Operand;

MlirType bufferTypeOf(MlirType type, bool isGiven) {
  if (!mlirTypeIsATensor(type)) return type;
  int64_t sizes[MAX_RANK], strides[MAX_RANK], open = mlirShapedTypeGetDynamicStrideOrOffset();
  int rank = (int)mlirShapedTypeGetRank(type);
  for (int i = 0; i < rank; i++) sizes[i] = mlirShapedTypeGetDimSize(type, i), strides[i] = open;
  MlirAttribute layout =
      isGiven ? mlirStridedLayoutAttrGet(mlirTypeGetContext(type), open, rank, strides) : (MlirAttribute){0};
  return mlirMemRefTypeGet(elementOf(type), rank, sizes, layout, (MlirAttribute){0});
}

MlirOperation buildFunction(Builder *body, ValueList results) {
  buildOp(body, "func.return", (OpParts){.operands = ALL(results)});
  TypeList inputs = typesOf(body->arena, argumentsOf(body->arena, body->block)),
           outputs = typesOf(body->arena, results);
  MlirType type =
      mlirFunctionTypeGet(body->context, inputs.count, inputs.items, outputs.count, outputs.items);
  Builder outer = builderInNewBlock(body, 0, NULL);
  MlirOperation function = buildOp(&outer, "func.func",
                                   (OpParts){.attributes = FIELDS({"function_type", mlirTypeAttrGet(type)}),
                                             .regions = BLOCKS(body->block)});
  mlirOperationRemoveFromParent(function);
  mlirBlockDestroy(outer.block);
  return function;
}

static MlirValue allocate(Builder *b, const char *name, MlirType type, Values sizes, bool isManual) {
  Fields fields = FIELDS(
      segmentsField(b, 2, (int32_t[]){sizes.count, 0}),
      {"alignment", mlirShapedTypeGetRank(type) ? integerAttribute(b, BUFFER_ALIGNMENT) : (MlirAttribute){0}},
      {MANUAL_ATTRIBUTE, isManual ? mlirUnitAttrGet(b->context) : (MlirAttribute){0}});
  return buildValueWith(b, name, type, sizes, fields);
}

static MlirValue allocateScalar(Builder *b, MlirType type) {
  return allocate(b, "memref.alloca", mlirMemRefTypeContiguousGet(type, 0, NULL, (MlirAttribute){0}),
                  (Values){0}, false);
}

static MlirValue asIndex(Builder *b, MlirValue value) {
  return buildValue(b, "arith.index_cast", indexType(b), VALUES(value));
}

static bool isUnbound(const Entry *e, Expr size) {
  return size->kind == EXPR_SYMBOL && !tableGet(&e->sizes, size);
}

static Operand bindSizes(Entry *e, MlirValue buffer, MlirValue given) {
  Builder *b = &e->b;
  Operand operand = {.buffer = buffer, .type = valueType(e->pool, typeOf(buffer))};
  if (operand.type.value) {
    operand.view.sizes[0] = mlirTypeIsAIndex(typeOf(given))
                                ? buildValue(b, "arith.index_cast", integerType(b, 64), VALUES(given))
                                : given;
    if (isUnbound(e, operand.type.value)) tableSet(&e->sizes, operand.type.value, operand.view.sizes[0].ptr);
    return operand;
  }
  if (!isMemref(given)) {
    MlirValue box = allocateScalar(b, typeOf(given));
    buildOp(b, "memref.store", (OpParts){.operands = VALUES(given, box)});
    given = box;
  }
  operand.view = viewOf(b, given);
  for (int i = 0; i < operand.view.rank; i++)
    if (isUnbound(e, operand.type.shape.sizes[i]))
      tableSet(&e->sizes, operand.type.shape.sizes[i], operand.view.sizes[i].ptr);
  return operand;
}

static void checkSizes(Entry *e, const Operand *operand, MlirType given) {
  Builder *b = &e->b;
  MlirLocation origin = mlirValueGetLocation(operand->buffer);
  if (operand->type.value)
    assertAt(b, compareIntegers(b, INT_SGE, operand->view.sizes[0], word(b, 0)), origin,
             "a size is negative");
  int rank = operand->type.value ? 1 : mlirTypeIsAMemRef(given) ? (int)mlirShapedTypeGetRank(given) : 0;
  for (int i = 0; i < rank; i++) {
    if (!operand->type.value && mlirShapedTypeIsStaticDim(given, i)) continue;
    MlirValue size = sizeIn(e, operand->type.value ? operand->type.value : operand->type.shape.sizes[i]);
    if (size.ptr != operand->view.sizes[i].ptr)
      assertAt(b, compareIntegers(b, INT_EQ, size, operand->view.sizes[i]), origin,
               "the sizes of the operands do not agree");
  }
}

static bool hasOpenStrides(MlirType type) {
  return mlirTypeIsAMemRef(type) && mlirShapedTypeGetRank(type) &&
         !(mlirAttributeIsAAffineMap(mlirMemRefTypeGetLayout(type)) &&
           mlirAffineMapIsIdentity(mlirAffineMapAttrGetValue(mlirMemRefTypeGetLayout(type))));
}

/// Gives each stride that is a new symbol its value: the buffer's, or else one that suits a shadow.
static void bindStrides(Entry *e, Operand *operand) {
  Builder *b = &e->b;
  const View *view = &operand->view;
  MlirValue isRegular = buildInteger(b, integerType(b, 1), 1), span = word(b, 1);
  for (int i = 0; i < view->rank; i++) {
    MlirValue fits = compareIntegers(b, INT_SGE, view->strides[i], word(b, 0));
    if (!isUnbound(e, operand->type.strides[i])) {
      MlirValue wanted = sizeIn(e, operand->type.strides[i]);
      MlirValue last = buildBinary(b, "arith.subi", view->sizes[i], word(b, 1));
      fits = buildBinary(b, "arith.ori", compareIntegers(b, INT_EQ, view->strides[i], wanted),
                         compareIntegers(b, INT_SLE, last, word(b, 0)));
      if (operand->type.hasStrides)
        span = buildBinary(b, "arith.addi", span, buildBinary(b, "arith.muli", last, wanted));
    }
    isRegular = buildBinary(b, "arith.andi", isRegular, fits);
  }
  for (int i = MAX_RANK - 1; i >= 0; i--) {
    if (i >= view->rank || !isUnbound(e, operand->type.strides[i])) continue;
    tableSet(&e->sizes, operand->type.strides[i], buildSelect(b, isRegular, view->strides[i], span).ptr);
    span = buildBinary(b, "arith.muli", span, view->sizes[i]);
  }
  // One that only gives its sizes may have been freed.
  if (isUsed(operand->buffer)) operand->isRegular = isRegular;
}

static MlirValue bytesOf(Entry *e, const ValueType *type) {
  Expr lines = exprCeilDivide(byteSpan(e->pool, type), exprConstant(e->pool, BUFFER_ALIGNMENT));
  return buildBinary(&e->b, "arith.maxsi", sizeIn(e, exprScale(lines, BUFFER_ALIGNMENT)), word(&e->b, 0));
}

/// Adds `bytes` to `*total` unless `isNeedless`, and returns where they start.
static MlirValue extend(Builder *b, MlirValue *total, MlirValue isNeedless, MlirValue bytes) {
  MlirValue start = *total;
  *total = buildBinary(b, "arith.addi", start, buildSelect(b, isNeedless, word(b, 0), bytes));
  return start;
}

static void copyShadow(Entry *e, const Operand *operand, bool isBack) {
  Builder skip = builderInNewBlock(&e->b, 0, NULL), b = builderInNewBlock(&e->b, 0, NULL);
  MlirValue places[] = {{tableGet(&e->addresses, operand->buffer.ptr)}, asPointer(&b, operand->view.address)};
  for (int i = 0; i < operand->view.rank; i++) {
    setWord(e, &b, 3 * i, operand->view.sizes[i]);
    setWord(e, &b, 3 * i + 1 + isBack, sizeIn(e, operand->type.strides[i]));
    setWord(e, &b, 3 * i + 2 - isBack, operand->view.strides[i]);
  }
  callHelper(&b, "copy", (MlirType){0},
             VALUES(places[isBack], places[!isBack], e->words, word(&b, operand->view.rank),
                    word(&b, operand->view.bytes)));
  buildOp(&skip, "scf.yield", (OpParts){0});
  buildOp(&b, "scf.yield", (OpParts){0});
  buildOp(&e->b, "scf.if",
          (OpParts){.operands = VALUES(operand->isRegular), .regions = BLOCKS(skip.block, b.block)});
}

/// A result has the strides that the graph gives it, as one more view of a row of elements.
static MlirValue allocateStrided(Entry *e, const ValueType *type, MlirType like) {
  Builder *b = &e->b;
  int rank = type->shape.rank;
  int64_t open[MAX_RANK], sizes[MAX_RANK];
  Expr length = exprFloorDivide(byteSpan(e->pool, type), exprConstant(e->pool, dtypeBytes(type->dtype)));
  MlirType row = mlirMemRefTypeContiguousGet(elementOf(like), 1, (int64_t[]){mlirShapedTypeGetDynamicSize()},
                                             (MlirAttribute){0});
  ValueList operands = {0};
  PUSH(b->arena, operands,
       allocate(b, "memref.alloc", row,
                VALUES(asIndex(b, buildBinary(b, "arith.maxsi", sizeIn(e, length), word(b, 0)))), false));
  for (int i = 0; i < rank; i++) {
    open[i] = mlirShapedTypeGetDynamicStrideOrOffset();
    sizes[i] = mlirShapedTypeGetDimSize(like, i);
    if (mlirShapedTypeIsDynamicDim(like, i))
      PUSH(b->arena, operands, asIndex(b, sizeIn(e, type->shape.sizes[i])));
  }
  int32_t segments[] = {1, 0, operands.count - 1, rank};
  for (int i = 0; i < rank; i++) PUSH(b->arena, operands, asIndex(b, sizeIn(e, type->strides[i])));
  Fields fields = FIELDS(segmentsField(b, 4, segments),
                         {"static_offsets", mlirDenseI64ArrayGet(b->context, 1, (int64_t[]){0})},
                         {"static_sizes", mlirDenseI64ArrayGet(b->context, rank, sizes)},
                         {"static_strides", mlirDenseI64ArrayGet(b->context, rank, open)});
  MlirType strided = mlirMemRefTypeGet(
      elementOf(like), rank, sizes, mlirStridedLayoutAttrGet(b->context, 0, rank, open), (MlirAttribute){0});
  return buildValueWith(b, "memref.reinterpret_cast", strided, (Values)ALL(operands), fields);
}

static MlirValue allocateResult(Entry *e, MlirValue buffer, MlirType wanted) {
  Builder *b = &e->b;
  ValueType type = valueType(e->pool, typeOf(buffer));
  ValueList sizes = {0};
  for (int i = 0; mlirTypeIsATensor(wanted) && i < mlirShapedTypeGetRank(wanted); i++)
    if (mlirShapedTypeIsDynamicDim(wanted, i))
      PUSH(b->arena, sizes, asIndex(b, sizeIn(e, type.shape.sizes[i])));
  MlirValue result =
      !mlirTypeIsATensor(wanted) ? allocateScalar(b, wanted)
      : type.hasStrides ? allocateStrided(e, &type, wanted)
                        : allocate(b, "memref.alloc", bufferTypeOf(wanted, false), (Values)ALL(sizes), false);
  tableSet(&e->addresses, buffer.ptr, asPointer(b, viewOf(b, result).address).ptr);
  return result;
}

static void checkRequirements(Entry *e) {
  MlirAttribute requirements = attributeOf(e->planned, REQUIREMENTS_ATTRIBUTE);
  for (int i = 0; i < elementCount(requirements); i++) {
    MlirAttribute fields = elementAt(requirements, i);
    Expr value = readSize(e->pool, fieldOf(fields, "value"));
    bool isEquality = mlirBoolAttrGetValue(fieldOf(fields, "is_equality"));
    if (isEquality || !exprNeverNegative(value))
      assertAt(&e->b, compareIntegers(&e->b, isEquality ? INT_EQ : INT_SGE, sizeIn(e, value), word(&e->b, 0)),
               mlirLocationFromAttribute(fieldOf(fields, "origin")), stringOf(fieldOf(fields, "message")));
  }
}

static MlirValue allocateWords(Builder *b, int count) {
  return buildValueWith(b, "llvm.alloca", pointerType(b), VALUES(word(b, count)),
                        FIELDS({"elem_type", mlirTypeAttrGet(integerType(b, 64))}));
}

/// Sets the frame and the arena. Returns the memref that holds the latter, if there is no runtime.
static MlirValue enter(Entry *e, MlirValue bytes) {
  Builder *b = &e->b;
  if (e->host->hasRuntime) {
    e->frame = callHelper(b, "enter", pointerType(b), VALUES(bytes, e->words));
    e->arena = loadFrom(b, e->words, pointerType(b));
    return (MlirValue){0};
  }
  e->frame = allocateWords(b, 2);
  callHelper(b, "enter_alone", (MlirType){0}, VALUES(e->frame));
  MlirType type = mlirMemRefTypeContiguousGet(
      integerType(b, 8), 1, (int64_t[]){mlirShapedTypeGetDynamicSize()}, (MlirAttribute){0});
  MlirValue memory = allocate(b, "memref.alloc", type, VALUES(asIndex(b, bytes)), true);
  e->arena = asPointer(b, viewOf(b, memory).address);
  return memory;
}

/// What the first word of the kept memory says. A call that finds it being filled fills a copy of its own.
enum { KEPT_EMPTY, KEPT_FILLING, KEPT_READY };

static bool buildBody(Entry *e, Operand *operands, int count) {
  Builder *b = &e->b;
  MlirValue total = sizeIn(e, readSize(e->pool, attributeOf(e->planned, ARENA_ATTRIBUTE)));
  for (Operand *operand = operands; operand < operands + count; operand++)
    if (operand->isRegular.ptr)
      operand->offset = extend(b, &total, operand->isRegular, bytesOf(e, &operand->type));
  Expr cachedBytes = attributeOf(e->planned, CACHED_BYTES_ATTRIBUTE).ptr
                         ? readSize(e->pool, attributeOf(e->planned, CACHED_BYTES_ATTRIBUTE))
                         : NULL;
  MlirValue global = {0}, state = {0}, isShared = {0}, keptOffset = {0};
  if (cachedBytes) {
    MlirAttribute name = stringAttribute(b, "kept");
    defineZeros(b->arena, e->module, name, BUFFER_ALIGNMENT + cachedBytes->value);
    global = addressOfSymbol(b, name);
    state = callHelper(b, "claim", integerType(b, 64), VALUES(global));
    e->isPrepared = compareIntegers(b, INT_EQ, state, word(b, KEPT_READY));
    isShared = compareIntegers(b, INT_NE, state, word(b, KEPT_FILLING));
    keptOffset = extend(b, &total, isShared, sizeIn(e, cachedBytes));
  }
  MlirValue memory = enter(e, total);
  MlirType byte = integerType(b, 8);
  if (cachedBytes)
    e->kept = buildSelect(b, isShared, elementPointer(b, global, byte, word(b, BUFFER_ALIGNMENT)),
                          elementPointer(b, e->arena, byte, keptOffset));
  for (Operand *operand = operands; operand < operands + count; operand++) {
    if (operand->type.value) continue;
    MlirValue address = asPointer(b, operand->view.address);
    if (operand->isRegular.ptr)
      address =
          buildSelect(b, operand->isRegular, address, elementPointer(b, e->arena, byte, operand->offset));
    tableSet(&e->addresses, operand->buffer.ptr, address.ptr);
    if (operand->isRegular.ptr) copyShadow(e, operand, false);
  }
  bool succeeded = buildSteps(e, b, blockOf(e->planned, 0));
  for (Operand *operand = operands; operand < operands + count; operand++)
    if (operand->isRegular.ptr && operand->isWritten) copyShadow(e, operand, true);
  if (cachedBytes) callHelper(b, "publish", (MlirType){0}, VALUES(global, state));
  if (!memory.ptr) callHelper(b, "leave", (MlirType){0}, VALUES(e->frame));
  else
    buildOp(b, "memref.dealloc",
            (OpParts){.operands = VALUES(memory),
                      .attributes = FIELDS({MANUAL_ATTRIBUTE, mlirUnitAttrGet(b->context)})});
  return succeeded;
}

MlirOperation buildEntry(Host *host, MlirOperation module, TypeList inputs, TypeList outputs) {
  Arena *arena = host->arena;
  MlirOperation planned = compiledFunctions(arena, module).items[0];
  Builder outer = builderBefore(arena, planned);
  Entry e = {host,
             poolFor(arena, planned),
             module,
             planned,
             builderInNewBlock(&outer, 0, NULL),
             .sizes = {.arena = arena},
             .addresses = {.arena = arena}};
  MlirBlock body = blockOf(planned, 0);
  OpList steps = stepsOf(arena, planned);
  int widest = 3 * MAX_RANK;
  EACH(step, steps) widest = operandCount(*step) > widest ? operandCount(*step) : widest;
  e.words = allocateWords(&e.b, 1 + widest + LINK_WORDS);
  Operand *operands = NEW(arena, Operand, inputs.count + 1);
  for (int i = 0; i < inputs.count; i++)
    operands[i] =
        bindSizes(&e, argumentAt(body, i),
                  mlirBlockAddArgument(e.b.block, bufferTypeOf(inputs.items[i], true), outer.origin));
  for (int i = 0; i < writeCount(planned); i++) operands[writtenArgument(planned, i)].isWritten = true;
  for (int i = 0; i < inputs.count; i++)
    if (hasOpenStrides(typeOf(argumentAt(e.b.block, i)))) bindStrides(&e, &operands[i]);
  for (int i = 0; i < inputs.count; i++) checkSizes(&e, &operands[i], typeOf(argumentAt(e.b.block, i)));
  checkRequirements(&e);
  ValueList results = {0};
  for (int i = 0; i < outputs.count; i++)
    PUSH(arena, results, allocateResult(&e, argumentAt(body, inputs.count + i), outputs.items[i]));
  bool succeeded = buildBody(&e, operands, inputs.count);
  e.b.origin = outer.origin;
  for (int i = 0; i < outputs.count; i++)
    if (!mlirTypeIsATensor(outputs.items[i]))
      results.items[i] = buildValue(&e.b, "memref.load", outputs.items[i], VALUES(results.items[i]));
  MlirOperation function = buildFunction(&e.b, results);
  if (succeeded && !e.unbound) return function;
  if (succeeded)
    errorAt(arena, outer.origin,
            "the size '%s' has no value: it must be a whole size or stride of an input, or a size input",
            e.unbound->name);
  mlirOperationDestroy(function);
  return (MlirOperation){0};
}

// The fuse dialect: its types, the ops that give a program its structure, and the op table.

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"
include "mlir/IR/OpBase.td"
include "mlir/IR/RegionKindInterface.td"
include "mlir/Interfaces/FunctionInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Fuse_Dialect : Dialect {
  let name = "fuse";
  let cppNamespace = "::fuse";
  let summary = "Tensor graphs with PyTorch's semantics, and the kernels made from them";
  let useDefaultTypePrinterParser = 1;
  let useDefaultAttributePrinterParser = 1;
}

class Fuse_Type<string name, string keyword> : TypeDef<Fuse_Dialect, name> {
  let mnemonic = keyword;
}

def Fuse_TensorType : Fuse_Type<"Tensor", "tensor"> {
  let summary = "tensor with named sizes and optional strides";
  let parameters = (ins "::mlir::ArrayAttr":$sizes, "::mlir::Type":$elementType,
                        OptionalParameter<"::mlir::ArrayAttr">:$strides);
  let assemblyFormat = [{
    `<` custom<Sizes>($sizes) `,` $elementType (`,` `strides` ` ` custom<Sizes>($strides)^)? `>`
  }];
  let genVerifyDecl = 1;
}

def Fuse_SizeType : Fuse_Type<"Size", "size"> {
  let summary = "integer whose value is a size expression";
  let parameters = (ins "::mlir::Attribute":$value);
  let assemblyFormat = "`<` custom<Size>($value) `>`";
  let genVerifyDecl = 1;
}

def Fuse_HandleType : Fuse_Type<"Handle", "handle"> {
  let summary = "value that only the host understands";
}

def Fuse_ScheduleAttr : AttrDef<Fuse_Dialect, "Schedule"> {
  let mnemonic = "schedule";
  let summary = "a strategy for a part of a kernel, and its knobs";
  let description = [{ `knobs` holds each name and then its value: an integer, a word or a list of integers. }];
  let parameters = (ins "::mlir::StringAttr":$strategy, "::mlir::ArrayAttr":$knobs);
  let assemblyFormat = "`<` custom<Schedule>($strategy, $knobs) `>`";
}

def Fuse_PackingAttr : AttrDef<Fuse_Dialect, "Packing"> {
  let mnemonic = "packing";
  let summary = "the panels that an operand of a contraction lies in";
  let parameters = (ins "int64_t":$nr);
  let assemblyFormat = "`<` struct(params) `>`";
}

/// Every op is verified in C.
class Fuse_Op<string mnemonic, list<Trait> traits = []> : Op<Fuse_Dialect, mnemonic, traits> {
  let hasVerifier = 1;
  let extraClassDefinition = "::llvm::LogicalResult $cppClass::verify() { return verifyInC(*this); }";
}

def Fuse_GraphOp : Fuse_Op<"graph", [FunctionOpInterface, IsolatedFromAbove, SingleBlock,
                                     RegionKindInterface, HasOnlyGraphRegion]> {
  let summary = "A function whose nodes may stand in any order";
  let arguments = (ins SymbolNameAttr:$sym_name, TypeAttrOf<FunctionType>:$function_type,
                       OptionalAttr<DictArrayAttr>:$arg_attrs, OptionalAttr<DictArrayAttr>:$res_attrs);
  let regions = (region SizedRegion<1>:$nodes);
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = [{
    ::llvm::ArrayRef<::mlir::Type> getArgumentTypes() { return getFunctionType().getInputs(); }
    ::llvm::ArrayRef<::mlir::Type> getResultTypes() { return getFunctionType().getResults(); }
    ::mlir::Region *getCallableRegion() { return &getNodes(); }
  }];
}

class Fuse_Terminator<string mnemonic, list<string> parents>
    : Fuse_Op<mnemonic, [Pure, Terminator, ParentOneOf<parents>]> {
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

def Fuse_ReturnOp : Fuse_Terminator<"return", ["GraphOp"]>;
def Fuse_YieldOp : Fuse_Terminator<"yield", ["KernelOp", "IfOp", "WhileOp", "StrictOp", "GroupOp"]>;

def Fuse_ConstantOp : Fuse_Op<"constant", [Pure, AllTypesMatch<["value", "result"]>]> {
  let summary = "A scalar, which promotes as a Python number does";
  let arguments = (ins TypedAttrInterface:$value);
  let results = (outs AnyTypeOf<[F64, I64, I1]>:$result);
  let assemblyFormat = "attr-dict $value";
}

def Fuse_LiteralOp : Fuse_Op<"literal", [Pure]> {
  let summary = "A tensor whose elements are written out";
  let arguments = (ins ElementsAttr:$value);
  let results = (outs Fuse_TensorType:$result);
  let assemblyFormat = "$value attr-dict `->` qualified(type($result))";
}

def Fuse_SizeOp : Fuse_Op<"size", [Pure]> {
  let summary = "The value of the size expression in its type";
  let results = (outs Fuse_SizeType:$result);
  let assemblyFormat = "attr-dict `:` qualified(type($result))";
}

def Fuse_CallOutOp : Fuse_Op<"call_out"> {
  let summary = "Hands work back to the host, which allocates the results";
  let description = [{
    `id` tells the host which call this is. Once operands and results are builtin tensors,
    `signature` keeps the layouts that the host expects and gives.
  }];
  let arguments = (ins StrAttr:$target, Variadic<AnyType>:$inputs, OptionalAttr<I64Attr>:$id,
                       OptionalAttr<TypeAttrOf<FunctionType>>:$signature);
  let results = (outs Variadic<AnyType>:$outputs);
  let assemblyFormat = "$target `(` $inputs `)` attr-dict `:` functional-type($inputs, $outputs)";
}

def Fuse_WriteOp : Fuse_Op<"write", [AllTypesMatch<["target", "result"]>]> {
  let summary = "Stores `value`, converted and broadcast, in the memory that `target` views; gives `target`";
  let arguments = (ins Fuse_TensorType:$target, AnyType:$value);
  let results = (outs Fuse_TensorType:$result);
  let assemblyFormat = "$target `,` $value attr-dict `:` qualified(type($target)) `,` type($value)";
}

class Fuse_ScalarOp<string mnemonic> : Fuse_Op<mnemonic, [Pure]> {
  let results = (outs AnyType:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
}

def Fuse_ItemOp : Fuse_ScalarOp<"item"> {
  let summary = "The one element of a tensor, as a scalar";
  let arguments = (ins Fuse_TensorType:$input);
}

def Fuse_DimOp : Fuse_ScalarOp<"dim"> {
  let summary = "The size of dimension `dim`";
  let arguments = (ins Fuse_TensorType:$input, I64Attr:$dim);
}

def Fuse_ArithOp : Fuse_ScalarOp<"arith"> {
  let summary = "Python's arithmetic on scalars and sizes";
  let arguments = (ins StrAttr:$kind, Variadic<AnyType>:$inputs);
  let assemblyFormat = "$kind $inputs attr-dict `:` functional-type(operands, results)";
}

def Fuse_AssertOp : Fuse_Op<"assert"> {
  let summary = "Makes the call fail unless `condition` holds";
  let arguments = (ins AnyType:$condition, StrAttr:$message);
  let assemblyFormat = "$condition `,` $message attr-dict `:` type($condition)";
}

def Fuse_ConstrainOp : Fuse_Op<"constrain"> {
  let summary = "Makes the call fail unless an integer is at least `min` and at most `max`";
  let arguments = (ins AnyType:$value, OptionalAttr<I64Attr>:$min, OptionalAttr<I64Attr>:$max);
  let assemblyFormat = "$value attr-dict `:` type($value)";
}

/// Its blocks hold nodes in any order, as a graph does.
class Fuse_RegionOp<string mnemonic, list<Trait> traits = []>
    : Fuse_Op<mnemonic, !listconcat([SingleBlock, RegionKindInterface, HasOnlyGraphRegion], traits)> {
  let results = (outs Variadic<AnyType>:$results);
  string head = "(`(` $inputs^ `:` type($inputs) `)`)? (`->` type($results)^)? attr-dict-with-keyword ";
}

def Fuse_IfOp : Fuse_RegionOp<"if"> {
  let summary = "Runs one of two blocks, and gives copies of what that yields";
  let arguments = (ins AnyType:$condition);
  let regions = (region SizedRegion<1>:$chosen, SizedRegion<1>:$otherwise);
  let assemblyFormat = [{
    $condition `:` type($condition) (`->` type($results)^)? attr-dict-with-keyword $chosen `else` $otherwise
  }];
}

def Fuse_WhileOp : Fuse_RegionOp<"while"> {
  let summary = "Runs `step` on copies of the inputs, then on what it yielded, for as long as `test` yields true";
  let arguments = (ins Variadic<AnyType>:$inputs);
  let regions = (region SizedRegion<1>:$test, SizedRegion<1>:$step);
  let assemblyFormat = head # "$test `do` $step";
}

def Fuse_StrictOp : Fuse_RegionOp<"strict"> {
  let summary = "Nodes that must compile to at most one kernel";
  let arguments = (ins UnitAttr:$unchecked);
  let regions = (region SizedRegion<1>:$nodes);
  let assemblyFormat = "(`unchecked` $unchecked^)? (`->` type($results)^)? attr-dict-with-keyword $nodes";
}

def Fuse_GroupOp : Fuse_RegionOp<"group", [IsolatedFromAbove]> {
  let summary = "Supported nodes that can be compiled together; the block's arguments are the inputs themselves";
  let arguments = (ins Variadic<AnyType>:$inputs);
  let regions = (region SizedRegion<1>:$nodes);
  let assemblyFormat = head # "$nodes";
}

def Fuse_InsertOp : Fuse_Op<"insert", [Pure, AllTypesMatch<["destination", "result"]>]> {
  let summary = "`destination`, with each of `values` put at its position, or combined with what is there";
  let description = [{
    `positions` has a tensor of indices for each dimension of `destination`, with the sizes of `values`.
    Positions can be equal only along the dimensions `ordered` of `values`, which are taken in turn.
    `combiner` names an op of the arith dialect.
  }];
  let arguments = (ins AnyRankedTensor:$destination, AnyRankedTensor:$values, Variadic<AnyRankedTensor>:$positions,
                       DenseI64ArrayAttr:$ordered, OptionalAttr<StrAttr>:$combiner);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = [{
    $values `into` $destination `[` $positions `]` attr-dict `:` type($values) `into` type($destination)
    `[` type($positions) `]`
  }];
}

def Fuse_ScanOp : Fuse_Op<"scan", [Pure]> {
  let summary = "The running totals of `values` along `dim`, rounded to the type of `destination`";
  let arguments = (ins AnyRankedTensor:$values, AnyRankedTensor:$destination, I64Attr:$dim, StrAttr:$combiner);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "operands attr-dict `:` functional-type(operands, results)";
}

def Fuse_OrderOp : Fuse_Op<"order", [Pure, AllTypesMatch<["destination", "result"]>]> {
  let summary = "The positions of the least `keys` along the last dimension, in order, as many as `destination` holds";
  let description = [{ Equal keys keep their order. Both tensors are of i64. }];
  let arguments = (ins AnyRankedTensor:$keys, AnyRankedTensor:$destination);
  let results = (outs AnyRankedTensor:$result);
  let assemblyFormat = "$keys `into` $destination attr-dict `:` type($keys) `into` type($destination)";
}

def Fuse_KernelOp : Fuse_Op<"kernel", [AttrSizedOperandSegments, IsolatedFromAbove, SingleBlock]> {
  let summary = "Ops on tensors that run as one loop nest";
  let description = [{
    The body has an argument for each input and yields a value for each output. Outputs are builtin
    tensors with a result each, or buffers with none.

    `loops` gives the extent of each parallel loop. `output_loops` lists, for each output, the loops
    whose digits make its row-major index. All outputs and row reductions share `shared_loops`.
    A kernel with `reference`, which says why, has no loops and goes through upstream's scalar lowering.
    `boundary` says why the kernel is not part of a later one. `schedules` has one for each of its parts.
  }];
  let arguments = (ins Variadic<AnyType>:$inputs, Variadic<AnyType>:$outputs,
                       OptionalAttr<ArrayAttr>:$loops, OptionalAttr<DenseI64ArrayAttr>:$shared_loops,
                       OptionalAttr<ArrayAttr>:$output_loops, OptionalAttr<StrAttr>:$reference,
                       OptionalAttr<StrAttr>:$boundary,
                       OptionalAttr<TypedArrayAttrBase<Fuse_ScheduleAttr, "a list of schedules">>:$schedules);
  let results = (outs Variadic<AnyRankedTensor>:$results);
  let regions = (region SizedRegion<1>:$ops);
  let assemblyFormat = [{
    (`ins` `(` $inputs^ `:` type($inputs) `)`)? (`outs` `(` $outputs^ `:` type($outputs) `)`)?
    attr-dict-with-keyword $ops (`->` type($results)^)?
  }];
}

def Fuse_AllocOp : Fuse_Op<"alloc"> {
  let summary = "A buffer for one call; `offset` is its place in the arena, in bytes";
  let arguments = (ins OptionalAttr<AnyAttr>:$offset);
  let results = (outs Res<Fuse_TensorType, "", [MemAlloc]>:$buffer);
  let assemblyFormat = "attr-dict `:` qualified(type($buffer))";
}

def Fuse_ReleaseOp : Fuse_Op<"release"> {
  let summary = "Gives the result of a call-out back to the host";
  let arguments = (ins AnyType:$buffer);
  let assemblyFormat = "$buffer attr-dict `:` type($buffer)";
}

def Fuse_LaunchOp : Fuse_Op<"launch"> {
  let summary = "Runs the functions of a kernel, one after another, on buffers";
  let description = [{
    Each of `phases` names a `function`, the number of `tasks` that threads share, the `work` in them
    all, and the bytes of `scratch` that a thread needs. Each run of `slices` tasks, if that is given,
    is quickest on one thread. `checks` describes what can fail. It only reads the first `inputs` of its buffers.

    `reaches` says which parts of some buffers each task touches, and `link` places it in a chain. Their words are
    the fields of `Reach` and `ChainLink` in `jit/runtime/abi.h`.
  }];
  let arguments = (ins Variadic<AnyType>:$buffers, ArrayAttr:$phases, OptionalAttr<ArrayAttr>:$checks,
                       OptionalAttr<StrAttr>:$reference, OptionalAttr<StrAttr>:$boundary);
  let assemblyFormat = "(`(` $buffers^ `:` type($buffers) `)`)? attr-dict";
}

include "Schema.td"
include "Ops.td"

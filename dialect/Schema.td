// The classes that the records of Ops.td are made of. docs/architecture.md explains how to add one.

/// A parameter of an op. Operands are SSA values; the other kinds are attributes.
class Param<string paramName, string paramKind, bit mayBeAbsent, Constraint storage> {
  string name = paramName;
  string kind = paramKind;
  bit optional = mayBeAbsent;
  Constraint constraint = storage;
  bit isOperand = !or(!eq(kind, "Value"), !eq(kind, "Tensor"), !eq(kind, "Generator"), !eq(kind, "Tensors"));
}

def Fuse_Value : AnyTypeOf<[Fuse_TensorType, Fuse_SizeType, F64, I64, I1], "tensor or scalar">;

class Value<string name> : Param<name, "Value", 0, Fuse_Value>;
class Tensor<string name> : Param<name, "Tensor", 0, Fuse_TensorType>;
class MaybeValue<string name> : Param<name, "Value", 1, Optional<Fuse_Value>>;
class MaybeTensor<string name> : Param<name, "Tensor", 1, Optional<Fuse_TensorType>>;
class Tensors<string name> : Param<name, "Tensors", 0, Variadic<Fuse_TensorType>>;
/// An i64 tensor of a seed and an offset. An op that has one is random, and is never merged with another.
class Generator<string name> : Param<name, "Generator", 0, Fuse_TensorType>;
class Int<string name> : Param<name, "Int", 0, I64Attr>;
class MaybeInt<string name> : Param<name, "Int", 1, OptionalAttr<I64Attr>>;
class Ints<string name> : Param<name, "Ints", 0, I64ArrayAttr>;
class MaybeInts<string name> : Param<name, "Ints", 1, OptionalAttr<I64ArrayAttr>>;
class Real<string name> : Param<name, "Real", 0, F64Attr>;
class MaybeReal<string name> : Param<name, "Real", 1, OptionalAttr<F64Attr>>;
class String<string name> : Param<name, "String", 0, StrAttr>;
class MaybeString<string name> : Param<name, "String", 1, OptionalAttr<StrAttr>>;
class Flag<string name> : Param<name, "Flag", 1, UnitAttr>;
class Size<string name> : Param<name, "Size", 0, AnyAttr>;
class MaybeSize<string name> : Param<name, "Size", 1, OptionalAttr<AnyAttr>>;
class Sizes<string name> : Param<name, "Sizes", 0, ArrayAttr>;
class DType<string name> : Param<name, "DType", 0, TypeAttr>;
class MaybeDType<string name> : Param<name, "DType", 1, OptionalAttr<TypeAttr>>;

/// Operands in order; one that may be absent follows its name.
class Format<list<Param> params> {
  list<Param> operands = !filter(p, params, p.isOperand);
  list<Param> required = !filter(p, operands, !not(p.optional));
  list<Param> optional = !filter(p, operands, p.optional);
  string text = !interleave(!foreach(p, required, "$" # p.name), " `,` ") #
                !interleave(!foreach(p, optional, " (`" # p.name # "` $" # p.name # "^)?"), "") #
                " attr-dict `:` functional-type(operands, results)";
  bit needsSegments = !gt(!size(!filter(p, operands, !or(p.optional, !eq(p.kind, "Tensors")))), 1);
}

/// A node of a graph.
///
/// `shape` names the C function `infer<shape>`, and `lowering` names `lower<lowering>`.
///
/// Each of `aten` is a pattern for one ATen overload, with an entry for each argument of its schema:
/// a parameter of ours, `_` to ignore it, or a literal that it must equal. Arguments past the last
/// entry must have their defaults, but for tensor options. A `dtype` or `sizes` that no entry names
/// is the result's. A keyword, as in `value=0`, gives a parameter of ours a constant.
class Node<string mnemonic, string purpose, list<Param> paramList, string rule, list<string> patterns>
    : Fuse_Op<mnemonic, !if(Format<paramList>.needsSegments, [Pure, AttrSizedOperandSegments], [Pure])> {
  let summary = purpose;
  let arguments = !dag(ins, !foreach(p, paramList, p.constraint), !foreach(p, paramList, p.name));
  let results = (outs Variadic<Fuse_TensorType>:$outputs);
  let assemblyFormat = Format<paramList>.text;

  list<Param> params = paramList;
  list<string> aten = patterns;
  string shape = rule;
  string lowering = rule;
  string group = "";
  /// How many results; 0 if that depends on the arguments.
  int resultCount = 1;
  /// The result shares memory with the first operand.
  bit isView = 0;
  /// Beside 16-bit floats, a second operand of rank 0 stays in f32. Eager rounds the scalars of all other ops.
  bit keepsScalar = 0;
  /// Common: the promoted dtype. Float: the same, but f32 for integers. Compare: computes in the
  /// promoted dtype and gives bool. Logical: all in bool. Select: a bool, then as Common.
  string promotion = "Common";
  /// The dtypes that it can compute in: Any, Numbers (no bool), Floats or Integers (bool too).
  string accepts = "Any";
  /// For pointwise ops, one element's value, in Python's notation. `math.f` is an op of the math
  /// dialect; any other `f` is the C function `scalarF`; `dtype` is the promoted one.
  string body = "";
}

class Pointwise<string mnemonic, list<string> operands, string rule, string formula, list<string> patterns>
    : Node<mnemonic, "`" # formula # "`", !foreach(name, operands, Value<name>), "Pointwise", patterns> {
  let promotion = rule;
  let body = formula;
  let group = "Pointwise";
}

class Unary<string mnemonic, string rule, string formula>
    : Pointwise<mnemonic, ["x"], rule, formula, [mnemonic # ".default(x)"]>;

class Math<string mnemonic> : Unary<mnemonic, "Float", "math." # mnemonic # "(x)">;

class Binary<string mnemonic, string rule, string formula, list<string> overloads = ["Tensor", "Scalar"]>
    : Pointwise<mnemonic, ["x", "y"], rule, formula, !foreach(o, overloads, mnemonic # "." # o # "(x, y)")>;

class View<string mnemonic, string purpose, list<Param> more, string rule, list<string> patterns>
    : Node<mnemonic, purpose, !listconcat([Tensor<"input">], more), rule, patterns> {
  let isView = 1;
  let group = "Views";
}

/// With no `dims`, all dimensions are reduced.
class Reduction<string mnemonic, string purpose, list<Param> more, string rule, list<string> patterns>
    : Node<mnemonic, purpose, !listconcat([Tensor<"input">, MaybeInts<"dims">, Flag<"keepdim">], more),
           rule, patterns> {
  let group = "Reductions";
}

/// An element's value is a function of the seed, of the offset plus `stream`, and of its row-major position.
class Random<string mnemonic, string purpose, list<Param> more, string rule, list<string> patterns>
    : Node<mnemonic, purpose, !listconcat(more, [Generator<"generator">, MaybeValue<"stream">]), rule, patterns> {
  let group = "Random numbers";
}

// The op table. The dialect's ops, the C builders, the PyTorch mapping and docs/ops.md come from here.

// Pointwise arithmetic.

def Fuse_AddOp : Pointwise<"add", ["x", "y"], "Common", "x + y", ["add.Tensor(x, y)", "add.Scalar(x, y)"]>;
def Fuse_AddScaledOp : Pointwise<"add_scaled", ["x", "y", "alpha"], "Common", "x + alpha * y",
                                 ["add.Tensor(x, y, alpha)", "add.Scalar(x, y, alpha)",
                                  "prims.fma.default(alpha, y, x)"]>;
let keepsScalar = 1 in {
def Fuse_MulOp : Binary<"mul", "Common", "x * y">;
def Fuse_DivOp : Pointwise<"div", ["x", "y"], "Float", "x / y",
    ["div.Tensor(x, y)", "div.Scalar(x, y)", "div.Tensor_mode(x, y, None)", "div.Scalar_mode(x, y, None)",
     "true_divide.Tensor(x, y)", "true_divide.Scalar(x, y)"]>;
}
def Fuse_MaximumOp : Pointwise<"maximum", ["x", "y"], "Common", "maximum(x, y)",
    ["maximum.default(x, y)", "clamp.default(x, y, None)", "clamp.Tensor(x, y, None)"]>;
def Fuse_MinimumOp : Pointwise<"minimum", ["x", "y"], "Common", "minimum(x, y)",
    ["minimum.default(x, y)", "clamp.default(x, None, y)", "clamp.Tensor(x, None, y)"]>;
def Fuse_FmaxOp : Binary<"fmax", "Common", "where((x < y) | (x != x), y, x)", ["default"]>;
def Fuse_FminOp : Binary<"fmin", "Common", "where((y < x) | (x != x), y, x)", ["default"]>;
def Fuse_ClampOp : Pointwise<"clamp", ["x", "low", "high"], "Common", "minimum(maximum(x, low), high)",
                             ["clamp.default(x, low, high)", "clamp.Tensor(x, low, high)"]>;
def Fuse_WhereOp : Pointwise<"where", ["condition", "x", "y"], "Select", "where(condition, x, y)",
                             ["where.self(condition, x, y)"]>;
def Fuse_SignOp : Unary<"sign", "Common", "where(x > 0, 1, where(x < 0, -1, 0))">;
def Fuse_CloneOp : Pointwise<"clone", ["x"], "Common", "x", ["clone.default(x)", "lift_fresh_copy.default(x)"]>;

let accepts = "Numbers" in {
def Fuse_SubOp : Pointwise<"sub", ["x", "y"], "Common", "x - y", ["sub.Tensor(x, y)", "sub.Scalar(x, y)"]>;
def Fuse_SubScaledOp : Pointwise<"sub_scaled", ["x", "y", "alpha"], "Common", "x - alpha * y",
                                 ["sub.Tensor(x, y, alpha)", "sub.Scalar(x, y, alpha)"]>;
let keepsScalar = 1 in {
def Fuse_FloorDivOp : Pointwise<"floor_div", ["x", "y"], "Common", "floor_divide(x, y)",
    ["div.Tensor_mode(x, y, 'floor')", "div.Scalar_mode(x, y, 'floor')", "floor_divide.default(x, y)"]>;
def Fuse_TruncDivOp : Pointwise<"trunc_div", ["x", "y"], "Common", "trunc_divide(x, y, dtype)",
                                ["div.Tensor_mode(x, y, 'trunc')", "div.Scalar_mode(x, y, 'trunc')"]>;
}
def Fuse_RemainderOp : Binary<"remainder", "Common", "remainder(x, y)", ["Tensor", "Scalar", "Scalar_Tensor"]>;
def Fuse_FmodOp : Binary<"fmod", "Common", "fmod(x, y)">;
def Fuse_PowOp : Binary<"pow", "Common", "power(x, y, dtype)", ["Tensor_Tensor", "Tensor_Scalar", "Scalar"]>;
def Fuse_NegOp : Unary<"neg", "Common", "-x">;
def Fuse_AbsOp : Unary<"abs", "Common", "absolute(x)">;
def Fuse_ReluOp : Unary<"relu", "Common", "where(x < 0, 0, x)">;
def Fuse_FloorOp : Unary<"floor", "Common", "math.floor(x)">;
def Fuse_CeilOp : Unary<"ceil", "Common", "math.ceil(x)">;
def Fuse_TruncOp : Unary<"trunc", "Common", "math.trunc(x)">;
def Fuse_RoundOp : Unary<"round", "Common", "math.roundeven(x)">;
}

// Pointwise functions of real numbers.

def Fuse_SqrtOp : Math<"sqrt">;
def Fuse_ExpOp : Math<"exp">;
def Fuse_Exp2Op : Math<"exp2">;
def Fuse_Expm1Op : Math<"expm1">;
def Fuse_LogOp : Math<"log">;
def Fuse_Log2Op : Math<"log2">;
def Fuse_Log10Op : Math<"log10">;
def Fuse_Log1pOp : Math<"log1p">;
def Fuse_SinOp : Math<"sin">;
def Fuse_CosOp : Math<"cos">;
def Fuse_TanOp : Math<"tan">;
def Fuse_AsinOp : Math<"asin">;
def Fuse_AcosOp : Math<"acos">;
def Fuse_AtanOp : Math<"atan">;
def Fuse_SinhOp : Math<"sinh">;
def Fuse_CoshOp : Math<"cosh">;
def Fuse_TanhOp : Math<"tanh">;
def Fuse_AsinhOp : Math<"asinh">;
def Fuse_AcoshOp : Math<"acosh">;
def Fuse_AtanhOp : Math<"atanh">;
def Fuse_ErfOp : Math<"erf">;
def Fuse_ErfcOp : Math<"erfc">;
def Fuse_Atan2Op : Binary<"atan2", "Float", "math.atan2(x, y)", ["default"]>;
def Fuse_CopysignOp : Binary<"copysign", "Float", "math.copysign(x, y)">;
def Fuse_ReciprocalOp : Unary<"reciprocal", "Float", "1 / x">;
def Fuse_RsqrtOp : Unary<"rsqrt", "Float", "1 / math.sqrt(x)">;
def Fuse_SigmoidOp : Unary<"sigmoid", "Float", "1 / (1 + math.exp(-x))">;

let accepts = "Floats" in {
def Fuse_SiluOp : Unary<"silu", "Common", "x / (1 + math.exp(-x))">;
def Fuse_GeluOp : Unary<"gelu", "Common", "x * 0.5 * (1 + math.erf(x * 0.7071067811865476))">;
def Fuse_GeluTanhOp : Pointwise<"gelu_tanh", ["x"], "Common",
    "x * 0.5 * (1 + math.tanh(0.7978845608028654 * (x + 0.044715 * (x * x * x))))", ["gelu.default(x, 'tanh')"]>;
}

// Comparisons, logic and bits.

def Fuse_EqOp : Binary<"eq", "Compare", "x == y">;
def Fuse_NeOp : Binary<"ne", "Compare", "x != y">;
def Fuse_LtOp : Binary<"lt", "Compare", "x < y">;
def Fuse_LeOp : Binary<"le", "Compare", "x <= y">;
def Fuse_GtOp : Binary<"gt", "Compare", "x > y">;
def Fuse_GeOp : Binary<"ge", "Compare", "x >= y">;
def Fuse_IsnanOp : Unary<"isnan", "Compare", "x != x">;
def Fuse_IsinfOp : Unary<"isinf", "Compare", "is_infinite(x)">;
def Fuse_LogicalAndOp : Binary<"logical_and", "Logical", "x & y", ["default"]>;
def Fuse_LogicalOrOp : Binary<"logical_or", "Logical", "x | y", ["default"]>;
def Fuse_LogicalXorOp : Binary<"logical_xor", "Logical", "x ^ y", ["default"]>;
def Fuse_LogicalNotOp : Unary<"logical_not", "Logical", "~x">;

let accepts = "Integers" in {
def Fuse_BitwiseAndOp : Binary<"bitwise_and", "Common", "x & y", ["Tensor", "Scalar", "Scalar_Tensor"]>;
def Fuse_BitwiseOrOp : Binary<"bitwise_or", "Common", "x | y", ["Tensor", "Scalar", "Scalar_Tensor"]>;
def Fuse_BitwiseXorOp : Binary<"bitwise_xor", "Common", "x ^ y", ["Tensor", "Scalar", "Scalar_Tensor"]>;
def Fuse_BitwiseNotOp : Unary<"bitwise_not", "Common", "~x">;
def Fuse_ShiftLeftOp : Pointwise<"shift_left", ["x", "y"], "Common", "x << y",
    ["bitwise_left_shift.Tensor(x, y)", "bitwise_left_shift.Tensor_Scalar(x, y)",
     "bitwise_left_shift.Scalar_Tensor(x, y)", "__lshift__.Tensor(x, y)", "__lshift__.Scalar(x, y)"]>;
def Fuse_ShiftRightOp : Pointwise<"shift_right", ["x", "y"], "Common", "x >> y",
    ["bitwise_right_shift.Tensor(x, y)", "bitwise_right_shift.Tensor_Scalar(x, y)",
     "bitwise_right_shift.Scalar_Tensor(x, y)", "__rshift__.Tensor(x, y)", "__rshift__.Scalar(x, y)"]>;
}

// Views.

def Fuse_AliasOp : View<"alias", "The same elements", [], "Alias", ["alias.default(input)", "detach.default(input)"]>;
def Fuse_ReshapeOp : View<"reshape", "The elements in row-major order with other sizes, of which one may be -1",
    [Sizes<"sizes">], "Reshape", ["view.default(input, _)", "_unsafe_view.default(input, _)"]>;
def Fuse_PermuteOp : View<"permute", "Dimension `i` is the input's `dims[i]`", [Ints<"dims">], "Permute",
    ["permute.default(input, dims)"]>;
def Fuse_ExpandOp : View<"expand", "Broadcasts to `sizes`, where -1 keeps a size", [Sizes<"sizes">], "Expand",
    ["expand.default(input, _, _)"]>;
let lowering = "Reshape" in {
def Fuse_UnsqueezeOp : View<"unsqueeze", "Inserts a dimension of size 1", [Int<"dim">], "Unsqueeze",
    ["unsqueeze.default(input, dim)"]>;
def Fuse_SqueezeOp : View<"squeeze", "Removes those of `dims` that have size 1", [Ints<"dims">], "Squeeze",
    ["squeeze.dims(input, dims)", "squeeze.dim(input, dims)"]>;
}
def Fuse_SliceOp : View<"slice", "`start:end:step` along `dim`, as in Python",
    [Int<"dim">, MaybeSize<"start">, MaybeSize<"end">, MaybeSize<"step">], "Slice",
    ["slice.Tensor(input, dim, start, end, step)"]>;
def Fuse_SelectOp : View<"select", "One position along `dim`", [Int<"dim">, Size<"index">], "Select",
    ["select.int(input, dim, index)"]>;
let resultCount = 0 in
def Fuse_SplitOp : View<"split", "Consecutive pieces along `dim`", [Sizes<"lengths">, Int<"dim">], "Split",
    ["split_with_sizes.default(input, lengths, dim)"]>;
def Fuse_DiagonalOp : View<"diagonal",
    "Replaces two dimensions by a last one, along which the position in `second` is that in `first` plus `offset`",
    [Size<"offset">, Int<"first">, Int<"second">], "Diagonal",
    ["diagonal.default(input, offset, first, second)"]>;
def Fuse_UnfoldOp : View<"unfold", "Windows of `length` along `dim`, `step` apart, each along a new last dimension",
    [Int<"dim">, Size<"length">, Size<"step">], "Unfold", ["unfold.default(input, dim, length, step)"]>;
def Fuse_AsStridedOp : View<"as_strided", "Reads the memory of a dense tensor with other sizes and strides",
    [Sizes<"sizes">, Sizes<"strides">, MaybeSize<"offset">], "AsStrided",
    ["as_strided.default(input, sizes, strides, offset)"]>;
def Fuse_BitcastOp : View<"bitcast", "The same bits as another dtype of the same width", [DType<"dtype">],
    "Bitcast", ["view.dtype(input, dtype)"]>;

let group = "Creation and copying" in {
def Fuse_FullOp : Node<"full", "`value`, converted to `dtype` and broadcast to `sizes`",
    [Value<"value">, Sizes<"sizes">, DType<"dtype">], "Full",
    ["full.default(_, value)", "full_like.default(_, value)", "scalar_tensor.default(value)",
     "fill.Scalar(_, value)", "fill.Tensor(_, value)", "copy.default(_, value, _)",
     "empty.memory_format(_, value=0)", "empty_strided.default(_, _, value=0)",
     "empty_permuted.default(_, _, value=0)"]>;
def Fuse_ArangeOp : Node<"arange", "`start + i * step` for each `i` below the one of `sizes`",
    [Value<"start">, Value<"step">, Sizes<"sizes">, DType<"dtype">], "Arange",
    ["arange.start_step(start, _, step)"]>;
def Fuse_CastOp : Node<"cast", "Converts to `dtype`", [Tensor<"input">, DType<"dtype">], "Cast",
    ["_to_copy.default(input, _, _, _, _, _)", "prims.convert_element_type.default(input, _)"]>;
def Fuse_FlipOp : Node<"flip", "Reverses `dims`", [Tensor<"input">, Ints<"dims">], "Flip",
    ["flip.default(input, dims)"]>;
def Fuse_CatOp : Node<"cat", "Joins along `dim`", [Tensors<"inputs">, Int<"dim">], "Cat",
    ["cat.default(inputs, dim)"]>;
def Fuse_PadOp : Node<"pad", "Adds (or, if negative, removes) a margin before and after each dimension, last first",
    [Tensor<"input">, Value<"value">, Sizes<"margins">], "Pad", ["constant_pad_nd.default(input, margins, value)"]>;
let accepts = "Numbers" in
def Fuse_FoldOp : Node<"fold", "Puts the windows of `unfold` back into `sizes`, and adds where they overlap",
    [Tensor<"input">, Sizes<"sizes">, Int<"dim">, Size<"step">], "Fold",
    ["unfold_backward.default(input, _, dim, _, step)"]>;
}

let group = "Gathers" in {
def Fuse_GatherOp : Node<"gather", "Reads position `index` along `dim`, element by element",
    [Tensor<"input">, Tensor<"index">, Int<"dim">], "Gather", ["gather.default(input, dim, index, _)"]>;
def Fuse_IndexSelectOp : Node<"index_select", "The positions `index` along `dim`",
    [Tensor<"input">, Tensor<"index">, Int<"dim">], "IndexSelect", ["index_select.default(input, dim, index)"]>;
def Fuse_EmbeddingOp : Node<"embedding", "The rows `index` of a matrix", [Tensor<"input">, Tensor<"index">],
    "Embedding", ["embedding.default(input, index, _, _, _)"]>;
def Fuse_IndexOp : Node<"index", "NumPy's integer indexing of `dims`; a negative index counts from the end",
    [Tensor<"input">, Tensors<"indices">, Ints<"dims">], "Index", ["index.Tensor(input, indices)"]>;
}

let group = "Bags of rows", accepts = "Floats" in {
def Fuse_BagSumOp : Node<"bag_sum", "The sum of the rows `index[bounds[i] : bounds[i + 1]]` for each `i`, but for the row `padding`",
    [Tensor<"input">, Tensor<"index">, Tensor<"bounds">, MaybeTensor<"weights">, MaybeInt<"padding">], "BagSum",
    ["fuse_mlir.bag_sum.default(input, index, bounds, weights, padding)"]>;
let resultCount = 2 in
def Fuse_BagMaxOp : Node<"bag_max",
    "The maxima of the same rows, where NaN counts only in the first, and the rows that first have them; an empty bag gives zeros",
    [Tensor<"input">, Tensor<"index">, Tensor<"bounds">, MaybeInt<"padding">], "BagMax",
    ["fuse_mlir.bag_max.default(input, index, bounds, padding)"]>;
}

// A scatter gives its `input` with some elements replaced by those of its `source`.
let group = "Scatters" in {
def Fuse_SliceScatterOp : Node<"slice_scatter", "Replaces what `slice` shows",
    [Tensor<"input">, Tensor<"source">, Int<"dim">, MaybeSize<"start">, MaybeSize<"end">, MaybeSize<"step">],
    "SliceScatter", ["slice_scatter.default(input, source, dim, start, end, step)"]>;
def Fuse_SelectScatterOp : Node<"select_scatter", "Replaces what `select` shows",
    [Tensor<"input">, Tensor<"source">, Int<"dim">, Size<"index">], "SelectScatter",
    ["select_scatter.default(input, source, dim, index)"]>;
def Fuse_DiagonalScatterOp : Node<"diagonal_scatter", "Replaces what `diagonal` shows",
    [Tensor<"input">, Tensor<"source">, Size<"offset">, Int<"first">, Int<"second">], "DiagonalScatter",
    ["diagonal_scatter.default(input, source, offset, first, second)"]>;
def Fuse_AsStridedScatterOp : Node<"as_strided_scatter", "Replaces what `as_strided` shows",
    [Tensor<"input">, Tensor<"source">, Sizes<"sizes">, Sizes<"strides">, MaybeSize<"offset">], "AsStridedScatter",
    ["as_strided_scatter.default(input, source, sizes, strides, offset)"]>;
def Fuse_IndexPutOp : Node<"index_put", "Replaces what `index` reads, or with `accumulate` adds to it",
    [Tensor<"input">, Value<"source">, Tensors<"indices">, Ints<"dims">, Flag<"accumulate">], "IndexPut",
    ["index_put.default(input, indices, source, accumulate)", "_unsafe_index_put.default(input, indices, source, accumulate)"]>;
def Fuse_IndexCopyOp : Node<"index_copy", "Replaces what `index_select` reads",
    [Tensor<"input">, Tensor<"index">, Tensor<"source">, Int<"dim">], "IndexCopy",
    ["index_copy.default(input, dim, index, source)"]>;
let shape = "IndexCopy" in
def Fuse_IndexAddOp : Node<"index_add", "Adds `alpha` times `source` to what `index_select` reads",
    [Tensor<"input">, Tensor<"index">, Tensor<"source">, MaybeValue<"alpha">, Int<"dim">], "IndexAdd",
    ["index_add.default(input, dim, index, source, alpha)"]>;
def Fuse_ScatterOp : Node<"scatter", "Replaces what `gather` reads; of equal positions, the last wins",
    [Tensor<"input">, Tensor<"index">, Value<"source">, Int<"dim">], "Scatter",
    ["scatter.src(input, dim, index, source)", "scatter.value(input, dim, index, source)"]>;
let shape = "Scatter" in
def Fuse_ScatterAddOp : Node<"scatter_add", "Adds to what `gather` reads",
    [Tensor<"input">, Tensor<"index">, Value<"source">, Int<"dim">], "ScatterAdd",
    ["scatter_add.default(input, dim, index, source)"]>;
def Fuse_ScatterReduceOp : Node<"scatter_reduce", "Combines with what `gather` reads, by `sum`, `prod`, `amax` or `amin`",
    [Tensor<"input">, Tensor<"index">, Value<"source">, Int<"dim">, String<"reduce">], "ScatterReduce",
    ["scatter_reduce.two(input, dim, index, source, reduce, True)"]>;
}

let group = "Running totals", shape = "Cumsum" in {
def Fuse_CumsumOp : Node<"cumsum", "Running sum along `dim`; i64 for integers",
    [Tensor<"input">, Int<"dim">, MaybeDType<"dtype">], "Cumsum", ["cumsum.default(input, dim)"]>;
def Fuse_CumprodOp : Node<"cumprod", "Running product along `dim`; i64 for integers",
    [Tensor<"input">, Int<"dim">, MaybeDType<"dtype">], "Cumprod", ["cumprod.default(input, dim)"]>;
let shape = "Cummax", resultCount = 2 in {
def Fuse_CummaxOp : Node<"cummax", "Running maximum along `dim`, or NaN; also gives the last position that holds it",
    [Tensor<"input">, Int<"dim">], "Cummax", ["cummax.default(input, dim)"]>;
def Fuse_CumminOp : Node<"cummin", "Running minimum along `dim`, or NaN; also gives the last position that holds it",
    [Tensor<"input">, Int<"dim">], "Cummin", ["cummin.default(input, dim)"]>;
}
}

let group = "Sorting", resultCount = 2 in
def Fuse_SortOp : Node<"sort",
    "Sorts along `dim`, stably and with NaN as the greatest, and keeps the first `count`; also gives their positions",
    [Tensor<"input">, Int<"dim">, Flag<"descending">, MaybeSize<"count">], "Sort",
    ["sort.default(input, dim, descending)", "sort.stable(input, _, dim, descending)",
     "topk.default(input, count, dim, descending, _)"]>;

// Reductions.

def Fuse_SumOp : Reduction<"sum", "Sum; i64 for integers", [MaybeDType<"dtype">], "Sum",
    ["sum.dim_IntList(input, dims, keepdim)", "sum.default(input)"]>;
let shape = "Sum" in
def Fuse_ProdOp : Reduction<"prod", "Product; i64 for integers", [MaybeDType<"dtype">], "Prod",
    ["prod.dim_int(input, dims, keepdim)", "prod.default(input)"]>;
def Fuse_MeanOp : Reduction<"mean", "Mean", [MaybeDType<"dtype">], "Mean",
    ["mean.dim(input, dims, keepdim)", "mean.default(input)"]>;
let shape = "Mean" in
def Fuse_VarOp : Reduction<"var", "Variance, divided by the count less `correction`, which is 1 if absent",
    [MaybeValue<"correction">], "Var", ["var.correction(input, dims, correction, keepdim)"]>;
let shape = "Extreme" in {
def Fuse_AmaxOp : Reduction<"amax", "Greatest element, or NaN", [], "Amax",
    ["amax.default(input, dims, keepdim)", "max.default(input)"]>;
def Fuse_AminOp : Reduction<"amin", "Least element, or NaN", [], "Amin",
    ["amin.default(input, dims, keepdim)", "min.default(input)"]>;
}
let shape = "Position" in {
def Fuse_ArgmaxOp : Reduction<"argmax", "Position of the first NaN, or else of the first maximum", [], "Argmax",
    ["argmax.default(input, dims, keepdim)"]>;
def Fuse_ArgminOp : Reduction<"argmin", "Position of the first NaN, or else of the first minimum", [], "Argmin",
    ["argmin.default(input, dims, keepdim)"]>;
}
let shape = "Truth" in {
def Fuse_AnyOp : Reduction<"any", "Whether any element is nonzero", [], "Any",
    ["any.dim(input, dims, keepdim)", "any.dims(input, dims, keepdim)", "any.default(input)"]>;
def Fuse_AllOp : Reduction<"all", "Whether all elements are nonzero", [], "All",
    ["all.dim(input, dims, keepdim)", "all.dims(input, dims, keepdim)", "all.default(input)"]>;
}

let group = "Normalization", accepts = "Floats" in {
def Fuse_SoftmaxOp : Node<"softmax", "Softmax along `dim`", [Tensor<"input">, Int<"dim">], "Softmax",
    ["_softmax.default(input, dim, False)"]>;
let shape = "Softmax" in
def Fuse_LogSoftmaxOp : Node<"log_softmax", "Logarithm of the softmax along `dim`", [Tensor<"input">, Int<"dim">],
    "LogSoftmax", ["_log_softmax.default(input, dim, False)"]>;
let resultCount = 3 in
def Fuse_LayerNormOp : Node<"layer_norm",
    "Normalizes the trailing dimensions `shape`; also gives their mean and reciprocal deviation",
    [Tensor<"input">, MaybeTensor<"weight">, MaybeTensor<"bias">, Sizes<"shape">, Real<"eps">], "LayerNorm",
    ["native_layer_norm.default(input, shape, weight, bias, eps)"]>;
def Fuse_BatchNormOp : Node<"batch_norm", "Normalizes dimension 1 by given statistics",
    [Tensor<"input">, Tensor<"mean">, Tensor<"variance">, MaybeTensor<"weight">, MaybeTensor<"bias">, Real<"eps">],
    "BatchNorm", ["_native_batch_norm_legit_no_training.default(input, weight, bias, mean, variance, _, eps)"]>;
}

let group = "Contractions", accepts = "Numbers" in {
def Fuse_MatmulOp : Node<"matmul", "Product of matrices, whose leading dimensions broadcast, plus `bias`",
    [Tensor<"left">, Tensor<"right">, MaybeTensor<"bias">], "Matmul",
    ["mm.default(left, right)", "bmm.default(left, right)", "addmm.default(bias, left, right)"]>;
def Fuse_ConvolutionOp : Node<"convolution", "Convolution in 1 to 3 dimensions, channels before positions",
    [Tensor<"input">, Tensor<"weight">, MaybeTensor<"bias">, MaybeInts<"stride">, MaybeInts<"padding">,
     MaybeInts<"dilation">, MaybeInt<"groups">], "Convolution",
    ["convolution.default(input, weight, bias, stride, padding, dilation, False, _, groups)"]>;
def Fuse_TransposedConvolutionOp : Node<"transposed_convolution",
    "The adjoint of `convolution`; `weight` has the input's channels first",
    [Tensor<"input">, Tensor<"weight">, MaybeTensor<"bias">, MaybeInts<"stride">, MaybeInts<"padding">,
     MaybeInts<"output_padding">, MaybeInts<"dilation">, MaybeInt<"groups">], "TransposedConvolution",
    ["convolution.default(input, weight, bias, stride, padding, dilation, True, output_padding, groups)"]>;
let resultCount = 2, accepts = "Floats" in
def Fuse_AttentionOp : Node<"attention",
    "Scaled dot-product attention over `[batch, heads, tokens, features]`; also gives each row's log-sum-exp",
    [Tensor<"query">, Tensor<"key">, Tensor<"value">, MaybeTensor<"mask">, MaybeValue<"scale">, Flag<"causal">],
    "Attention", ["_scaled_dot_product_flash_attention_for_cpu.default(query, key, value, 0.0, causal, mask, scale)"]>;
}

let group = "Pooling", accepts = "Numbers" in {
let resultCount = 2 in
def Fuse_MaxPool2dOp : Node<"max_pool2d", "Maximum of each window; also gives its position in the plane",
    [Tensor<"input">, Ints<"window">, MaybeInts<"stride">, MaybeInts<"padding">, MaybeInts<"dilation">,
     Flag<"ceil_mode">], "MaxPool",
    ["max_pool2d_with_indices.default(input, window, stride, padding, dilation, ceil_mode)"]>;
let accepts = "Floats" in {
def Fuse_AvgPool2dOp : Node<"avg_pool2d", "Mean of each window",
    [Tensor<"input">, Ints<"window">, MaybeInts<"stride">, MaybeInts<"padding">, Flag<"ceil_mode">,
     Flag<"count_padding">, MaybeInt<"divisor">], "AvgPool",
    ["avg_pool2d.default(input, window, stride, padding, ceil_mode, count_padding, divisor)"]>;
def Fuse_AdaptiveAvgPool2dOp : Node<"adaptive_avg_pool2d", "Means of windows that make the last two sizes `shape`",
    [Tensor<"input">, Sizes<"shape">], "AdaptiveAvgPool", ["_adaptive_avg_pool2d.default(input, shape)"]>;
}
}

let group = "Losses", accepts = "Floats", shape = "Loss" in {
def Fuse_MseLossOp : Node<"mse_loss", "Squared differences; `reduction` is `mean` (the default), `sum` or `none`",
    [Tensor<"input">, Tensor<"target">, MaybeString<"reduction">], "MseLoss", []>;
def Fuse_HuberLossOp : Node<"huber_loss",
    "Half the squared difference up to `delta`, which is 1 if absent, and linear beyond; reduced as in `mse_loss`",
    [Tensor<"input">, Tensor<"target">, MaybeString<"reduction">, MaybeReal<"delta">], "HuberLoss", []>;
}

// Random numbers.

let shape = "Draw" in {
let accepts = "Floats" in {
def Fuse_UniformOp : Random<"uniform", "Uniform from `low` up to, and not including, `high`",
    [Value<"low">, Value<"high">, Sizes<"sizes">, DType<"dtype">], "Uniform",
    ["rand.default(_, low=0, high=1)", "rand_like.default(_, low=0, high=1)", "uniform.default(_, low, high)"]>;
def Fuse_NormalOp : Random<"normal", "Normal with `mean` and standard `deviation`",
    [Value<"mean">, Value<"deviation">, Sizes<"sizes">, DType<"dtype">], "Normal",
    ["randn.default(_, mean=0, deviation=1)", "randn_like.default(_, mean=0, deviation=1)",
     "normal_functional.default(_, mean, deviation)", "normal.float_float(mean, deviation, _)",
     "normal.Tensor_float(mean, deviation)"]>;
}
def Fuse_RandintOp : Random<"randint", "Uniform integers from `low` up to, and not including, `high`",
    [Value<"low">, Value<"high">, Sizes<"sizes">, DType<"dtype">], "Randint",
    ["randint.default(high, _, low=0)", "randint.low(low, high, _)", "randint_like.default(_, high, low=0)",
     "randint_like.low_dtype(_, low, high)"]>;
def Fuse_BernoulliOp : Random<"bernoulli", "1 with probability `p`, and otherwise 0",
    [Value<"p">, Sizes<"sizes">, DType<"dtype">], "Bernoulli",
    ["bernoulli.default(p)", "bernoulli.p(_, p)", "bernoulli.Tensor(_, p)"]>;
}
let resultCount = 2, accepts = "Floats" in
def Fuse_DropoutOp : Random<"dropout",
    "Zeroes elements with probability `p` and divides the others by `1 - p`; also gives the mask of those kept",
    [Tensor<"input">, Value<"p">], "Dropout", ["native_dropout.default(input, p, True)"]>;

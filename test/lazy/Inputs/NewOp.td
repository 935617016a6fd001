include "Dialect.td"

def Fuse_BlendOp : Node<"blend", "An op that is only a record",
    [Tensor<"input">, MaybeTensor<"other">, String<"mode">, MaybeReal<"weight">], "Blend", []>;

// A dense layer and a softmax, for any number of rows.
func.func @classify(%x: tensor<1x?x4xf32>) -> tensor<1x?x3xf32> attributes {llvm.emit_c_interface} {
  %zero = "tosa.const"() {values = dense<0.0> : tensor<1xf32>} : () -> tensor<1xf32>
  %shift = "tosa.const"() {values = dense<0> : tensor<1xi8>} : () -> tensor<1xi8>
  %weights = "tosa.const"() {values = dense<[[[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0], [1.0, 1.0, 1.0]]]>
      : tensor<1x4x3xf32>} : () -> tensor<1x4x3xf32>
  %scores = tosa.matmul %x, %weights, %zero, %zero
      : (tensor<1x?x4xf32>, tensor<1x4x3xf32>, tensor<1xf32>, tensor<1xf32>) -> tensor<1x?x3xf32>
  %greatest = tosa.reduce_max %scores {axis = 2 : i32} : (tensor<1x?x3xf32>) -> tensor<1x?x1xf32>
  %centred = tosa.sub %scores, %greatest : (tensor<1x?x3xf32>, tensor<1x?x1xf32>) -> tensor<1x?x3xf32>
  %raised = tosa.exp %centred : (tensor<1x?x3xf32>) -> tensor<1x?x3xf32>
  %total = tosa.reduce_sum %raised {axis = 2 : i32} : (tensor<1x?x3xf32>) -> tensor<1x?x1xf32>
  %scale = tosa.reciprocal %total : (tensor<1x?x1xf32>) -> tensor<1x?x1xf32>
  %shares = tosa.mul %raised, %scale, %shift : (tensor<1x?x3xf32>, tensor<1x?x1xf32>, tensor<1xi8>) -> tensor<1x?x3xf32>
  return %shares : tensor<1x?x3xf32>
}

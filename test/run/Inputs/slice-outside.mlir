func.func @main(%x: tensor<8xf32>) -> tensor<4xf32> {
  %zeros = arith.constant dense<0.0> : tensor<4xf32>
  %zero = arith.constant 0 : index
  %three = arith.constant 3 : index
  %eight = arith.constant 8 : index
  %y = scf.for %i = %zero to %eight step %three iter_args(%sum = %zeros) -> tensor<4xf32> {
    %part = tensor.extract_slice %x[%i] [4] [1] : tensor<8xf32> to tensor<4xf32>
    %next = linalg.add ins(%sum, %part : tensor<4xf32>, tensor<4xf32>) outs(%sum : tensor<4xf32>) -> tensor<4xf32>
    scf.yield %next : tensor<4xf32>
  }
  return %y : tensor<4xf32>
}

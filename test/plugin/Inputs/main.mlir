func.func private @printMemrefF32(tensor<*xf32>)

func.func @main() {
  %x = arith.constant dense<[[3.0, 1.0], [5.0, 5.0]]> : tensor<2x2xf32>
  %input = tensor.cast %x : tensor<2x2xf32> to tensor<?x2xf32>
  %y:2 = call @model(%input) : (tensor<?x2xf32>) -> (tensor<?x2xf32>, tensor<?x2xf32>)
  %first = tensor.cast %y#0 : tensor<?x2xf32> to tensor<*xf32>
  %second = tensor.cast %y#1 : tensor<?x2xf32> to tensor<*xf32>
  call @printMemrefF32(%first) : (tensor<*xf32>) -> ()
  call @printMemrefF32(%second) : (tensor<*xf32>) -> ()
  return
}

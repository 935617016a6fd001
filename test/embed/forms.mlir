// Forms that other compilers write. All become vector kernels, and print what upstream's loops print.
// UNSUPPORTED: sanitized
// RUN: %python %S/Inputs/finish.py %plugin %s strict=true | FileCheck %s
// RUN: fuse-opt %s --fuse-codegen-pipeline | FileCheck %s --check-prefix=CODE --implicit-check-not='linalg.' --implicit-check-not=scf.forall

!matrix = tensor<10x6xf32>
!open = tensor<?x6xf32>
!strided = memref<?x?xf32, strided<[?, ?], offset: ?>>
#both = affine_map<(i, j) -> (i, j)>

func.func private @printMemrefF32(tensor<*xf32> {bufferization.access = "read"})
memref.global "private" constant @weights : memref<6x6xf32> = dense<0.5>

func.func @show(%x: !matrix) {
  %any = tensor.cast %x : !matrix to tensor<*xf32>
  call @printMemrefF32(%any) : (tensor<*xf32>) -> ()
  return
}

// The loop is gone, and its tiles are one product.
// CODE-LABEL: func.func @uneven_tiles
// CODE-NOT: scf.for
// CODE: return
func.func @uneven_tiles(%x: !matrix, %w: tensor<6x6xf32>) -> !matrix {
  %zero = arith.constant 0 : index
  %four = arith.constant 4 : index
  %ten = arith.constant 10 : index
  %y = scf.for %row = %zero to %ten step %four iter_args(%sums = %x) -> !matrix {
    %height = affine.min affine_map<(i) -> (4, 10 - i)>(%row)
    %left = tensor.extract_slice %x[%row, 0] [%height, 6] [1, 1] : !matrix to !open
    %old = tensor.extract_slice %sums[%row, 0] [%height, 6] [1, 1] : !matrix to !open
    %new = linalg.matmul ins(%left, %w : !open, tensor<6x6xf32>) outs(%old : !open) -> !open
    %next = tensor.insert_slice %new into %sums[%row, 0] [%height, 6] [1, 1] : !open into !matrix
    scf.yield %next : !matrix
  }
  return %y : !matrix
}

// Each tile reads the one before it, so this is no tiling.
func.func @recurrence(%x: !matrix) -> !matrix {
  %one = arith.constant 1 : index
  %ten = arith.constant 10 : index
  %y = scf.for %row = %one to %ten step %one iter_args(%sums = %x) -> !matrix {
    %above = arith.subi %row, %one : index
    %earlier = tensor.extract_slice %sums[%above, 0] [1, 6] [1, 1] : !matrix to tensor<6xf32>
    %own = tensor.extract_slice %sums[%row, 0] [1, 6] [1, 1] : !matrix to tensor<6xf32>
    %new = linalg.add ins(%earlier, %own : tensor<6xf32>, tensor<6xf32>) outs(%own : tensor<6xf32>) -> tensor<6xf32>
    %next = tensor.insert_slice %new into %sums[%row, 0] [1, 6] [1, 1] : tensor<6xf32> into !matrix
    scf.yield %next : !matrix
  }
  return %y : !matrix
}

// Tiles that leave gaps, and that count their own rows.
func.func @gaps(%x: !matrix) -> !matrix {
  %zero = arith.constant 0 : index
  %five = arith.constant 5 : index
  %ten = arith.constant 10 : index
  %y = scf.for %row = %zero to %ten step %five iter_args(%all = %x) -> !matrix {
    %old = tensor.extract_slice %all[%row, 0] [3, 6] [1, 1] : !matrix to tensor<3x6xf32>
    %new = linalg.generic {indexing_maps = [#both], iterator_types = ["parallel", "parallel"]} outs(%old : tensor<3x6xf32>) {
    ^bb0(%value: f32):
      %i = linalg.index 0 : index
      %whole = arith.index_cast %i : index to i32
      %real = arith.sitofp %whole : i32 to f32
      %product = arith.mulf %real, %value : f32
      linalg.yield %product : f32
    } -> tensor<3x6xf32>
    %next = tensor.insert_slice %new into %all[%row, 0] [3, 6] [1, 1] : tensor<3x6xf32> into !matrix
    scf.yield %next : !matrix
  }
  return %y : !matrix
}

// A size that comes from data divides the group.
func.func @sized_by_data(%x: !matrix) -> !matrix {
  %squares = arith.mulf %x, %x : !matrix
  %zero = arith.constant 0 : index
  %two = arith.constant 2 : index
  %four = tensor.extract %squares[%zero, %two] : !matrix
  %whole = arith.fptosi %four : f32 to i32
  %rows = arith.index_cast %whole : i32 to index
  %top = tensor.extract_slice %squares[0, 0] [%rows, 6] [1, 1] : !matrix to !open
  %negated = arith.negf %top : !open
  %y = tensor.insert_slice %negated into %x[1, 0] [%rows, 6] [1, 1] : !open into !matrix
  return %y : !matrix
}

func.func @complex(%x: !matrix) -> !matrix {
  %empty = tensor.empty() : tensor<10x6xcomplex<f32>>
  %numbers = linalg.map ins(%x : !matrix) outs(%empty : tensor<10x6xcomplex<f32>>) (%part: f32, %unused: complex<f32>) {
    %one = arith.constant 1.0 : f32
    %number = complex.create %part, %one : complex<f32>
    linalg.yield %number : complex<f32>
  }
  %squares = func.call @square(%numbers) : (tensor<10x6xcomplex<f32>>) -> tensor<10x6xcomplex<f32>>
  %y = linalg.map ins(%squares : tensor<10x6xcomplex<f32>>) outs(%x : !matrix) (%number: complex<f32>, %unused: f32) {
    %real = complex.re %number : complex<f32>
    %imaginary = complex.im %number : complex<f32>
    %difference = arith.subf %real, %imaginary : f32
    linalg.yield %difference : f32
  }
  return %y : !matrix
}

func.func @square(%x: tensor<10x6xcomplex<f32>>) -> tensor<10x6xcomplex<f32>> {
  %empty = tensor.empty() : tensor<10x6xcomplex<f32>>
  %y = linalg.mul ins(%x, %x : tensor<10x6xcomplex<f32>>, tensor<10x6xcomplex<f32>>)
                  outs(%empty : tensor<10x6xcomplex<f32>>) -> tensor<10x6xcomplex<f32>>
  return %y : tensor<10x6xcomplex<f32>>
}

func.func @add_product(%x: !strided, %y: !strided) {
  %weights = memref.get_global @weights : memref<6x6xf32>
  linalg.matmul ins(%x, %weights : !strided, memref<6x6xf32>) outs(%y : !strided)
  return
}

// Rows in reverse, into a transposed buffer; then into the same one.
func.func @any_strides(%x: !matrix) -> !matrix {
  %source = memref.alloc() : memref<10x6xf32>
  bufferization.materialize_in_destination %x in writable %source : (!matrix, memref<10x6xf32>) -> ()
  %reversed = memref.reinterpret_cast %source to offset: [54], sizes: [10, 6], strides: [-6, 1]
    : memref<10x6xf32> to memref<10x6xf32, strided<[-6, 1], offset: 54>>
  %from = memref.cast %reversed : memref<10x6xf32, strided<[-6, 1], offset: 54>> to !strided
  %target = memref.alloc() : memref<10x6xf32>
  %one = arith.constant 1.0 : f32
  linalg.fill ins(%one : f32) outs(%target : memref<10x6xf32>)
  %turned = memref.reinterpret_cast %target to offset: [0], sizes: [10, 6], strides: [1, 10]
    : memref<10x6xf32> to memref<10x6xf32, strided<[1, 10]>>
  %to = memref.cast %turned : memref<10x6xf32, strided<[1, 10]>> to !strided
  call @add_product(%from, %to) : (!strided, !strided) -> ()
  call @add_product(%to, %to) : (!strided, !strided) -> ()
  %y = bufferization.to_tensor %target restrict : memref<10x6xf32> to !matrix
  return %y : !matrix
}

// Library functions that the host's own code calls too.
func.func @functions(%x: !matrix) -> !matrix {
  %zero = arith.constant 0 : index
  %first = tensor.extract %x[%zero, %zero] : !matrix
  %angle = math.cbrt %first : f32
  vector.print %angle : f32
  %roots = math.cbrt %x : !matrix
  %y = math.roundeven %roots : !matrix
  return %y : !matrix
}

func.func @main() {
  %x = tensor.generate {
  ^bb0(%i: index, %j: index):
    %k = affine.apply affine_map<(i, j) -> (i * 6 + j)>(%i, %j)
    %whole = arith.index_cast %k : index to i32
    %real = arith.sitofp %whole : i32 to f32
    tensor.yield %real : f32
  } : !matrix
  %w = arith.constant dense<2.0> : tensor<6x6xf32>
  // CHECK: [30, 31, 32, 33, 34, 35]
  %0 = call @uneven_tiles(%x, %w) : (!matrix, tensor<6x6xf32>) -> !matrix
  call @show(%0) : (!matrix) -> ()
  // CHECK: [270, 280, 290, 300, 310, 320]
  %1 = call @recurrence(%x) : (!matrix) -> !matrix
  call @show(%1) : (!matrix) -> ()
  // CHECK: [84, 86, 88, 90, 92, 94]
  %2 = call @gaps(%x) : (!matrix) -> !matrix
  call @show(%2) : (!matrix) -> ()
  // CHECK: [-0, -1, -4, -9, -16, -25]
  %3 = call @sized_by_data(%x) : (!matrix) -> !matrix
  call @show(%3) : (!matrix) -> ()
  // CHECK: [-1, -2, -1, 2, 7, 14]
  %4 = call @complex(%x) : (!matrix) -> !matrix
  call @show(%4) : (!matrix) -> ()
  %5 = call @any_strides(%x) : (!matrix) -> !matrix
  call @show(%5) : (!matrix) -> ()
  // CHECK: [0, 1, 1, 1, 2, 2]
  %6 = call @functions(%x) : (!matrix) -> !matrix
  call @show(%6) : (!matrix) -> ()
  return
}

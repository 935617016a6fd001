// Operands that other compilers lay out in ways that suit no schedule of ours.
// RUN: fuse-opt %s --fuse-set-target=cpu=haswell --fuse-prepare-linalg --fuse-arrange | FileCheck %s
// RUN: fuse-run %s --function nearest --print vector | not grep masked.gather
// RUN: %run-each %s --check | FileCheck %s --check-prefix=AGREES
// AGREES-COUNT-3: agrees

!pairs = tensor<70x50x9xf32>

// CHECK-LABEL: @nearest
// CHECK: ins(%arg1 {{.*}}fuse.memory_order = array<i64: 1, 0>, fuse.stored = "transposed"
func.func @nearest(%x: tensor<70x9xf32>, %y: tensor<50x9xf32>, %start: tensor<70xf32>) -> tensor<70xf32> {
  %empty = tensor.empty() : !pairs
  %xs = linalg.broadcast ins(%x : tensor<70x9xf32>) outs(%empty : !pairs) dimensions = [1]
  %ys = linalg.broadcast ins(%y : tensor<50x9xf32>) outs(%empty : !pairs) dimensions = [0]
  %differences = arith.subf %xs, %ys : !pairs
  %squares = arith.mulf %differences, %differences : !pairs
  %negated = arith.negf %squares : !pairs
  %offsets = arith.constant dense<5.0> : tensor<70x50xf32>
  %nearness = linalg.reduce { arith.addf } ins(%negated : !pairs) outs(%offsets : tensor<70x50xf32>) dimensions = [2]
  %best = linalg.reduce { arith.maximumf } ins(%nearness : tensor<70x50xf32>) outs(%start : tensor<70xf32>) dimensions = [1]
  return %best : tensor<70xf32>
}

!left = tensor<9x11x8x2xf32>
!right = tensor<7x11x4x2xf32>
!tiles = tensor<9x7x8x4xf32>

// Tiles of 4 columns are packed again, into whole vectors.
// CHECK-LABEL: @narrow_tiles
// CHECK: outs(%{{.*}} : tensor<{{[0-9]+}}x11x2x{{16|24|32}}xf32>) {{.*}}fuse.stored = "operand"
func.func @narrow_tiles(%a: !left, %b: !right, %c: !tiles) -> !tiles {
  %y = linalg.mmt4d ins(%a, %b : !left, !right) outs(%c : !tiles) -> !tiles
  return %y : !tiles
}

!state = tensor<?x20xf32>

// Weights are packed before a loop, and not in each turn.
// CHECK-LABEL: @recurrent
// CHECK: fuse.stored = "operand"
// CHECK: scf.while
// CHECK-NOT: fuse.stored
func.func @recurrent(%x: !state, %w: tensor<20x20xf32>) -> !state {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %three = arith.constant 3 : index
  %y = scf.for %i = %zero to %three step %one iter_args(%state = %x) -> !state {
    %sums = linalg.matmul ins(%state, %w : !state, tensor<20x20xf32>) outs(%x : !state) -> !state
    %next = math.tanh %sums : !state
    scf.yield %next : !state
  }
  return %y : !state
}

// Which updates need no copy.
// RUN: fuse-opt %s --fuse-legalize --fuse-functionalize --fuse-simplify --fuse-lower --fuse-prepare-linalg \
// RUN:   --fuse-form-kernels --fuse-bufferize | FileCheck %s --implicit-check-not=fuse.kernel --implicit-check-not=fuse.alloc
// RUN: %run-each %s --check | FileCheck %s --check-prefix=VALUES --implicit-check-not=differs
// VALUES: input 0 agrees

!cache = !fuse.tensor<[2, n, 8], f32>
!layer = !fuse.tensor<[n, 8], f32>
!row = !fuse.tensor<[1, 8], f32>
!t = !fuse.tensor<[8, 8], f32>

// Scatters within scatters, as PyTorch writes them, store one row.
// CHECK-LABEL: @fuse.run.one_row
// CHECK: fuse.kernel {{.*}} outs(%arg0 {{.*}} loops = [8]
fuse.graph @one_row(%cache: !cache, %row: !row) {
  %at = fuse.literal dense<5> : tensor<1xi64> -> !fuse.tensor<[1], i64>
  %layer = fuse.select %cache {dim = 0, index = 1} : (!cache) -> !layer
  %new = fuse.index_copy %layer, %at, %row {dim = 0} : (!layer, !fuse.tensor<[1], i64>, !row) -> !layer
  %whole = fuse.select_scatter %cache, %new {dim = 0, index = 1} : (!cache, !layer) -> !cache
  %written = fuse.write %cache, %whole : !cache, !cache
  fuse.return
}

// The old row is set aside, and not the whole.
// CHECK-LABEL: @fuse.run.row_from_row
// CHECK: fuse.alloc : !fuse.tensor<[1, 8], f32>
// CHECK: fuse.kernel {{.*}} then changed in place
// CHECK: fuse.kernel {{.*}} outs(%arg0 {{.*}} loops = [8]
fuse.graph @row_from_row(%x: !t) {
  %first = fuse.slice %x {dim = 0, end = 1} : (!t) -> !row
  %last = fuse.slice %x {dim = 0, start = 7} : (!t) -> !row
  %exp = fuse.exp %first : (!row) -> !row
  %written = fuse.write %last, %exp : !row, !row
  fuse.return
}

// CHECK-LABEL: @fuse.run.pointwise
// CHECK: fuse.kernel {{.*}} outs(%arg0, %arg1 :
fuse.graph @pointwise(%p: !t, %m: !t, %g: !t) {
  %sum = fuse.add %m, %g : (!t, !t) -> !t
  %0 = fuse.write %m, %sum : !t, !t
  %step = fuse.sub %p, %m : (!t, !t) -> !t
  %1 = fuse.write %p, %step : !t, !t
  fuse.return
}

// CHECK-LABEL: @fuse.run.transposed
// CHECK: %[[NEW:.*]] = fuse.alloc
// CHECK: fuse.kernel {{.*}} outs(%[[NEW]] :
// CHECK: fuse.kernel ins(%[[NEW]] {{.*}} outs(%arg0 {{.*}}it is a copy
fuse.graph @transposed(%x: !t) {
  %turned = fuse.permute %x {dims = [1, 0]} : (!t) -> !t
  %sum = fuse.add %x, %turned : (!t, !t) -> !t
  %written = fuse.write %x, %sum : !t, !t
  fuse.return
}

// CHECK-LABEL: @fuse.run.in_a_branch
// CHECK: fuse.alloc : !fuse.tensor<[], i1>
// CHECK: fuse.kernel
// CHECK: fuse.if
// CHECK-NEXT: fuse.kernel {{.*}} outs(%arg0 {{.*}} loops = [8]
fuse.graph @in_a_branch(%x: !t, %row: !row, %c: i1) {
  %last = fuse.slice %x {dim = 0, start = 7} : (!t) -> !row
  fuse.if %c : i1 {
    %written = fuse.write %last, %row : !row, !row
    fuse.yield
  } else {
    fuse.yield
  }
  fuse.return
}

// An optimizer's step: the state that the parameter's kernel reads is also written by it.
// CHECK-LABEL: @fuse.run.momentum
// CHECK: fuse.kernel {{.*}} outs(%arg0, %arg1
fuse.graph @momentum(%parameter: !t, %velocity: !t, %gradient: !t) {
  %faster = fuse.add %velocity, %gradient : (!t, !t) -> !t
  %moved = fuse.sub %parameter, %faster : (!t, !t) -> !t
  %first = fuse.write %parameter, %moved : !t, !t
  %second = fuse.write %velocity, %faster : !t, !t
  fuse.return
}

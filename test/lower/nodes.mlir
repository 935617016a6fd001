// RUN: fuse-opt %s --fuse-lower --mlir-print-local-scope | FileCheck %s

// CHECK-LABEL: func.func @signature(%arg0: tensor<?x8xi8>, %arg1: index, %arg2: f64) -> tensor<?x8xi8>
// CHECK-SAME: fuse.signature = (!fuse.tensor<[n, 8], ui8, strides [1, n]>, !fuse.size<m>, f64)
fuse.graph @signature(%x: !fuse.tensor<[n, 8], ui8, strides [1, n]>, %m: !fuse.size<m>, %scalar: f64)
    -> !fuse.tensor<[n, 8], ui8, strides [1, n]> {
  fuse.return %x : !fuse.tensor<[n, 8], ui8, strides [1, n]>
}

// CHECK-LABEL: @broadcast
// CHECK: linalg.generic
// CHECK-SAME: (d0, d1) -> (d0, 0)>, affine_map<(d0, d1) -> (d1)>
fuse.graph @broadcast(%column: !fuse.tensor<[4, 1], f32>, %row: !fuse.tensor<[8], f32>)
    -> !fuse.tensor<[4, 8], f32> {
  %y = fuse.add %column, %row
      : (!fuse.tensor<[4, 1], f32>, !fuse.tensor<[8], f32>) -> !fuse.tensor<[4, 8], f32>
  fuse.return %y : !fuse.tensor<[4, 8], f32>
}

// CHECK-LABEL: @halves_compute_in_f32
// CHECK: arith.extf {{.*}} f16 to f32
// CHECK: math.exp {{.*}} f32
// CHECK: arith.truncf {{.*}} f32 to f16
fuse.graph @halves_compute_in_f32(%x: !fuse.tensor<[4], f16>) -> !fuse.tensor<[4], f16> {
  %y = fuse.exp %x : (!fuse.tensor<[4], f16>) -> !fuse.tensor<[4], f16>
  fuse.return %y : !fuse.tensor<[4], f16>
}

// CHECK-LABEL: @unsigned_bytes
// CHECK: arith.cmpi ult
fuse.graph @unsigned_bytes(%x: !fuse.tensor<[4], ui8>, %y: !fuse.tensor<[4], ui8>) -> !fuse.tensor<[4], i1> {
  %less = fuse.lt %x, %y : (!fuse.tensor<[4], ui8>, !fuse.tensor<[4], ui8>) -> !fuse.tensor<[4], i1>
  fuse.return %less : !fuse.tensor<[4], i1>
}

// CHECK-LABEL: @reduction
// CHECK: iterator_types = [{{.*}}"reduction"]
// CHECK: arith.addf
fuse.graph @reduction(%x: !fuse.tensor<[4, 8], f32>) -> !fuse.tensor<[8], f32> {
  %y = fuse.sum %x {dims = [0]} : (!fuse.tensor<[4, 8], f32>) -> !fuse.tensor<[8], f32>
  fuse.return %y : !fuse.tensor<[8], f32>
}

// CHECK-LABEL: @gather_checks_its_index
// CHECK: cf.assert
// CHECK: tensor.extract
fuse.graph @gather_checks_its_index(%x: !fuse.tensor<[4, 8], f32>, %index: !fuse.tensor<[3], i64>)
    -> !fuse.tensor<[3, 8], f32> {
  %y = fuse.embedding %x, %index
      : (!fuse.tensor<[4, 8], f32>, !fuse.tensor<[3], i64>) -> !fuse.tensor<[3, 8], f32>
  fuse.return %y : !fuse.tensor<[3, 8], f32>
}

// CHECK-LABEL: @sizes_are_checked_at_run_time
// CHECK: cf.assert {{.*}} must be equal, but they are n and m
fuse.graph @sizes_are_checked_at_run_time(%x: !fuse.tensor<[n], f32>, %y: !fuse.tensor<[m], f32>)
    -> !fuse.tensor<[n], f32> {
  %sum = fuse.add %x, %y : (!fuse.tensor<[n], f32>, !fuse.tensor<[m], f32>) -> !fuse.tensor<[n], f32>
  fuse.return %sum : !fuse.tensor<[n], f32>
}

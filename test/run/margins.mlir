// Margins that end at the edge of an AVX2 register, where part of a mask is constant.
// REQUIRES: avx2
// RUN: %run-each %s --cpu haswell --check
// RUN: fuse-opt %s --fuse-executable-pipeline=cpu=haswell | FileCheck %s --implicit-check-not='masked.{{.*}}vector<{{16xf32|8xf64}}>'
// CHECK: masked.load

fuse.graph @one_register(%x: !fuse.tensor<[2, 8], f32>) -> !fuse.tensor<[3, 16], f32> {
  %zero = fuse.constant 0 : i64
  %y = fuse.pad %x, %zero {margins = [0, 8, 0, 1]} : (!fuse.tensor<[2, 8], f32>, i64) -> !fuse.tensor<[3, 16], f32>
  fuse.return %y : !fuse.tensor<[3, 16], f32>
}

fuse.graph @wide_elements(%x: !fuse.tensor<[2, 11], f64>) -> !fuse.tensor<[4, 13], f64> {
  %zero = fuse.constant 0 : i64
  %y = fuse.pad %x, %zero {margins = [1, 1, 1, 1]} : (!fuse.tensor<[2, 11], f64>, i64) -> !fuse.tensor<[4, 13], f64>
  fuse.return %y : !fuse.tensor<[4, 13], f64>
}

fuse.graph @all_sides(%x: !fuse.tensor<[3, 8, 8], f32>) -> !fuse.tensor<[3, 24, 24], f32> {
  %zero = fuse.constant 0 : i64
  %y = fuse.pad %x, %zero {margins = [8, 8, 8, 8]} : (!fuse.tensor<[3, 8, 8], f32>, i64) -> !fuse.tensor<[3, 24, 24], f32>
  fuse.return %y : !fuse.tensor<[3, 24, 24], f32>
}

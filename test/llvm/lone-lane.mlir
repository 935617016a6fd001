// The last element of a row is stored in 16 bits, and not in the 32 that it was computed in.
// RUN: fuse-run %s --print llvm-ir --cpu skylake-avx512 > %t || true
// RUN: FileCheck %s --implicit-check-not='call void @llvm.masked.store' < %t
// CHECK: store i16
fuse.graph @main(%x: !fuse.tensor<[17], f32>) -> !fuse.tensor<[17], bf16> {
  %y = fuse.cast %x {dtype = bf16} : (!fuse.tensor<[17], f32>) -> !fuse.tensor<[17], bf16>
  fuse.return %y : !fuse.tensor<[17], bf16>
}

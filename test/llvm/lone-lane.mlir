// With a constant mask of one lane, LLVM would store the last element in the 32 bits that it was computed in.
// RUN: fuse-run %s --print assembly --cpu skylake-avx512 > %t || true
// RUN: FileCheck %s < %t
// CHECK: {{vpmovdw|vmovdqu16}} {{.*}}32({{.*}}) {%k
fuse.graph @main(%x: !fuse.tensor<[17], f32>) -> !fuse.tensor<[17], bf16> {
  %y = fuse.cast %x {dtype = bf16} : (!fuse.tensor<[17], f32>) -> !fuse.tensor<[17], bf16>
  fuse.return %y : !fuse.tensor<[17], bf16>
}

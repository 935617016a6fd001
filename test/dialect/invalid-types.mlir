// RUN: fuse-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{the element type must be f32, f64, f16, bf16, i8, i16, i32, i64, ui8 or i1}}
!t = !fuse.tensor<[4], i7>

// -----
// expected-error @below {{the rank must be at most 8}}
!t = !fuse.tensor<[1, 1, 1, 1, 1, 1, 1, 1, 1], f32>

// -----
// expected-error @below {{there must be a stride for each size}}
!t = !fuse.tensor<[4, 4], f32, strides [1]>

// -----
// expected-error @below {{a size must not be negative}}
!t = !fuse.tensor<[-4], f32>

// -----
// expected-error @below {{the size in bytes overflows 64 bits}}
!t = !fuse.tensor<[4294967296, 4294967296], f32>

// -----
// expected-error @below {{the strides overflow 64 bits}}
!t = !fuse.tensor<[4], f32, strides [4611686018427387904]>

// -----
// expected-error @below {{expected a size: an integer, a name, or an expression in quotes}}
!t = !fuse.tensor<["n +"], f32>

// Known answers, since the reference mode shares the lowering of ops with the others.
// RUN: %run-each %s | FileCheck %s
// RUN: %run-each %s --mode reference | FileCheck %s

!reals = !fuse.tensor<[4], f32>
!integers = !fuse.tensor<[4], i32>

// CHECK-LABEL: @integer_division
// CHECK-NEXT: i32[4] = [3, -4, -4, 3]
// CHECK-NEXT: i32[4] = [3, -3, -3, 3]
// CHECK-NEXT: i32[4] = [1, 1, -1, -1]
// CHECK-NEXT: i32[4] = [1, -1, 1, -1]
// CHECK-NEXT: f32[4] = [3.5, -3.5, -3.5, 3.5]
fuse.graph @integer_division() -> (!integers, !integers, !integers, !integers, !reals) {
  %x = fuse.literal dense<[7, -7, 7, -7]> : tensor<4xi32> -> !fuse.tensor<[4], i32>
  %y = fuse.literal dense<[2, 2, -2, -2]> : tensor<4xi32> -> !fuse.tensor<[4], i32>
  %floor = fuse.floor_div %x, %y : (!fuse.tensor<[4], i32>, !fuse.tensor<[4], i32>) -> !integers
  %trunc = fuse.trunc_div %x, %y : (!fuse.tensor<[4], i32>, !fuse.tensor<[4], i32>) -> !integers
  %remainder = fuse.remainder %x, %y : (!fuse.tensor<[4], i32>, !fuse.tensor<[4], i32>) -> !integers
  %fmod = fuse.fmod %x, %y : (!fuse.tensor<[4], i32>, !fuse.tensor<[4], i32>) -> !integers
  %true = fuse.div %x, %y : (!fuse.tensor<[4], i32>, !fuse.tensor<[4], i32>) -> !reals
  fuse.return %floor, %trunc, %remainder, %fmod, %true : !integers, !integers, !integers, !integers, !reals
}

// The one quotient that overflows wraps, and does not trap.
// CHECK-LABEL: @least_over_minus_one
// CHECK-NEXT: = [-2147483648, -5]
fuse.graph @least_over_minus_one() -> !fuse.tensor<[2], i32> {
  %x = fuse.literal dense<[-2147483648, 5]> : tensor<2xi32> -> !fuse.tensor<[2], i32>
  %y = fuse.literal dense<[-1, -1]> : tensor<2xi32> -> !fuse.tensor<[2], i32>
  %quotient = fuse.trunc_div %x, %y
      : (!fuse.tensor<[2], i32>, !fuse.tensor<[2], i32>) -> !fuse.tensor<[2], i32>
  fuse.return %quotient : !fuse.tensor<[2], i32>
}

// CHECK-LABEL: @special_values
// CHECK-NEXT: = [nan, inf, 0, 1]
// CHECK-NEXT: = [nan, inf, 0, -0]
// CHECK-NEXT: = [nan, inf, -1, -0]
// CHECK-NEXT: = [-1, inf, -1, -0]
// CHECK-NEXT: = [nan, 1, -1, -0]
// CHECK-NEXT: = [nan, 1, -1, -0]
// CHECK-NEXT: = [nan, 1, 0, 0.5]
fuse.graph @special_values() -> (!reals, !reals, !reals, !reals, !reals, !reals, !reals) {
  %x = fuse.literal dense<[0x7FC00000, 0x7F800000, 0xFF800000, -0.0]> : tensor<4xf32>
      -> !fuse.tensor<[4], f32>
  %low = fuse.constant -1.0 : f64
  %exp = fuse.exp %x : (!fuse.tensor<[4], f32>) -> !reals
  %relu = fuse.relu %x : (!fuse.tensor<[4], f32>) -> !reals
  %maximum = fuse.maximum %x, %low : (!fuse.tensor<[4], f32>, f64) -> !reals
  %fmax = fuse.fmax %x, %low : (!fuse.tensor<[4], f32>, f64) -> !reals
  %tanh = fuse.tanh %x : (!fuse.tensor<[4], f32>) -> !reals
  %erf = fuse.erf %x : (!fuse.tensor<[4], f32>) -> !reals
  %sigmoid = fuse.sigmoid %x : (!fuse.tensor<[4], f32>) -> !reals
  fuse.return %exp, %relu, %maximum, %fmax, %tanh, %erf, %sigmoid
      : !reals, !reals, !reals, !reals, !reals, !reals, !reals
}

// CHECK-LABEL: @ties_round_to_even
// CHECK-NEXT: f32[4] = [0, 2, 2, -2]
fuse.graph @ties_round_to_even() -> !reals {
  %x = fuse.literal dense<[0.5, 1.5, 2.5, -2.5]> : tensor<4xf32> -> !fuse.tensor<[4], f32>
  %y = fuse.round %x : (!fuse.tensor<[4], f32>) -> !reals
  fuse.return %y : !reals
}

// Fusion does not cancel a narrowing cast against a widening one.
// CHECK-LABEL: @narrowing_rounds
// CHECK-NEXT: f32[3] = [256, 2048, 70144]
// CHECK-NEXT: f32[3] = [257, 2048, inf]
fuse.graph @narrowing_rounds() -> (!fuse.tensor<[3], f32>, !fuse.tensor<[3], f32>) {
  %x = fuse.literal dense<[257.0, 2049.0, 70000.0]> : tensor<3xf32> -> !fuse.tensor<[3], f32>
  %brain = fuse.cast %x {dtype = bf16} : (!fuse.tensor<[3], f32>) -> !fuse.tensor<[3], bf16>
  %half = fuse.cast %x {dtype = f16} : (!fuse.tensor<[3], f32>) -> !fuse.tensor<[3], f16>
  %a = fuse.cast %brain {dtype = f32} : (!fuse.tensor<[3], bf16>) -> !fuse.tensor<[3], f32>
  %b = fuse.cast %half {dtype = f32} : (!fuse.tensor<[3], f16>) -> !fuse.tensor<[3], f32>
  fuse.return %a, %b : !fuse.tensor<[3], f32>, !fuse.tensor<[3], f32>
}

// CHECK-LABEL: @promotion
// CHECK-NEXT: i16[2] = [100, 256]
// CHECK-NEXT: f32[2] = [100, 127.5]
// CHECK-NEXT: u8[2] = [201, 0]
// CHECK-NEXT: bool[2] = [1, 1]
fuse.graph @promotion()
    -> (!fuse.tensor<[2], i16>, !fuse.tensor<[2], f32>, !fuse.tensor<[2], ui8>, !fuse.tensor<[2], i1>) {
  %unsigned = fuse.literal dense<[200, 255]> : tensor<2xi8> -> !fuse.tensor<[2], ui8>
  %signed = fuse.literal dense<[-100, 1]> : tensor<2xi8> -> !fuse.tensor<[2], i8>
  %half = fuse.constant 0.5 : f64
  %one = fuse.constant 1 : i64
  %a = fuse.add %unsigned, %signed : (!fuse.tensor<[2], ui8>, !fuse.tensor<[2], i8>) -> !fuse.tensor<[2], i16>
  %b = fuse.mul %unsigned, %half : (!fuse.tensor<[2], ui8>, f64) -> !fuse.tensor<[2], f32>
  %c = fuse.add %unsigned, %one : (!fuse.tensor<[2], ui8>, i64) -> !fuse.tensor<[2], ui8>
  %d = fuse.gt %unsigned, %signed : (!fuse.tensor<[2], ui8>, !fuse.tensor<[2], i8>) -> !fuse.tensor<[2], i1>
  fuse.return %a, %b, %c, %d
      : !fuse.tensor<[2], i16>, !fuse.tensor<[2], f32>, !fuse.tensor<[2], ui8>, !fuse.tensor<[2], i1>
}

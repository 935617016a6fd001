// RUN: fuse-opt %s --fuse-legalize --fuse-partition=unsupported=fuse.erf,torch.special -o %t.mlir
// RUN: FileCheck %s --input-file=%t.mlir
// RUN: %run-each %s --check --summary > %t.whole
// RUN: sed -e '/^module/d' -e '/^}/d' -e 's/^  fuse.graph/fuse.graph/' %t.mlir > %t.flat.mlir
// RUN: %run-each %t.flat.mlir --check --summary | diff - %t.whole

// RUN: fuse-opt %s --fuse-legalize --fuse-partition=supported=fuse.neg | FileCheck %s --check-prefix=ONLY
// ONLY-LABEL: @no_cycle
// ONLY-NEXT: fuse.group
// ONLY: fuse.add {{.*}} {fuse.unsupported

!t = !fuse.tensor<[4], f32>
!one = !fuse.tensor<[], f32>
!flag = !fuse.tensor<[], i1>

// CHECK-LABEL: @no_cycle
// CHECK-NEXT: fuse.group
// CHECK: fuse.neg
// CHECK: fuse.erf {{.*}} {fuse.unsupported = "it is not supported"}
// CHECK-NEXT: fuse.group
// CHECK: fuse.add
fuse.graph @no_cycle(%x: !t) -> !t {
  %a = fuse.neg %x : (!t) -> !t
  %b = fuse.erf %a : (!t) -> !t
  %c = fuse.add %a, %b : (!t, !t) -> !t
  fuse.return %c : !t
}

// Neither the earliest nor the latest place for each node would give one group. The second node is refused by its target.
// CHECK-LABEL: @grows_until_nothing_changes
// CHECK-NEXT: fuse.cos {{.*}} {fuse.unsupported
// CHECK-NEXT: fuse.group
// CHECK-NOT: fuse.group
// CHECK: fuse.erf
// CHECK-NEXT: fuse.return
fuse.graph @grows_until_nothing_changes(%x: !t) -> (!t, !t) {
  %a = fuse.neg %x : (!t) -> !t
  %after = fuse.erf %a : (!t) -> !t
  %before = fuse.cos %x : (!t) -> !t loc(fused<{target = "torch.special"}>["cos"])
  %c = fuse.add %a, %before : (!t, !t) -> !t
  fuse.return %c, %after : !t, !t
}

// No value joins the unsupported read to the others, but it must come between the two writes.
// CHECK-LABEL: @read_between_writes
// CHECK-NEXT: fuse.group
// CHECK: fuse.alias
// CHECK: fuse.write
// CHECK: fuse.erf %arg0
// CHECK-NEXT: fuse.group
// CHECK: fuse.exp
// CHECK-NEXT: fuse.write
fuse.graph @read_between_writes(%x: !t, %y: !t) -> !t {
  %view = fuse.alias %x : (!t) -> !t
  %a = fuse.neg %y : (!t) -> !t
  %first = fuse.write %view, %a : !t, !t
  %read = fuse.erf %x : (!t) -> !t
  %b = fuse.exp %a : (!t) -> !t
  %second = fuse.write %view, %b : !t, !t
  fuse.return %read : !t
}

// CHECK-LABEL: @constants
// CHECK-NEXT: %[[LARGE:.*]] = fuse.literal {{.*}}300
// CHECK-NEXT: %[[RETURNED:.*]] = fuse.literal dense<3.0
// CHECK-NEXT: fuse.group(%arg0 :
// CHECK-NEXT: ^bb0
// CHECK-NEXT: fuse.constant
// CHECK-NEXT: fuse.mul
// CHECK-NEXT: fuse.add
// CHECK: fuse.erf
// CHECK-NEXT: fuse.group(%[[LARGE]],
// CHECK: fuse.constant
// CHECK: fuse.literal dense<3.0
// CHECK: fuse.return {{.*}}, %[[RETURNED]] :
fuse.graph @constants(%x: !t) -> (!t, !t) {
  %half = fuse.constant 0.5 : f64
  %large = fuse.literal dense<1.0> : tensor<300xf32> -> !fuse.tensor<[300], f32>
  %small = fuse.literal dense<3.0> : tensor<4xf32> -> !t
  %a = fuse.mul %x, %half : (!t, f64) -> !t
  %b = fuse.add %a, %half : (!t, f64) -> !t
  %c = fuse.erf %b : (!t) -> !t
  %total = fuse.sum %large : (!fuse.tensor<[300], f32>) -> !one
  %d = fuse.add_scaled %c, %total, %half : (!t, !one, f64) -> !t
  %e = fuse.mul %d, %small : (!t, !t) -> !t
  fuse.return %e, %small : !t, !t
}

// CHECK-LABEL: @supported_branch
// CHECK-NEXT: fuse.group
// CHECK-NOT: fuse.group
// CHECK: fuse.if
// CHECK-NOT: fuse.group
// CHECK: fuse.return
fuse.graph @supported_branch(%x: !t) -> !t {
  %any = fuse.any %x : (!t) -> !flag
  %y = fuse.if %any : !flag -> !t {
    %neg = fuse.neg %x : (!t) -> !t
    fuse.yield %neg : !t
  } else {
    fuse.yield %x : !t
  }
  %z = fuse.exp %y : (!t) -> !t
  fuse.return %z : !t
}

// CHECK-LABEL: @groups_inside_a_loop
// CHECK-NEXT: fuse.while{{.*}} {fuse.unsupported = "not all in its blocks is supported"}
// CHECK: fuse.group
// CHECK: fuse.gt
// CHECK: } do {
// CHECK: fuse.erf
// CHECK-NEXT: fuse.group
fuse.graph @groups_inside_a_loop(%x: !t) -> !t {
  %tenth = fuse.constant 0.1 : f64
  %y = fuse.while(%x : !t) -> !t {
  ^test(%a: !t):
    %greatest = fuse.amax %a : (!t) -> !one
    %large = fuse.gt %greatest, %tenth : (!one, f64) -> !flag
    fuse.yield %large : !flag
  } do {
  ^step(%a: !t):
    %b = fuse.erf %a : (!t) -> !t
    %c = fuse.mul %b, %tenth : (!t, f64) -> !t
    fuse.yield %c : !t
  }
  fuse.return %y : !t
}

// CHECK-LABEL: @cleaned_up
// CHECK-NEXT: fuse.group
// CHECK-NEXT: ^bb0
// CHECK-NEXT: fuse.size : !fuse.size<"2*n">
// CHECK-NEXT: %[[A:.*]] = fuse.mul
// CHECK-NEXT: fuse.add %[[A]], %[[A]]
// CHECK-NEXT: fuse.yield
fuse.graph @cleaned_up(%x: !fuse.tensor<[n], f32>) -> !fuse.tensor<[n], f32> {
  %n = fuse.dim %x {dim = 0} : (!fuse.tensor<[n], f32>) -> !fuse.size<n>
  %two = fuse.size : !fuse.size<2>
  %sum = fuse.arith "add" %n, %n : (!fuse.size<n>, !fuse.size<n>) -> !fuse.size<"2*n">
  %product = fuse.arith "mul" %n, %two : (!fuse.size<n>, !fuse.size<2>) -> !fuse.size<"2*n">
  %a = fuse.mul %x, %sum : (!fuse.tensor<[n], f32>, !fuse.size<"2*n">) -> !fuse.tensor<[n], f32>
  %b = fuse.mul %x, %product : (!fuse.tensor<[n], f32>, !fuse.size<"2*n">) -> !fuse.tensor<[n], f32>
  %dead = fuse.exp %a : (!fuse.tensor<[n], f32>) -> !fuse.tensor<[n], f32>
  %c = fuse.add %a, %b : (!fuse.tensor<[n], f32>, !fuse.tensor<[n], f32>) -> !fuse.tensor<[n], f32>
  fuse.return %c : !fuse.tensor<[n], f32>
}

// RUN: fuse-opt %s --fuse-legalize --fuse-partition=unsupported=fuse.erf,fuse.atan2 | FileCheck %s

!t = !fuse.tensor<[n], f32>
!one = !fuse.tensor<[], f32>

// The scalar's two users have nothing else in common, and are one group all the same.
// CHECK-LABEL: @scalar_stays_inside
// CHECK-NEXT: fuse.erf
// CHECK-NEXT: fuse.group
// CHECK: fuse.item
// CHECK-NOT: fuse.group
// CHECK: fuse.return
fuse.graph @scalar_stays_inside(%x: !t, %s: !one) -> (!t, !t) {
  %item = fuse.item %s : (!one) -> f64
  %a = fuse.mul %x, %item : (!t, f64) -> !t
  %erf = fuse.erf %x : (!t) -> !t
  %b = fuse.add %erf, %item : (!t, f64) -> !t
  fuse.return %a, %b : !t, !t
}

// CHECK-LABEL: @one_member_sends_all_back
// CHECK-NEXT: fuse.item {{.*}} binds it to 'fuse.atan2'
// CHECK-NEXT: fuse.arith {{.*}} binds it to 'fuse.atan2'
// CHECK-NEXT: fuse.mul {{.*}} binds it to 'fuse.atan2'
// CHECK-NEXT: fuse.atan2 {{.*}}it is not supported
// CHECK-NEXT: fuse.group
// CHECK: fuse.add
fuse.graph @one_member_sends_all_back(%x: !t, %s: !one) -> !t {
  %item = fuse.item %s : (!one) -> f64
  %neg = fuse.arith "neg" %item : (f64) -> f64
  %a = fuse.mul %x, %item : (!t, f64) -> !t
  %b = fuse.atan2 %x, %neg : (!t, f64) -> !t
  %c = fuse.add %a, %b : (!t, !t) -> !t
  fuse.return %c : !t
}

// CHECK-LABEL: @path_between_bound_nodes
// CHECK-NOT: fuse.group
// CHECK: fuse.exp {{.*}} binds it to 'fuse.erf'
// CHECK-NOT: fuse.group
// CHECK: fuse.return
fuse.graph @path_between_bound_nodes(%x: !t, %s: !one) -> !t {
  %item = fuse.item %s : (!one) -> f64
  %a = fuse.mul %x, %item : (!t, f64) -> !t
  %b = fuse.exp %a : (!t) -> !t
  %c = fuse.erf %b : (!t) -> !t
  %d = fuse.add %c, %item : (!t, f64) -> !t
  fuse.return %d : !t
}

// A size, a constant and an input are each used on both sides of the unsupported node.
// CHECK-LABEL: @never_bound
// CHECK-NEXT: fuse.group(%arg0, %arg1
// CHECK: fuse.size
// CHECK: fuse.erf
// CHECK-NEXT: fuse.group
// CHECK: fuse.size
fuse.graph @never_bound(%x: !t, %input: f64) -> !t {
  %n = fuse.dim %x {dim = 0} : (!t) -> !fuse.size<n>
  %half = fuse.constant 0.5 : f64
  %a = fuse.add_scaled %x, %n, %input : (!t, !fuse.size<n>, f64) -> !t
  %b = fuse.mul %a, %half : (!t, f64) -> !t
  %c = fuse.erf %b : (!t) -> !t
  %d = fuse.add_scaled %c, %n, %input : (!t, !fuse.size<n>, f64) -> !t
  %e = fuse.mul %d, %half : (!t, f64) -> !t
  fuse.return %e : !t
}

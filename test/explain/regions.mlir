// Steps stand under their branches and loops, and a profile counts their runs. A scatter counts only what it changes.
// RUN: fuse-run %s --function looping --profile | FileCheck %s
// RUN: fuse-run %s --function looping --explain=dot | dot -Tsvg | FileCheck %s --check-prefix=DOT
// RUN: fuse-run %s --function row --explain | FileCheck %s --check-prefix=ROW
// RUN: fuse-run %s --function totals --explain | FileCheck %s --check-prefix=TOTALS

!t = !fuse.tensor<[4], f32>
!count = !fuse.tensor<[], i64>
!flag = !fuse.tensor<[], i1>

// CHECK: {{^}}loop condition: {{.*}}, 6 runs a call
// CHECK: {{^}}loop body: {{.*}}, 5 runs a call
// CHECK: {{^}}  if buf{{.*}}, 2 runs a call
// CHECK: {{^}}    kernel {{.*}}, 2 runs a call
// CHECK-NEXT:   fuse.sin at
// CHECK: {{^}}  else: {{.*}}, 3 runs a call
// DOT-COUNT-5: class="cluster"
fuse.graph @looping(%x: !t) -> !t {
  %zero = fuse.constant 0 : i64
  %one = fuse.constant 1 : i64
  %two = fuse.constant 2 : i64
  %five = fuse.constant 5 : i64
  %start = fuse.full %zero {sizes = [], dtype = i64} : (i64) -> !count
  %r:2 = fuse.while(%start, %x : !count, !t) -> !count, !t {
  ^test(%i: !count, %a: !t):
    %more = fuse.lt %i, %five : (!count, i64) -> !flag
    fuse.yield %more : !flag
  } do {
  ^step(%i: !count, %a: !t):
    %early = fuse.lt %i, %two : (!count, i64) -> !flag
    %b = fuse.if %early : !flag -> !t {
      %s = fuse.sin %a : (!t) -> !t
      fuse.yield %s : !t
    } else {
      %c = fuse.cos %a : (!t) -> !t
      fuse.yield %c : !t
    }
    %next = fuse.add %i, %one : (!count, i64) -> !count
    fuse.yield %next, %b : !count, !t
  }
  fuse.return %r#1 : !t
}

// ROW: writes in0: 16 B
// ROW: in0[7, i0] = -in1[i0] for i0 < 4
fuse.graph @row(%cache: !fuse.tensor<[1000, 4], f32>, %x: !t) {
  %slot = fuse.select %cache {dim = 0, index = 7} : (!fuse.tensor<[1000, 4], f32>) -> !t
  %y = fuse.neg %x : (!t) -> !t
  %written = fuse.write %slot, %y : !t, !t
  fuse.return
}

// TOTALS: [i0] = sum({{.*}}in0[i1]{{.*}} for i1 <= i0)
fuse.graph @totals(%x: !t) -> !t {
  %y = fuse.cumsum %x {dim = 0} : (!t) -> !t
  fuse.return %y : !t
}

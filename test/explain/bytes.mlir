// Bytes count the elements that a kernel touches, each once. Formulas look through views.
// RUN: fuse-run %s --function window --explain | FileCheck %s --check-prefix=WINDOW
// RUN: fuse-run %s --function lookup --explain | FileCheck %s --check-prefix=LOOKUP
// RUN: fuse-run %s --function repeated --explain | FileCheck %s --check-prefix=REPEATED
// RUN: fuse-run %s --function two --explain | FileCheck %s --check-prefix=TWO

!large = !fuse.tensor<[1000, 25], f32>
!row = !fuse.tensor<[25], f32>

// WINDOW: reads in0: 100 B
// WINDOW: out0[i0] = -in0[7, i0]
fuse.graph @window(%x: !large) -> !row {
  %row = fuse.select %x {dim = 0, index = 7} : (!large) -> !row
  %y = fuse.neg %row : (!row) -> !row
  fuse.return %y : !row
}

// LOOKUP: reads {{.*}}: 324 B
// LOOKUP: out0[i0, i1] = in0[in1[i0], i1]
fuse.graph @lookup(%table: !large, %rows: !fuse.tensor<[3], i64>) -> !fuse.tensor<[3, 25], f32> {
  %y = fuse.index_select %table, %rows {dim = 0} : (!large, !fuse.tensor<[3], i64>) -> !fuse.tensor<[3, 25], f32>
  fuse.return %y : !fuse.tensor<[3, 25], f32>
}

!spread = !fuse.tensor<[1000, 25], f32, strides [0, 1]>

// REPEATED: input in0: f32[1000, 25], strides [0, 1]
// REPEATED: reads {{.*}}: 200 B
// REPEATED: writes out0: 100 kB
// REPEATED: out0[i0, i1] = in0[i0, i1] - (in1[i1] - in0[i0, i1])
fuse.graph @repeated(%x: !spread, %b: !row) -> !large {
  %a = fuse.sub %b, %x : (!row, !spread) -> !large
  %y = fuse.sub %x, %a : (!spread, !large) -> !large
  fuse.return %y : !large
}

// Each output has the origins of what it is made of, and not those of the whole kernel.
// TWO:      1 kernel
// TWO-DAG:  origins: grown{{$}}
// TWO-DAG:  origins: grown, flipped{{$}}
fuse.graph @two(%x: !row) -> (!row, !row) {
  %a = fuse.exp %x : (!row) -> !row loc("grown")
  %b = fuse.neg %a : (!row) -> !row loc("flipped")
  fuse.return %a, %b : !row, !row
}

// A duplicate is among the origins, and is charged for nothing.
// RUN: fuse-run %s --function merged --explain=json | FileCheck %s --check-prefix=MERGED
// MERGED:      "ops"
// MERGED:      "name": "again"
// MERGED-NOT:  "name"
// MERGED:      "share": 0.0{{$}}
fuse.graph @merged(%x: !row) -> !row {
  %a = fuse.exp %x : (!row) -> !row loc("first")
  %b = fuse.exp %x : (!row) -> !row loc("again")
  %y = fuse.add %a, %b : (!row, !row) -> !row
  fuse.return %y : !row
}

// RUN: fuse-opt %s --split-input-file --verify-diagnostics

fuse.graph @main(%x: !fuse.tensor<[4], f32>, %y: !fuse.tensor<[5], f32>) {
  // expected-error @below {{fuse.write: to broadcast 'value' to [4]}}
  %w = fuse.write %x, %y : !fuse.tensor<[4], f32>, !fuse.tensor<[5], f32>
  fuse.return
}

// -----
fuse.graph @main(%x: !fuse.tensor<[4], f32>) {
  // expected-error @below {{fuse.item: the operand must be a tensor of one element}}
  %s = fuse.item %x : (!fuse.tensor<[4], f32>) -> f64
  fuse.return
}

// -----
fuse.graph @main(%a: i64) {
  // expected-error @below {{fuse.arith: there is no kind 'pow'}}
  %s = fuse.arith "pow" %a, %a : (i64, i64) -> i64
  fuse.return
}

// -----
fuse.graph @main(%a: i64) {
  // expected-error @below {{fuse.arith: the result's type must be f64}}
  %s = fuse.arith "truediv" %a, %a : (i64, i64) -> i64
  fuse.return
}

// -----
fuse.graph @main(%a: i64) {
  // expected-error @below {{fuse.assert: the condition must be an i1 or a tensor of one bool, not i64}}
  fuse.assert %a, "never" : i64
  fuse.return
}

// -----
fuse.graph @main(%x: !fuse.tensor<[4], f32>, %y: !fuse.tensor<[5], f32>, %c: i1) {
  // expected-error @below {{fuse.if: yielded value 0 is !fuse.tensor<[5], f32>, but the result is}}
  %z = fuse.if %c : i1 -> !fuse.tensor<[4], f32> {
    fuse.yield %x : !fuse.tensor<[4], f32>
  } else {
    fuse.yield %y : !fuse.tensor<[5], f32>
  }
  fuse.return
}

// -----
fuse.graph @main(%x: !fuse.tensor<[4], f32>, %c: i1) {
  // expected-error @below {{fuse.while: there are 1 results, but 0 block arguments}}
  %z = fuse.while(%x : !fuse.tensor<[4], f32>) -> !fuse.tensor<[4], f32> {
    fuse.yield %c : i1
  } do {
    fuse.yield %x : !fuse.tensor<[4], f32>
  }
  fuse.return
}

// -----
fuse.graph @main(%x: !fuse.tensor<[4], f32>) {
  // expected-error @below {{'sequence' must be an integer}}
  %y = fuse.neg %x {sequence = "first"} : (!fuse.tensor<[4], f32>) -> !fuse.tensor<[4], f32>
  fuse.return
}

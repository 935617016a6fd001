// RUN: fuse-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{argument 0 must be a !fuse.tensor, !fuse.size, !fuse.handle, f64, i64 or i1}}
fuse.graph @builtin_argument(%x: tensor<4xf32>) {
  fuse.return
}

// -----
fuse.graph @foreign_node() {
  // expected-error @below {{'arith.constant' cannot be a node of a fuse.graph}}
  %zero = arith.constant 0 : i32
  fuse.return
}

// -----
fuse.graph @unknown_op() {
  // expected-error @below {{custom op 'fuse.frobnicate' is unknown}}
  fuse.frobnicate
  fuse.return
}

// -----
fuse.graph @result_count(%x: !fuse.tensor<[4], f32>) {
  // expected-error @below {{the graph has 0 results, not 1}}
  fuse.return %x : !fuse.tensor<[4], f32>
}

// -----
fuse.graph @result_type(%x: !fuse.tensor<[4], f32>) -> !fuse.tensor<[5], f32> {
  // expected-error @below {{but the graph declares !fuse.tensor<[5], f32>}}
  fuse.return %x : !fuse.tensor<[4], f32>
}

// -----
fuse.graph @literal_type() {
  // expected-error @below {{the elements must have type tensor<2xf32>}}
  %x = fuse.literal dense<1> : tensor<2xi32> -> !fuse.tensor<[2], f32>
  fuse.return
}

// -----
fuse.graph @scalar_call_out(%x: f64) {
  // expected-error @below {{operands and results must be tensors or handles, not f64}}
  fuse.call_out "print"(%x) : (f64) -> ()
  fuse.return
}

// -----
func.func @kernel_arguments(%x: tensor<4xf32>) {
  // expected-error @below {{the body must have an argument for each input}}
  fuse.kernel ins(%x : tensor<4xf32>) {
    fuse.yield
  }
  return
}

// -----
func.func @kernel_yield(%x: tensor<4xf32>) {
  // expected-error @below {{the body must yield a value for each output}}
  fuse.kernel outs(%x : tensor<4xf32>) {
    fuse.yield
  }
  return
}

// -----
func.func @kernel_loops() {
  // expected-error @below {{distinct loop numbers}}
  fuse.kernel attributes {loops = [4], shared_loops = array<i64: 1>, output_loops = []} {
    fuse.yield
  }
  return
}

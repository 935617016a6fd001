// What the shape and dtype rules refuse.
// RUN: fuse-opt %s --split-input-file --verify-diagnostics

fuse.graph @broadcast(%x: !fuse.tensor<[4], f32>, %y: !fuse.tensor<[5], f32>) -> !fuse.tensor<[5], f32> {
  // expected-error @below {{fuse.add: to broadcast [4] with [5]}}
  %z = fuse.add %x, %y : (!fuse.tensor<[4], f32>, !fuse.tensor<[5], f32>) -> !fuse.tensor<[5], f32>
  fuse.return %z : !fuse.tensor<[5], f32>
}

// -----
fuse.graph @declared_dtype(%x: !fuse.tensor<[4], i32>) -> !fuse.tensor<[4], i32> {
  // expected-error @below {{the result is f32 [4], but its type says i32 [4]}}
  %y = fuse.sqrt %x : (!fuse.tensor<[4], i32>) -> !fuse.tensor<[4], i32>
  fuse.return %y : !fuse.tensor<[4], i32>
}

// -----
fuse.graph @declared_size(%x: !fuse.tensor<[4], f32>) -> !fuse.tensor<[5], f32> {
  // expected-error @below {{the result is f32 [4], but its type says f32 [5]}}
  %y = fuse.neg %x : (!fuse.tensor<[4], f32>) -> !fuse.tensor<[5], f32>
  fuse.return %y : !fuse.tensor<[5], f32>
}

// -----
fuse.graph @result_count(%x: !fuse.tensor<[4], f32>) -> !fuse.tensor<[4], f32> {
  // expected-error @below {{there must be 3 results, not 1}}
  %y = fuse.layer_norm %x {shape = [4], eps = 0.0} : (!fuse.tensor<[4], f32>) -> !fuse.tensor<[4], f32>
  fuse.return %y : !fuse.tensor<[4], f32>
}

// -----
fuse.graph @unaccepted_dtype(%x: !fuse.tensor<[4], f32>) -> !fuse.tensor<[4], f32> {
  // expected-error @below {{fuse.bitwise_not: not defined for f32}}
  %y = fuse.bitwise_not %x : (!fuse.tensor<[4], f32>) -> !fuse.tensor<[4], f32>
  fuse.return %y : !fuse.tensor<[4], f32>
}

// -----
fuse.graph @dimension(%x: !fuse.tensor<[4], f32>) -> !fuse.tensor<[4], f32> {
  // expected-error @below {{dimension 1 is out of range for rank 1}}
  %y = fuse.softmax %x {dim = 1} : (!fuse.tensor<[4], f32>) -> !fuse.tensor<[4], f32>
  fuse.return %y : !fuse.tensor<[4], f32>
}

// -----
fuse.graph @repeated_dimension(%x: !fuse.tensor<[4], f32>) -> !fuse.tensor<[], f32> {
  // expected-error @below {{dimension 0 appears twice in 'dims'}}
  %y = fuse.sum %x {dims = [0, -1]} : (!fuse.tensor<[4], f32>) -> !fuse.tensor<[], f32>
  fuse.return %y : !fuse.tensor<[], f32>
}

// -----
fuse.graph @empty_maximum(%x: !fuse.tensor<[0], f32>) -> !fuse.tensor<[], f32> {
  // expected-error @below {{a reduced dimension is empty, and there is no identity}}
  %y = fuse.amax %x : (!fuse.tensor<[0], f32>) -> !fuse.tensor<[], f32>
  fuse.return %y : !fuse.tensor<[], f32>
}

// -----
fuse.graph @element_count(%x: !fuse.tensor<[6], f32>) -> !fuse.tensor<[2, 4], f32> {
  // expected-error @below {{the old and new numbers of elements must be equal, but they are 6 and 8}}
  %y = fuse.reshape %x {sizes = [2, 4]} : (!fuse.tensor<[6], f32>) -> !fuse.tensor<[2, 4], f32>
  fuse.return %y : !fuse.tensor<[2, 4], f32>
}

// -----
fuse.graph @two_open_sizes(%x: !fuse.tensor<[6], f32>) -> !fuse.tensor<[2, 3], f32> {
  // expected-error @below {{only one size may be -1}}
  %y = fuse.reshape %x {sizes = [-1, -1]} : (!fuse.tensor<[6], f32>) -> !fuse.tensor<[2, 3], f32>
  fuse.return %y : !fuse.tensor<[2, 3], f32>
}

// -----
fuse.graph @not_a_size(%x: !fuse.tensor<[6], f32>) -> !fuse.tensor<[6], f32> {
  // expected-error @below {{'sizes' must hold integers, or size expressions in quotes}}
  %y = fuse.reshape %x {sizes = [6.0]} : (!fuse.tensor<[6], f32>) -> !fuse.tensor<[6], f32>
  fuse.return %y : !fuse.tensor<[6], f32>
}

// -----
fuse.graph @step(%x: !fuse.tensor<[6], f32>) -> !fuse.tensor<[6], f32> {
  // expected-error @below {{'step' must be positive}}
  %y = fuse.slice %x {dim = 0, step = 0} : (!fuse.tensor<[6], f32>) -> !fuse.tensor<[6], f32>
  fuse.return %y : !fuse.tensor<[6], f32>
}

// -----
fuse.graph @position(%x: !fuse.tensor<[6], f32>) -> !fuse.tensor<[], f32> {
  // expected-error @below {{index 6 is out of range for size 6}}
  %y = fuse.select %x {dim = 0, index = 6} : (!fuse.tensor<[6], f32>) -> !fuse.tensor<[], f32>
  fuse.return %y : !fuse.tensor<[], f32>
}

// -----
fuse.graph @view_past_the_end(%x: !fuse.tensor<[6], f32>) -> !fuse.tensor<[4], f32> {
  // expected-error @below {{the view reaches past the end of the input}}
  %y = fuse.as_strided %x {sizes = [4], strides = [2]} : (!fuse.tensor<[6], f32>) -> !fuse.tensor<[4], f32>
  fuse.return %y : !fuse.tensor<[4], f32>
}

// -----
fuse.graph @bitcast_width(%x: !fuse.tensor<[6], f32>) -> !fuse.tensor<[6], i64> {
  // expected-error @below {{cannot view f32 as i64}}
  %y = fuse.bitcast %x {dtype = i64} : (!fuse.tensor<[6], f32>) -> !fuse.tensor<[6], i64>
  fuse.return %y : !fuse.tensor<[6], i64>
}

// -----
fuse.graph @joined_ranks(%x: !fuse.tensor<[6], f32>, %y: !fuse.tensor<[1, 6], f32>)
    -> !fuse.tensor<[7], f32> {
  // expected-error @below {{input 1 has rank 2, not 1}}
  %z = fuse.cat %x, %y {dim = 0}
      : (!fuse.tensor<[6], f32>, !fuse.tensor<[1, 6], f32>) -> !fuse.tensor<[7], f32>
  fuse.return %z : !fuse.tensor<[7], f32>
}

// -----
fuse.graph @real_index(%x: !fuse.tensor<[6, 2], f32>, %index: !fuse.tensor<[3], f32>)
    -> !fuse.tensor<[3, 2], f32> {
  // expected-error @below {{'index' must be i64 or i32, not f32}}
  %y = fuse.embedding %x, %index
      : (!fuse.tensor<[6, 2], f32>, !fuse.tensor<[3], f32>) -> !fuse.tensor<[3, 2], f32>
  fuse.return %y : !fuse.tensor<[3, 2], f32>
}

// -----
fuse.graph @inner_sizes(%x: !fuse.tensor<[2, 3], f32>) -> !fuse.tensor<[2, 3], f32> {
  // expected-error @below {{the columns of 'left' and the rows of 'right' must be equal, but they are 3 and 2}}
  %y = fuse.matmul %x, %x
      : (!fuse.tensor<[2, 3], f32>, !fuse.tensor<[2, 3], f32>) -> !fuse.tensor<[2, 3], f32>
  fuse.return %y : !fuse.tensor<[2, 3], f32>
}

// -----
fuse.graph @mixed_dtypes(%x: !fuse.tensor<[2, 2], f32>, %y: !fuse.tensor<[2, 2], f64>)
    -> !fuse.tensor<[2, 2], f64> {
  // expected-error @below {{'right' must be f32, not f64}}
  %z = fuse.matmul %x, %y
      : (!fuse.tensor<[2, 2], f32>, !fuse.tensor<[2, 2], f64>) -> !fuse.tensor<[2, 2], f64>
  fuse.return %z : !fuse.tensor<[2, 2], f64>
}

// -----
fuse.graph @window(%x: !fuse.tensor<[1, 2, 2], f32>) -> !fuse.tensor<[1, 1, 1], f32> {
  // expected-error @below {{the window is larger than the padded input}}
  %y = fuse.avg_pool2d %x {window = [3]} : (!fuse.tensor<[1, 2, 2], f32>) -> !fuse.tensor<[1, 1, 1], f32>
  fuse.return %y : !fuse.tensor<[1, 1, 1], f32>
}

// RUN: fuse-opt %s --split-input-file --verify-diagnostics

func.func @floats(%keys: tensor<4xf32>, %into: tensor<4xi64>) {
  // expected-error @below {{the keys and the destination must be of i64}}
  %0 = fuse.order %keys into %into : tensor<4xf32> into tensor<4xi64>
  return
}

// -----

func.func @ranks(%keys: tensor<2x4xi64>, %into: tensor<4xi64>) {
  // expected-error @below {{must have one rank}}
  %0 = fuse.order %keys into %into : tensor<2x4xi64> into tensor<4xi64>
  return
}

// -----

func.func @longer(%keys: tensor<4xi64>, %into: tensor<5xi64>) {
  // expected-error @below {{its rows may be shorter}}
  %0 = fuse.order %keys into %into : tensor<4xi64> into tensor<5xi64>
  return
}

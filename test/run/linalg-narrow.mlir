// RUN: fuse-run %s --function rounds --check --summary | FileCheck %s
// RUN: fuse-run %s --function rounds --mode reference | FileCheck %s
// RUN: not fuse-run %s --function untranslatable 2>&1 | FileCheck %s --check-prefix=ERROR

// Arithmetic in bf16 itself rounds to nearest even: 257 goes down, and 259 up.
// CHECK: 256{{[., 0]*}} 260
func.func @rounds() -> tensor<2xbf16> {
  %x = arith.constant dense<[256.0, 258.0]> : tensor<2xbf16>
  %one = arith.constant dense<1.0> : tensor<2xbf16>
  %y = linalg.add ins(%x, %one : tensor<2xbf16>, tensor<2xbf16>) outs(%x : tensor<2xbf16>) -> tensor<2xbf16>
  return %y : tensor<2xbf16>
}

// What no pass can lower is an error at its own line.
func.func @untranslatable(%x: tensor<4xi16>) -> tensor<4xi16> {
  // ERROR: linalg-narrow.mlir:[[@LINE+1]]:{{[0-9]+}}: {{.*}}linalg.softmax
  %y = linalg.softmax dimension(0) ins(%x : tensor<4xi16>) outs(%x : tensor<4xi16>) -> tensor<4xi16>
  return %y : tensor<4xi16>
}

// RUN: fuse-opt %s --split-input-file --verify-diagnostics --fuse-prepare-linalg

// expected-error @below {{argument 0 has type tensor<4xi9>}}
func.func @argument(%x: tensor<4xi9>) {
  return
}

// -----
// expected-error @below {{result 0 has type tensor<4xi9>}}
func.func @result() -> tensor<4xi9> {
  %x = tensor.empty() : tensor<4xi9>
  return %x : tensor<4xi9>
}

// -----
// expected-error @below {{the size of argument 0 overflows 64 bits}}
func.func @overflow(%x: tensor<4294967296x4294967296xf32>) {
  return
}

// -----
func.func @size_from_data(%x: tensor<index>) -> tensor<?xf32> {
  %size = tensor.extract %x[] : tensor<index>
  %y = tensor.empty(%size) : tensor<?xf32>
  // expected-error @below {{the sizes of result 0 do not follow from those of the arguments}}
  return %y : tensor<?xf32>
}

// -----
// expected-error @below {{the function has several blocks; use scf for control flow}}
func.func @blocks() {
  cf.br ^next
^next:
  return
}

// -----
func.func private @external()

func.func @call() {
  // expected-error @below {{the callee cannot be inlined: it is recursive, or has no body}}
  call @external() : () -> ()
  return
}

// -----
func.func @nested_call_out(%condition: i1) {
  scf.if %condition {
    // expected-error @below {{a call-out on builtin tensors needs a signature, and cannot be nested}}
    fuse.call_out "print"() {signature = () -> ()} : () -> ()
  }
  return
}

// -----

func.func @elided() -> tensor<4xf32> {
  // expected-error @+1 {{the constant needs 16 bytes, but its resource has 0: the file was written without it}}
  %x = arith.constant dense_resource<__elided__> : tensor<4xf32>
  return %x : tensor<4xf32>
}

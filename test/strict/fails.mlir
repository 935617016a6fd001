// RUN: fuse-opt %s --split-input-file --verify-diagnostics --fuse-fusion-pipeline

!t = !fuse.tensor<[64, 64], f32>
!row = !fuse.tensor<[64], f32>

fuse.graph @two_axes(%x: !t) -> !t {
  // expected-error @below {{Found multiple fusions: the strict region compiles to 2 kernels}}
  %y = fuse.strict -> !t {
    // expected-note-re @below {{kernel 1 has {{.*}}; its value is stored because the consumer already reduces over other dimensions}}
    %columns = fuse.sum %x {dims = [0]} : (!t) -> !row
    %rows = fuse.softmax %x {dim = 1} : (!t) -> !t
    // expected-note-re @below {{kernel 2 has {{.*}}fails.mlir:11:13, {{.*}}fails.mlir:13:12; its value is stored because it is a result}}
    %sum = fuse.add %rows, %columns : (!t, !row) -> !t
    fuse.yield %sum : !t
  }
  fuse.return %y : !t
}

// -----
!t = !fuse.tensor<[4], f32>

// Neither has a schema.
fuse.graph @unfused(%x: !t, %c: i1) -> !t {
  // expected-error @below {{Found unfused operators: the strict region leaves 2 outside its kernel}}
  %y = fuse.strict -> !t {
    // expected-note @below {{my.op(f32[4]) -> (f32[4]): it is written in Python}}
    %a = fuse.call_out "my.op"(%x) {reason = "it is written in Python"} : (!t) -> !t
    // expected-note @below {{fuse.if(bool) -> (f32[4]): it chooses which kernels run}}
    %b = fuse.if %c : i1 -> !t {
      fuse.yield %a : !t
    } else {
      fuse.yield %x : !t
    }
    fuse.yield %b : !t
  }
  fuse.return %y : !t
}

// -----
!t = !fuse.tensor<[4], f32>

fuse.graph @deep(%x: !t, %c: i1) -> !t {
  %y = fuse.while(%x : !t) -> !t {
  ^test(%a: !t):
    fuse.yield %c : i1
  } do {
  ^step(%a: !t):
    fuse.if %c : i1 {
      // expected-error @below {{Found unfused operators}}
      fuse.strict {
        // expected-note @below {{print(f32[4]) -> ()}}
        fuse.call_out "print"(%a) : (!t) -> ()
        fuse.yield
      }
      fuse.yield
    } else {
      fuse.yield
    }
    fuse.yield %a : !t
  }
  fuse.return %y : !t
}

// -----
!t = !fuse.tensor<[64, 64], f32>

// The product after the region is merged into the first, which stays in the region.
fuse.graph @survives_merging(%x: !t) -> (!t, !t) {
  // expected-error @below {{Found multiple fusions}}
  %y = fuse.strict -> !t {
    // expected-note-re @below {{kernel 1 has {{.*}}mlir:{{.*}}, {{.*}}mlir:}}
    %a = fuse.matmul %x, %x : (!t, !t) -> !t
    // expected-note @below {{kernel 2 has}}
    %b = fuse.matmul %a, %x : (!t, !t) -> !t
    fuse.yield %b : !t
  }
  %again = fuse.matmul %x, %x : (!t, !t) -> !t
  fuse.return %y, %again : !t, !t
}

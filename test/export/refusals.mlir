// What cannot be exported is refused with its cause, and leaves no file.
// RUN: rm -rf %t && mkdir -p %t/out && cd %t
// RUN: %npy write three.npy '<f4' 3 1,2,3
// RUN: %npy write two.npy '<f4' 2 1,2
// RUN: %npy write whole.npy '<i4' 2 1,2
// DEFINE: %{weighted} = not fuse-run %s --function weighted
// RUN: not fuse-run %s --function calls --export out/x 2> errors
// RUN: %{weighted} --export out/x 2>> errors
// RUN: %{weighted} --export out/x --weight three.npy 2>> errors
// RUN: %{weighted} --export out/x --weight whole.npy 2>> errors
// RUN: %{weighted} --export nowhere/x --weight two.npy 2>> errors
// RUN: %{weighted} --export out/ --weight two.npy 2>> errors
// RUN: %{weighted} --weight two.npy 2>> errors
// DEFINE: %{whole} = %{weighted} --export out/x --weight two.npy
// RUN: %{whole} --cpu x86-64,aarch64 2>> errors
// RUN: %{whole} --cpu x86-64, 2>> errors
// RUN: %{whole} --cpu x86-64,abacus 2>> errors
// RUN: %{whole} --state two.npy 2>> errors
// RUN: %{whole} --state 2=two.npy 2>> errors
// RUN: %{whole} --state 1=two.npy 2>> errors
// RUN: %{whole} --state 0=two.npy --state 0=two.npy 2>> errors
// RUN: %{whole} --state 0=three.npy 2>> errors
// RUN: not fuse-run %s --function growing --export out/x --state 0=two.npy 2>> errors
// RUN: not fuse-run %s --function twins --export out/x 2>> errors
// RUN: not fuse-run %s --function beyond --export out/x --weight two.npy 2>> errors
// RUN: mkdir out/x.h
// RUN: %{weighted} --export out/x --weight two.npy 2>> errors
// RUN: FileCheck %s < errors
// RUN: ls out | count 1

// CHECK:      a graph with call-outs cannot be exported, and this calls out to median: no op does it
// CHECK-NEXT: the graph has 1 frozen inputs, but the number of weights is 0
// CHECK-NEXT: weight 0 ('w') has size 3 in dimension 0, but the graph has 2
// CHECK-NEXT: weight 0 ('w') is i32, but the graph has f32
// CHECK-NEXT: nowhere/x.weights: No such file
// CHECK-NEXT: must end with a name
// CHECK-NEXT: --weight needs --export
// CHECK-NEXT: the CPUs 'x86-64' and 'generic' have different architectures
// CHECK-NEXT: the list of CPUs 'x86-64,' has an empty name
// CHECK-NEXT: unknown CPU 'abacus'
// CHECK-NEXT: --state needs the position of an input and a file
// CHECK-NEXT: state 0 is input 2, but the graph has 2 inputs
// CHECK-NEXT: state 0 is input 1, which is frozen
// CHECK-NEXT: state 1 is input 0, which is another state
// CHECK-NEXT: state 0 ('x') has size 3 in dimension 0, but the graph has 2
// CHECK-NEXT: input 0 is state 0, so its sizes and strides cannot be symbolic
// CHECK-NEXT: inputs 0 and 1 are both named 'x'
// CHECK-NEXT: refusals.mlir:{{.*}} out of
// CHECK-NEXT: out/x.h: Is a directory

// Any file name gives an identifier.
// RUN: fuse-run %s --function weighted --weight two.npy --export '3 "é".v2'
// RUN: grep 'FuseExported model_3______v2_exported;' '3 "é".v2.h'

// And any name of a tensor leaves the header C.
// RUN: fuse-run %s --function named --export named
// RUN: FileCheck %s --check-prefix=NAMES < named.h
// RUN: %cc -Wall -Werror -trigraphs -fsyntax-only -I%source/capi/include -x c /dev/null -include named.h
// NAMES: input 0 "a\012#error \042\077\077/": f32[2]
// NAMES: named_input_a_b = 1,
// NAMES: named_input_a_b_2 = 2,
// NAMES: named_output_a_b = 0,

!t = !fuse.tensor<[2], f32>

fuse.graph @calls(%x: !t) -> !t {
  %y = fuse.call_out "median"(%x) {reason = "no op does it"} : (!t) -> !t
  fuse.return %y : !t
}

fuse.graph @weighted(%x: !t, %w: !t {fuse.frozen}) -> !t {
  %y = fuse.mul %x, %w : (!t, !t) -> !t
  fuse.return %y : !t
}

fuse.graph @growing(%x: !fuse.tensor<[n], f32>) -> !fuse.tensor<[n], f32> {
  fuse.return %x : !fuse.tensor<[n], f32>
}

fuse.graph @twins(%x: !t {fuse.name = "x"}, %y: !t {fuse.name = "x"}) -> !t {
  fuse.return %x : !t
}

fuse.graph @named(%x: !t {fuse.name = "a\0A#error \22??/"}, %y: !t {fuse.name = "a.b"}, %z: !t {fuse.name = "a b"})
    -> (!t {fuse.name = "a.b"}) {
  fuse.return %x : !t
}

// Work on weights alone is done by the export, so it fails there.
fuse.graph @beyond(%x: !t, %w: !t {fuse.frozen}) -> !t {
  %five = fuse.constant 5 : i64
  %whole = fuse.cast %w {dtype = i64} : (!t) -> !fuse.tensor<[2], i64>
  %picks = fuse.add %whole, %five : (!fuse.tensor<[2], i64>, i64) -> !fuse.tensor<[2], i64>
  %picked = fuse.index_select %w, %picks {dim = 0} : (!t, !fuse.tensor<[2], i64>) -> !t
  %sorted:2 = fuse.sort %picked {dim = 0} : (!t) -> (!t, !fuse.tensor<[2], i64>)
  %y = fuse.mul %x, %sorted#0 : (!t, !t) -> !t
  fuse.return %y : !t
}

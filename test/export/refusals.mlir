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
// RUN: mkdir out/x.h
// RUN: %{weighted} --export out/x --weight two.npy 2>> errors
// RUN: FileCheck %s < errors
// RUN: ls out | count 1

// CHECK:      a graph with call-outs cannot be exported, and this calls out to median: no op does it
// CHECK-NEXT: the graph has 1 frozen inputs, but the number of weights is 0
// CHECK-NEXT: weight 0 has size 3 in dimension 0, but the graph has 2
// CHECK-NEXT: weight 0 is i32, but the graph has f32
// CHECK-NEXT: nowhere/x.weights: No such file
// CHECK-NEXT: must end with a name
// CHECK-NEXT: --weight needs --export
// CHECK-NEXT: out/x.h: Is a directory

// Any file name gives an identifier.
// RUN: fuse-run %s --function weighted --weight two.npy --export '3 "é".v2'
// RUN: grep 'FuseExported model_3______v2_exported;' '3 "é".v2.h'

!t = !fuse.tensor<[2], f32>

fuse.graph @calls(%x: !t) -> !t {
  %y = fuse.call_out "median"(%x) {reason = "no op does it"} : (!t) -> !t
  fuse.return %y : !t
}

fuse.graph @weighted(%x: !t, %w: !t {fuse.frozen}) -> !t {
  %y = fuse.mul %x, %w : (!t, !t) -> !t
  fuse.return %y : !t
}

// RUN: fuse-opt %s --split-input-file --fuse-set-target=cpu=skylake-avx512 --fuse-lower --fuse-prepare-linalg \
// RUN:   --fuse-form-kernels --fuse-bufferize --fuse-vectorize | FileCheck %s

// CHECK-LABEL: @fuse.run.whole_vectors_need_no_mask
// CHECK-NOT: masked
// CHECK: llvm.store {{.*}} vector<{{[0-9]+}}xf32>
// CHECK-NOT: masked
fuse.graph @whole_vectors_need_no_mask(%x: !fuse.tensor<[4096], f32>) -> !fuse.tensor<[4096], f32> {
  %y = fuse.neg %x : (!fuse.tensor<[4096], f32>) -> !fuse.tensor<[4096], f32>
  fuse.return %y : !fuse.tensor<[4096], f32>
}

// -----
// CHECK-LABEL: @fuse.run.exp_is_inlined
// CHECK-NOT: math.exp
// CHECK-NOT: Sleef
fuse.graph @exp_is_inlined(%x: !fuse.tensor<[4096], f32>) -> !fuse.tensor<[4096], f32> {
  %y = fuse.exp %x : (!fuse.tensor<[4096], f32>) -> !fuse.tensor<[4096], f32>
  fuse.return %y : !fuse.tensor<[4096], f32>
}

// -----
// CHECK-LABEL: @fuse.run.tan_calls_sleef
// CHECK: call @Sleef_tanf16{{.*}} -> vector<16xf32>
fuse.graph @tan_calls_sleef(%x: !fuse.tensor<[4096], f32>) -> !fuse.tensor<[4096], f32> {
  %y = fuse.tan %x : (!fuse.tensor<[4096], f32>) -> !fuse.tensor<[4096], f32>
  fuse.return %y : !fuse.tensor<[4096], f32>
}

// -----
// CHECK-LABEL: @fuse.run.rows_are_tasks
// CHECK: fuse.launch{{.*}} tasks = "n"
// CHECK: scf.for {{.*}} iter_args{{.*}} -> (vector<{{[0-9]+}}xf32>
fuse.graph @rows_are_tasks(%x: !fuse.tensor<[n, 768], f32>) -> !fuse.tensor<[n, 768], f32> {
  %y = fuse.softmax %x {dim = 1} : (!fuse.tensor<[n, 768], f32>) -> !fuse.tensor<[n, 768], f32>
  fuse.return %y : !fuse.tensor<[n, 768], f32>
}

// -----
// Partial sums, and then their sum.
// CHECK-LABEL: @fuse.run.long_sum_has_two_phases
// CHECK: phases = [{function = @{{[^}]*}}}, {function = @{{[^}]*}} tasks = 1 :
fuse.graph @long_sum_has_two_phases(%x: !fuse.tensor<[4000000], f32>) -> !fuse.tensor<[], f32> {
  %y = fuse.sum %x : (!fuse.tensor<[4000000], f32>) -> !fuse.tensor<[], f32>
  fuse.return %y : !fuse.tensor<[], f32>
}

// -----
!t = !fuse.tensor<[64], f32>

// CHECK-LABEL: @fuse.run.equal_kernels_share_code
// CHECK: fuse.launch{{.*}}function = [[KERNEL:@[^,]+]],
// CHECK: fuse.launch{{.*}}function = [[KERNEL]],
fuse.graph @equal_kernels_share_code(%x: !t) -> !t {
  %a = fuse.exp %x : (!t) -> !t
  %b = fuse.call_out "sort"(%a) : (!t) -> !t
  %y = fuse.exp %b : (!t) -> !t
  fuse.return %y : !t
}

// The first call's sizes do not fix the schedule. A kernel lists the schedules of its hinted sizes first.
// RUN: fuse-opt %s --split-input-file --fuse-set-target=cpu=skylake-avx512 --fuse-lower --fuse-prepare-linalg \
// RUN:   --fuse-match-attention --fuse-arrange --fuse-form-kernels --fuse-bufferize --fuse-select-schedules | FileCheck %s
// RUN: %run-each %s --check --size n=1
// RUN: %run-each %s --check --size n=4
// RUN: %run-each %s --check --size n=5
// RUN: %run-each %s --check --size n=9
// RUN: %run-each %s --check --size n=33
// RUN: %run-each %s --check --size n=130

// Short rows are the lanes of vectors, and long ones are not.
// CHECK-LABEL: @fuse.run.short_first
// CHECK: schedules = [#fuse.schedule<{{[a-z_]+}}, vectorize = [[SHORT:.[0-9 ,]+.]],
// CHECK-NOT: vectorize = [[SHORT]],{{[^>]*}}>]
!scores = !fuse.tensor<[12, n, n], f32>
fuse.graph @short_first(%x: !scores) -> !scores attributes {fuse.hints = {n = 5}} {
  %y = fuse.softmax %x {dim = 2} : (!scores) -> !scores
  fuse.return %y : !scores
}

// -----

// CHECK-LABEL: @fuse.run.token_first
// CHECK: schedules = [#fuse.schedule<dots, {{.*}} #fuse.schedule<gemm
!rows = !fuse.tensor<[n, 256], f32>
!weights = !fuse.tensor<[256, 256], f32, strides [1, 256]>
fuse.graph @token_first(%x: !rows, %w: !weights) -> !rows attributes {fuse.hints = {n = 2}} {
  %y = fuse.matmul %x, %w : (!rows, !weights) -> !rows
  fuse.return %y : !rows
}

// -----

// CHECK-LABEL: @fuse.run.prompt_first
// CHECK: schedules = [#fuse.schedule<attention, {{.*}} #fuse.schedule<decode_attention
!queries = !fuse.tensor<[1, 2, n, 16], f32>
!keys = !fuse.tensor<[1, 2, 90, 16], f32>
fuse.graph @prompt_first(%q: !queries, %k: !keys, %v: !keys) -> !queries attributes {fuse.hints = {n = 512}} {
  %y, %unused = fuse.attention %q, %k, %v : (!queries, !keys, !keys) -> (!queries, !fuse.tensor<[1, 2, n], f32>)
  fuse.return %y : !queries
}

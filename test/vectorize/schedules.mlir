// Each schedule shows in the code for AVX-512, and agrees with the reference on this CPU and on SSE2.
// RUN: fuse-opt %s --split-input-file --fuse-set-target=cpu=skylake-avx512 --fuse-lower --fuse-prepare-linalg \
// RUN:   --fuse-form-kernels --fuse-bufferize --fuse-vectorize | FileCheck %s --implicit-check-not=masked.gather
// RUN: %run-each %s --check
// RUN: %if x86_64 %{ %run-each %s --check --cpu x86-64 %}

// A transposed operand is shuffled in blocks.
// CHECK-LABEL: @fuse.run.transposed_tiles
// CHECK-COUNT-64: vector.shuffle
fuse.graph @transposed_tiles(%a: !fuse.tensor<[45, 300], f32>, %b: !fuse.tensor<[300, 45], f32>)
    -> !fuse.tensor<[45, 300], f32> {
  %t = fuse.permute %b {dims = [1, 0]}
      : (!fuse.tensor<[300, 45], f32>) -> !fuse.tensor<[45, 300], f32>
  %y = fuse.add %a, %t
      : (!fuse.tensor<[45, 300], f32>, !fuse.tensor<[45, 300], f32>) -> !fuse.tensor<[45, 300], f32>
  fuse.return %y : !fuse.tensor<[45, 300], f32>
}

// -----

// A tall tile takes several blocks, of which the last may be partly or wholly past the end.
// CHECK-LABEL: @fuse.run.tall_tiles
// CHECK-COUNT-128: vector.shuffle
fuse.graph @tall_tiles(%a: !fuse.tensor<[37, 519], f32>, %b: !fuse.tensor<[37, 531], f32>)
    -> (!fuse.tensor<[519, 37], f32>, !fuse.tensor<[531, 37], f32>) {
  %s = fuse.permute %a {dims = [1, 0]} : (!fuse.tensor<[37, 519], f32>) -> !fuse.tensor<[519, 37], f32>
  %t = fuse.permute %b {dims = [1, 0]} : (!fuse.tensor<[37, 531], f32>) -> !fuse.tensor<[531, 37], f32>
  fuse.return %s, %t : !fuse.tensor<[519, 37], f32>, !fuse.tensor<[531, 37], f32>
}

// -----

// An operand that rows are reduced from is transposed too.
// CHECK-LABEL: @fuse.run.transposed_rows
// CHECK-COUNT-64: vector.shuffle
fuse.graph @transposed_rows(%a: !fuse.tensor<[2, 100, 45], f32>)
    -> !fuse.tensor<[2, 45, 100], f32> {
  %t = fuse.permute %a {dims = [0, 2, 1]}
      : (!fuse.tensor<[2, 100, 45], f32>) -> !fuse.tensor<[2, 45, 100], f32>
  %y = fuse.softmax %t {dim = 2}
      : (!fuse.tensor<[2, 45, 100], f32>) -> !fuse.tensor<[2, 45, 100], f32>
  fuse.return %y : !fuse.tensor<[2, 45, 100], f32>
}

// -----

// A weight matrix is packed, and six rows of 64 columns accumulate at once.
// CHECK-LABEL: @fuse.run.packed_panel
// CHECK: scratch = {{[1-9]}}
// CHECK-COUNT-24: llvm.intr.fmuladd{{.*}} -> vector<16xf32>
fuse.graph @packed_panel(%x: !fuse.tensor<[53, 70], f32>, %w: !fuse.tensor<[150, 70], f32>)
    -> !fuse.tensor<[53, 150], f32> {
  %t = fuse.permute %w {dims = [1, 0]}
      : (!fuse.tensor<[150, 70], f32>) -> !fuse.tensor<[70, 150], f32>
  %y = fuse.matmul %x, %t
      : (!fuse.tensor<[53, 70], f32>, !fuse.tensor<[70, 150], f32>) -> !fuse.tensor<[53, 150], f32>
  fuse.return %y : !fuse.tensor<[53, 150], f32>
}

// -----

// With one row, nothing would reuse a panel.
// CHECK-LABEL: @fuse.run.one_row_is_not_packed
// CHECK: scratch = 0
fuse.graph @one_row_is_not_packed(%x: !fuse.tensor<[1, 70], f32>, %w: !fuse.tensor<[150, 70], f32>)
    -> !fuse.tensor<[1, 150], f32> {
  %t = fuse.permute %w {dims = [1, 0]}
      : (!fuse.tensor<[150, 70], f32>) -> !fuse.tensor<[70, 150], f32>
  %y = fuse.matmul %x, %t
      : (!fuse.tensor<[1, 70], f32>, !fuse.tensor<[70, 150], f32>) -> !fuse.tensor<[1, 150], f32>
  fuse.return %y : !fuse.tensor<[1, 150], f32>
}

// -----

// Any function of two streams gets a register tile, not only their product.
// CHECK-LABEL: @fuse.run.distances
// CHECK-COUNT-24: arith.subf {{.*}} vector<16xf32>
fuse.graph @distances(%a: !fuse.tensor<[30, 1, 37], f32>, %b: !fuse.tensor<[70, 37], f32>)
    -> !fuse.tensor<[30, 70], f32> {
  %d = fuse.sub %a, %b
      : (!fuse.tensor<[30, 1, 37], f32>, !fuse.tensor<[70, 37], f32>) -> !fuse.tensor<[30, 70, 37], f32>
  %s = fuse.mul %d, %d
      : (!fuse.tensor<[30, 70, 37], f32>, !fuse.tensor<[30, 70, 37], f32>) -> !fuse.tensor<[30, 70, 37], f32>
  %y = fuse.sum %s {dims = [2]}
      : (!fuse.tensor<[30, 70, 37], f32>) -> !fuse.tensor<[30, 70], f32>
  fuse.return %y : !fuse.tensor<[30, 70], f32>
}

// -----

// Long columns are totalled in f64, in scratch space.
// CHECK-LABEL: @fuse.run.swept_columns
// CHECK: scratch = {{[1-9]}}
// CHECK: llvm.store {{.*}} vector<{{[0-9]+}}xf64>
fuse.graph @swept_columns(%x: !fuse.tensor<[75, 1100], f32>)
    -> (!fuse.tensor<[1100], f32>, !fuse.tensor<[1100], f32>) {
  %m = fuse.mean %x {dims = [0]}
      : (!fuse.tensor<[75, 1100], f32>) -> !fuse.tensor<[1100], f32>
  %v = fuse.var %x {dims = [0]}
      : (!fuse.tensor<[75, 1100], f32>) -> !fuse.tensor<[1100], f32>
  fuse.return %m, %v : !fuse.tensor<[1100], f32>, !fuse.tensor<[1100], f32>
}

// -----

// A softmax over columns is one kernel too, with a buffer for its exponentials.
// CHECK-LABEL: @fuse.run.buffered_columns
// CHECK: fuse.launch
// CHECK-SAME: scratch = {{[1-9]}}
// CHECK-NEXT: return
fuse.graph @buffered_columns(%x: !fuse.tensor<[3, 21, 333], f32>)
    -> !fuse.tensor<[3, 21, 333], f32> {
  %y = fuse.softmax %x {dim = 1}
      : (!fuse.tensor<[3, 21, 333], f32>) -> !fuse.tensor<[3, 21, 333], f32>
  fuse.return %y : !fuse.tensor<[3, 21, 333], f32>
}

// -----

// A concatenation is cut where its source changes, so nothing selects between the two.
// CHECK-LABEL: @fuse.run.symbolic_seam
// CHECK-NOT: arith.select
// CHECK: return
// CHECK-NOT: arith.select
fuse.graph @symbolic_seam(%a: !fuse.tensor<[r, m], f32>, %b: !fuse.tensor<[r, n], f32>)
    -> !fuse.tensor<[r, "m + n"], f32> {
  %y = fuse.cat %a, %b {dim = 1}
      : (!fuse.tensor<[r, m], f32>, !fuse.tensor<[r, n], f32>) -> !fuse.tensor<[r, "m + n"], f32>
  fuse.return %y : !fuse.tensor<[r, "m + n"], f32>
}

// -----

// A large stream is prefetched, for reading and for writing.
// CHECK-LABEL: @fuse.run.streams
// CHECK: llvm.intr.prefetch{{.*}} rw = 0
// CHECK: llvm.intr.prefetch{{.*}} rw = 1
fuse.graph @streams(%x: !fuse.tensor<[100001], f32>)
    -> !fuse.tensor<[100001], f32> {
  %y = fuse.neg %x
      : (!fuse.tensor<[100001], f32>) -> !fuse.tensor<[100001], f32>
  fuse.return %y : !fuse.tensor<[100001], f32>
}

// -----

// Windows are proved to be inside a plane of symbolic size, and are read as whole vectors.
// CHECK-LABEL: @fuse.run.symbolic_windows
// CHECK-NOT: arith.cmpi sge
// CHECK: vector.shuffle
// CHECK-NOT: arith.cmpi sge
!planes = !fuse.tensor<[2, 3, n, n], f32>
!pooled = !fuse.tensor<[2, 3, "(n + 1)//2 - 1", "(n + 1)//2 - 1"], f32>
!positions = !fuse.tensor<[2, 3, "(n + 1)//2 - 1", "(n + 1)//2 - 1"], i64>
fuse.graph @symbolic_windows(%x: !planes) -> !pooled {
  %y, %at = fuse.max_pool2d %x {window = [3], stride = [2]} : (!planes) -> (!pooled, !positions)
  fuse.return %y : !pooled
}

// -----

// A running sum is made along lanes, and so are the reductions before it.
// CHECK-LABEL: @fuse.run.running_rows
// CHECK: arith.addf {{.*}} : vector<16xf64>
fuse.graph @running_rows(%a: !fuse.tensor<[50, 203], f32>) -> !fuse.tensor<[50, 203], f32> {
  %p = fuse.softmax %a {dim = 1} : (!fuse.tensor<[50, 203], f32>) -> !fuse.tensor<[50, 203], f32>
  %y = fuse.cumsum %p {dim = 1} : (!fuse.tensor<[50, 203], f32>) -> !fuse.tensor<[50, 203], f32>
  fuse.return %y : !fuse.tensor<[50, 203], f32>
}

// -----

// The channels of whole pixels are read and written together, so only the tail has masks.
// CHECK-LABEL: @fuse.run.interleaved_channels
// CHECK-NOT: masked
// CHECK: llvm.load {{.*}} -> vector<{{48|96|192}}xf32>
// CHECK-NOT: masked
// CHECK: llvm.store {{.*}} : vector<{{48|96|192}}xf32>
!pixels = !fuse.tensor<[1001, 3], f32>
fuse.graph @interleaved_channels(%x: !pixels, %gains: !fuse.tensor<[3], f32>) -> !pixels {
  %y = fuse.mul %x, %gains : (!pixels, !fuse.tensor<[3], f32>) -> !pixels
  fuse.return %y : !pixels
}

// -----

// A block of 16 short rows goes through each stage: 16 maxima, 16 sums, and 16 padded rows of weights.
// CHECK-LABEL: @fuse.run.row_blocks
// CHECK: scratch = 4288
!rows = !fuse.tensor<[160, 49], f32>
fuse.graph @row_blocks(%x: !rows) -> !rows {
  %y = fuse.softmax %x {dim = 1} : (!rows) -> !rows
  fuse.return %y : !rows
}

// -----

// The last block is short, and statistics are results too.
// CHECK-LABEL: @fuse.run.symbolic_row_blocks
!batches = !fuse.tensor<[3, n, 37], f32>
!statistic = !fuse.tensor<[3, n, 1], f32>
fuse.graph @symbolic_row_blocks(%x: !batches) -> (!batches, !statistic, !statistic) {
  %e = fuse.exp %x : (!batches) -> !batches
  %y:3 = fuse.layer_norm %e {shape = [37], eps = 0.001} : (!batches) -> (!batches, !statistic, !statistic)
  fuse.return %y#0, %y#1, %y#2 : !batches, !statistic, !statistic
}

// -----

// Rows that are stored as columns are reduced in one phase, and transposed by tiles in the next.
// CHECK-LABEL: @fuse.run.turned_rows
// CHECK-NOT: masked.scatter
// CHECK-COUNT-64: vector.shuffle
// CHECK-NOT: masked.scatter
!tokens = !fuse.tensor<[2, 301, 70], f32>
fuse.graph @turned_rows(%x: !tokens) -> (!fuse.tensor<[2, 70, 301], f32>, !fuse.tensor<[2, 301], f32>) {
  %p = fuse.softmax %x {dim = 2} : (!tokens) -> !tokens
  %y = fuse.permute %p {dims = [0, 2, 1]} : (!tokens) -> !fuse.tensor<[2, 70, 301], f32>
  %total = fuse.sum %x {dims = [2]} : (!tokens) -> !fuse.tensor<[2, 301], f32>
  fuse.return %y, %total : !fuse.tensor<[2, 70, 301], f32>, !fuse.tensor<[2, 301], f32>
}

// -----

// Nine loads lie with their channels last, so the one result is transposed, and not they.
// CHECK-LABEL: @fuse.run.turned_pooling
// CHECK-NOT: masked.scatter
// CHECK-COUNT-64: vector.shuffle
// CHECK-NOT: masked.scatter
!channels_last = !fuse.tensor<[2, 75, 9, 141], f32, strides [95175, 1, 10575, 75]>
!maxima = !fuse.tensor<[2, 75, 5, 71], f32>
fuse.graph @turned_pooling(%x: !channels_last) -> !maxima {
  %y:2 = fuse.max_pool2d %x {window = [3], stride = [2], padding = [1]}
      : (!channels_last) -> (!maxima, !fuse.tensor<[2, 75, 5, 71], i64>)
  fuse.return %y#0 : !maxima
}

// -----

// The same for results of different widths, with symbolic sizes.
// CHECK-LABEL: @fuse.run.turned_results
!by_columns = !fuse.tensor<[n, m], f32, strides [1, n]>
!by_rows = !fuse.tensor<[n, m], f32>
!truths = !fuse.tensor<[n, m], i1>
fuse.graph @turned_results(%a: !by_columns, %b: !by_columns, %c: !by_columns) -> (!by_rows, !truths) {
  %product = fuse.mul %a, %b : (!by_columns, !by_columns) -> !by_rows
  %less = fuse.lt %product, %c : (!by_rows, !by_columns) -> !truths
  fuse.return %product, %less : !by_rows, !truths
}

// -----

// One result lies as the input does, and the other is transposed by tiles.
// CHECK-LABEL: @fuse.run.results_in_both_orders
// CHECK-NOT: masked.scatter
!matrix = !fuse.tensor<[250, 201], f32>
!matrix_turned = !fuse.tensor<[201, 250], f32>
fuse.graph @results_in_both_orders(%x: !matrix) -> (!matrix, !matrix_turned) {
  %p = fuse.softmax %x {dim = 1} : (!matrix) -> !matrix
  %turned = fuse.permute %p {dims = [1, 0]} : (!matrix) -> !matrix_turned
  fuse.return %p, %turned : !matrix, !matrix_turned
}

// A graph for each strategy, at awkward sizes. The decisions for AVX-512 are checked here as text, and the code by
// running it. test_candidates.c runs every candidate of these graphs, and varies the sizes of those named `symbolic`.
// DEFINE: %{buffers} = fuse-opt %s --fuse-set-target=cpu=skylake-avx512 --fuse-lower --fuse-prepare-linalg \
// DEFINE:   --fuse-match-attention --fuse-arrange --fuse-form-kernels --fuse-bufferize
// RUN: %{buffers} --fuse-select-schedules -o %t.selected
// RUN: FileCheck %s < %t.selected
// RUN: %run-each %s --check
// RUN: %if x86_64 %{ %run-each %s --check --cpu x86-64 %}

// Printed and parsed schedules give the same code as one run, and it has no gather or scatter.
// RUN: %{buffers} --fuse-vectorize -o %t.direct
// RUN: fuse-opt %t.selected --fuse-select-schedules --fuse-vectorize | diff - %t.direct
// RUN: not grep -e masked.gather -e masked.scatter %t.direct

// A transposed operand is shuffled in blocks, which stay in registers.
// CHECK-LABEL: @fuse.run.transposed_blocks(
// CHECK: #fuse.schedule<transposed_blocks, vectorize = [1], rows = 16, columns = 160>
fuse.graph @transposed_blocks(%a: !fuse.tensor<[45, 300], f32>, %b: !fuse.tensor<[300, 45], f32>)
    -> !fuse.tensor<[45, 300], f32> {
  %t = fuse.permute %b {dims = [1, 0]}
      : (!fuse.tensor<[300, 45], f32>) -> !fuse.tensor<[45, 300], f32>
  %y = fuse.add %a, %t
      : (!fuse.tensor<[45, 300], f32>, !fuse.tensor<[45, 300], f32>) -> !fuse.tensor<[45, 300], f32>
  fuse.return %y : !fuse.tensor<[45, 300], f32>
}

// The streams run along the longer side.
// CHECK-LABEL: @fuse.run.tall_blocks(
// CHECK: #fuse.schedule<transposed_blocks, vectorize = [1], rows = 160, columns = 16>
fuse.graph @tall_blocks(%a: !fuse.tensor<[48, 301], f32>) -> !fuse.tensor<[301, 48], f32> {
  %t = fuse.permute %a {dims = [1, 0]} : (!fuse.tensor<[48, 301], f32>) -> !fuse.tensor<[301, 48], f32>
  fuse.return %t : !fuse.tensor<[301, 48], f32>
}

// More work than that reads it from a tile.
// CHECK-LABEL: @fuse.run.transposed_tiles(
// CHECK: #fuse.schedule<packed_tiles, vectorize = [1], prefetch = all, rows = 16, columns = 256
fuse.graph @transposed_tiles(%a: !fuse.tensor<[45, 300], f32>, %b: !fuse.tensor<[300, 45], f32>)
    -> !fuse.tensor<[45, 300], f32> {
  %t = fuse.permute %b {dims = [1, 0]}
      : (!fuse.tensor<[300, 45], f32>) -> !fuse.tensor<[45, 300], f32>
  %e = fuse.exp %t : (!fuse.tensor<[45, 300], f32>) -> !fuse.tensor<[45, 300], f32>
  %y = fuse.add %a, %e
      : (!fuse.tensor<[45, 300], f32>, !fuse.tensor<[45, 300], f32>) -> !fuse.tensor<[45, 300], f32>
  fuse.return %y : !fuse.tensor<[45, 300], f32>
}

// A tall tile takes several blocks, of which the last may be partly or wholly past the end.
// CHECK-LABEL: @fuse.run.tall_tiles(
// CHECK: #fuse.schedule<packed_tiles
fuse.graph @tall_tiles(%a: !fuse.tensor<[37, 519], i8>, %b: !fuse.tensor<[37, 531], i8>)
    -> (!fuse.tensor<[519, 37], i8>, !fuse.tensor<[531, 37], i8>) {
  %s = fuse.permute %a {dims = [1, 0]} : (!fuse.tensor<[37, 519], i8>) -> !fuse.tensor<[519, 37], i8>
  %t = fuse.permute %b {dims = [1, 0]} : (!fuse.tensor<[37, 531], i8>) -> !fuse.tensor<[531, 37], i8>
  fuse.return %s, %t : !fuse.tensor<[519, 37], i8>, !fuse.tensor<[531, 37], i8>
}

// An operand that rows are reduced from is transposed too.
// CHECK-LABEL: @fuse.run.transposed_rows(
// CHECK: #fuse.schedule<transposed_rows, {{.*}} blocks = true
fuse.graph @transposed_rows(%a: !fuse.tensor<[2, 100, 45], f32>)
    -> !fuse.tensor<[2, 45, 100], f32> {
  %t = fuse.permute %a {dims = [0, 2, 1]}
      : (!fuse.tensor<[2, 100, 45], f32>) -> !fuse.tensor<[2, 45, 100], f32>
  %y = fuse.softmax %t {dim = 2}
      : (!fuse.tensor<[2, 45, 100], f32>) -> !fuse.tensor<[2, 45, 100], f32>
  fuse.return %y : !fuse.tensor<[2, 45, 100], f32>
}

// A task copies its panel of a weight matrix.
// CHECK-LABEL: @fuse.run.packed_panel(
// CHECK: #fuse.schedule<gemm, panels = rhs, pack = copy, nr = 80, mr = 5
fuse.graph @packed_panel(%x: !fuse.tensor<[53, 70], f32>, %w: !fuse.tensor<[150, 70], f32>)
    -> !fuse.tensor<[53, 150], f32> {
  %t = fuse.permute %w {dims = [1, 0]}
      : (!fuse.tensor<[150, 70], f32>) -> !fuse.tensor<[70, 150], f32>
  %y = fuse.matmul %x, %t
      : (!fuse.tensor<[53, 70], f32>, !fuse.tensor<[70, 150], f32>) -> !fuse.tensor<[53, 150], f32>
  fuse.return %y : !fuse.tensor<[53, 150], f32>
}

// With one row, nothing would reuse a panel.
// CHECK-LABEL: @fuse.run.one_row_is_not_packed(
// CHECK: #fuse.schedule<dots
fuse.graph @one_row_is_not_packed(%x: !fuse.tensor<[1, 70], f32>, %w: !fuse.tensor<[150, 70], f32>)
    -> !fuse.tensor<[1, 150], f32> {
  %t = fuse.permute %w {dims = [1, 0]}
      : (!fuse.tensor<[150, 70], f32>) -> !fuse.tensor<[70, 150], f32>
  %y = fuse.matmul %x, %t
      : (!fuse.tensor<[1, 70], f32>, !fuse.tensor<[70, 150], f32>) -> !fuse.tensor<[1, 150], f32>
  fuse.return %y : !fuse.tensor<[1, 150], f32>
}

// Any function of two streams gets a register tile, not only their product.
// CHECK-LABEL: @fuse.run.distances(
// CHECK: #fuse.schedule<gemm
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

// Long columns are totalled in f64, in scratch space.
// CHECK-LABEL: @fuse.run.long_columns(
// CHECK: #fuse.schedule<column_reduction
fuse.graph @long_columns(%x: !fuse.tensor<[75, 1100], f32>)
    -> (!fuse.tensor<[1100], f32>, !fuse.tensor<[1100], f32>) {
  %m = fuse.mean %x {dims = [0]}
      : (!fuse.tensor<[75, 1100], f32>) -> !fuse.tensor<[1100], f32>
  %v = fuse.var %x {dims = [0]}
      : (!fuse.tensor<[75, 1100], f32>) -> !fuse.tensor<[1100], f32>
  fuse.return %m, %v : !fuse.tensor<[1100], f32>, !fuse.tensor<[1100], f32>
}

// A softmax over columns is one kernel too, with a buffer for its exponentials.
// CHECK-LABEL: @fuse.run.buffered_columns(
// CHECK: #fuse.schedule<rows, vectorize = [2], prefetch = all, columns = 64
fuse.graph @buffered_columns(%x: !fuse.tensor<[3, 21, 333], f32>)
    -> !fuse.tensor<[3, 21, 333], f32> {
  %y = fuse.softmax %x {dim = 1}
      : (!fuse.tensor<[3, 21, 333], f32>) -> !fuse.tensor<[3, 21, 333], f32>
  fuse.return %y : !fuse.tensor<[3, 21, 333], f32>
}

// A concatenation is cut where its source changes, so nothing selects between the two.
// CHECK-LABEL: @fuse.run.symbolic_concatenation(
// CHECK: #fuse.schedule<rows, vectorize = [2, 3]
fuse.graph @symbolic_concatenation(%a: !fuse.tensor<[r, m], f32>, %b: !fuse.tensor<[r, n], f32>)
    -> !fuse.tensor<[r, "m + n"], f32> {
  %y = fuse.cat %a, %b {dim = 1}
      : (!fuse.tensor<[r, m], f32>, !fuse.tensor<[r, n], f32>) -> !fuse.tensor<[r, "m + n"], f32>
  fuse.return %y : !fuse.tensor<[r, "m + n"], f32>
}

// So is a row that is reduced. Each piece has a vector loop of its own.
// CHECK-LABEL: @fuse.run.symbolic_joined_rows(
// CHECK: #fuse.schedule<{{rows|row_blocks}}, vectorize = [{{[0-9]}}, {{[0-9]}}]
fuse.graph @symbolic_joined_rows(%a: !fuse.tensor<[r, m], f32>, %b: !fuse.tensor<[r, n], f32>)
    -> !fuse.tensor<[r, "m + n"], f32> {
  %x = fuse.cat %a, %b {dim = 1}
      : (!fuse.tensor<[r, m], f32>, !fuse.tensor<[r, n], f32>) -> !fuse.tensor<[r, "m + n"], f32>
  %y = fuse.softmax %x {dim = 1} : (!fuse.tensor<[r, "m + n"], f32>) -> !fuse.tensor<[r, "m + n"], f32>
  fuse.return %y : !fuse.tensor<[r, "m + n"], f32>
}

// A large stream is prefetched, for reading and for writing.
// CHECK-LABEL: @fuse.run.streams(
// CHECK: #fuse.schedule<rows, vectorize = [0], prefetch = all, columns = 2048, unroll = 4>
fuse.graph @streams(%x: !fuse.tensor<[100001], f32>)
    -> !fuse.tensor<[100001], f32> {
  %y = fuse.neg %x
      : (!fuse.tensor<[100001], f32>) -> !fuse.tensor<[100001], f32>
  fuse.return %y : !fuse.tensor<[100001], f32>
}

// Windows are proved to be inside a plane of symbolic size, and are read as whole vectors.
// CHECK-LABEL: @fuse.run.symbolic_windows(
// CHECK: #fuse.schedule<rows, vectorize = [3]
!planes = !fuse.tensor<[2, 3, n, n], f32>
!pooled = !fuse.tensor<[2, 3, "(n + 1)//2 - 1", "(n + 1)//2 - 1"], f32>
!positions = !fuse.tensor<[2, 3, "(n + 1)//2 - 1", "(n + 1)//2 - 1"], i64>
fuse.graph @symbolic_windows(%x: !planes) -> !pooled {
  %y, %at = fuse.max_pool2d %x {window = [3], stride = [2]} : (!planes) -> (!pooled, !positions)
  fuse.return %y : !pooled
}

// A running sum is made along lanes, and so are the reductions before it.
// CHECK-LABEL: @fuse.run.running_rows(
// CHECK: #fuse.schedule<rows, vectorize = [1, 2], prefetch = all, unroll = [4, 2, 1]>
fuse.graph @running_rows(%a: !fuse.tensor<[50, 203], f32>) -> !fuse.tensor<[50, 203], f32> {
  %p = fuse.softmax %a {dim = 1} : (!fuse.tensor<[50, 203], f32>) -> !fuse.tensor<[50, 203], f32>
  %y = fuse.cumsum %p {dim = 1} : (!fuse.tensor<[50, 203], f32>) -> !fuse.tensor<[50, 203], f32>
  fuse.return %y : !fuse.tensor<[50, 203], f32>
}

// The channels of whole pixels are read and written together.
// CHECK-LABEL: @fuse.run.interleaved_channels(
// CHECK: #fuse.schedule<rows, vectorize = [0]
!pixels = !fuse.tensor<[1001, 3], f32>
fuse.graph @interleaved_channels(%x: !pixels, %gains: !fuse.tensor<[3], f32>) -> !pixels {
  %y = fuse.mul %x, %gains : (!pixels, !fuse.tensor<[3], f32>) -> !pixels
  fuse.return %y : !pixels
}

// A block of 16 short rows goes through each loop nest before the next.
// CHECK-LABEL: @fuse.run.row_blocks(
// CHECK: #fuse.schedule<row_blocks, {{.*}} rows = 16
!rows = !fuse.tensor<[160, 49], f32>
fuse.graph @row_blocks(%x: !rows) -> !rows {
  %y = fuse.softmax %x {dim = 1} : (!rows) -> !rows
  fuse.return %y : !rows
}

// The last block is short, and statistics are results too.
// CHECK-LABEL: @fuse.run.symbolic_row_blocks(
// CHECK: #fuse.schedule<row_blocks
!batches = !fuse.tensor<[3, n, 37], f32>
!statistic = !fuse.tensor<[3, n, 1], f32>
fuse.graph @symbolic_row_blocks(%x: !batches) -> (!batches, !statistic, !statistic) {
  %e = fuse.exp %x : (!batches) -> !batches
  %y:3 = fuse.layer_norm %e {shape = [37], eps = 0.001} : (!batches) -> (!batches, !statistic, !statistic)
  fuse.return %y#0, %y#1, %y#2 : !batches, !statistic, !statistic
}

// Rows that are stored as columns are reduced in one phase, and transposed by tiles in the next.
// CHECK-LABEL: @fuse.run.split_rows(
// CHECK: #fuse.schedule<split_transpose>, #fuse.schedule<row_blocks, {{.*}}>, #fuse.schedule<packed_tiles
!tokens = !fuse.tensor<[2, 301, 70], f32>
fuse.graph @split_rows(%x: !tokens) -> (!fuse.tensor<[2, 70, 301], f32>, !fuse.tensor<[2, 301], f32>) {
  %p = fuse.softmax %x {dim = 2} : (!tokens) -> !tokens
  %y = fuse.permute %p {dims = [0, 2, 1]} : (!tokens) -> !fuse.tensor<[2, 70, 301], f32>
  %total = fuse.sum %x {dims = [2]} : (!tokens) -> !fuse.tensor<[2, 301], f32>
  fuse.return %y, %total : !fuse.tensor<[2, 70, 301], f32>, !fuse.tensor<[2, 301], f32>
}

// Nine loads lie with their channels last, so the one result is transposed, and not they.
// CHECK-LABEL: @fuse.run.transposed_pooling(
// CHECK: #fuse.schedule<transposed_results
!channels_last = !fuse.tensor<[2, 75, 9, 141], f32, strides [95175, 1, 10575, 75]>
!maxima = !fuse.tensor<[2, 75, 5, 71], f32>
fuse.graph @transposed_pooling(%x: !channels_last) -> !maxima {
  %y:2 = fuse.max_pool2d %x {window = [3], stride = [2], padding = [1]}
      : (!channels_last) -> (!maxima, !fuse.tensor<[2, 75, 5, 71], i64>)
  fuse.return %y#0 : !maxima
}

// The same for results of different widths, with symbolic sizes.
// CHECK-LABEL: @fuse.run.symbolic_transposed_results(
// CHECK: #fuse.schedule<transposed_results
!by_columns = !fuse.tensor<[n, m], f32, strides [1, n]>
!by_rows = !fuse.tensor<[n, m], f32>
!truths = !fuse.tensor<[n, m], i1>
fuse.graph @symbolic_transposed_results(%a: !by_columns, %b: !by_columns, %c: !by_columns) -> (!by_rows, !truths) {
  %product = fuse.mul %a, %b : (!by_columns, !by_columns) -> !by_rows
  %less = fuse.lt %product, %c : (!by_rows, !by_columns) -> !truths
  fuse.return %product, %less : !by_rows, !truths
}

// One result lies as the input does, and the other is transposed by tiles.
// CHECK-LABEL: @fuse.run.results_in_both_orders(
// CHECK: #fuse.schedule<split_transpose>, {{.*}} #fuse.schedule<transposed_results
!matrix = !fuse.tensor<[250, 201], f32>
!matrix_transposed = !fuse.tensor<[201, 250], f32>
fuse.graph @results_in_both_orders(%x: !matrix) -> (!matrix, !matrix_transposed) {
  %p = fuse.softmax %x {dim = 1} : (!matrix) -> !matrix
  %transposed = fuse.permute %p {dims = [1, 0]} : (!matrix) -> !matrix_transposed
  fuse.return %p, %transposed : !matrix, !matrix_transposed
}

// Frozen weights are read in place, a block of K at a time.
// CHECK-LABEL: @fuse.run.long_k(
// CHECK: #fuse.schedule<gemm, panels = rhs, pack = none, nr = 48, mr = 8, kc = 1024
!long_k_x = !fuse.tensor<[29, 1100], f32>
!long_k_w = !fuse.tensor<[1100, 83], f32>
!long_k_b = !fuse.tensor<[83], f32>
!long_k_y = !fuse.tensor<[29, 83], f32>
fuse.graph @long_k(%x: !long_k_x, %w: !long_k_w {fuse.frozen}, %b: !long_k_b) -> !long_k_y {
  %y = fuse.matmul %x, %w bias %b : (!long_k_x, !long_k_w, !long_k_b) -> !long_k_y
  fuse.return %y : !long_k_y
}

// One row takes all of K at once.
// CHECK-LABEL: @fuse.run.one_row(
// CHECK: #fuse.schedule<gemv, mr = 1
!one_row_x = !fuse.tensor<[1, 1100], f32>
!one_row_w = !fuse.tensor<[1100, 203], f32>
!one_row_y = !fuse.tensor<[1, 203], f32>
fuse.graph @one_row(%x: !one_row_x, %w: !one_row_w {fuse.frozen}) -> !one_row_y {
  %y = fuse.matmul %x, %w : (!one_row_x, !one_row_w) -> !one_row_y
  fuse.return %y : !one_row_y
}

// Tiles repeat their last row if the rows are not known.
// CHECK-LABEL: @fuse.run.symbolic_rows(
// CHECK: #fuse.schedule<gemm, panels = rhs, pack = none
!symbolic_rows_x = !fuse.tensor<[n, 36], f32>
!symbolic_rows_w = !fuse.tensor<[36, 70], f32>
!symbolic_rows_y = !fuse.tensor<[n, 70], f32>
fuse.graph @symbolic_rows(%x: !symbolic_rows_x, %w: !symbolic_rows_w {fuse.frozen}) -> !symbolic_rows_y {
  %y = fuse.matmul %x, %w : (!symbolic_rows_x, !symbolic_rows_w) -> !symbolic_rows_y
  fuse.return %y : !symbolic_rows_y
}

// Every size is symbolic.
// CHECK-LABEL: @fuse.run.symbolic_product(
// CHECK: #fuse.schedule<gemm, panels = rhs, pack = copy, nr = 64, mr = 6
!symbolic_product_x = !fuse.tensor<[n, m], f32>
!symbolic_product_w = !fuse.tensor<[m, n], f32>
!symbolic_product_y = !fuse.tensor<[n, n], f32>
fuse.graph @symbolic_product(%x: !symbolic_product_x, %w: !symbolic_product_w) -> !symbolic_product_y {
  %y = fuse.matmul %x, %w : (!symbolic_product_x, !symbolic_product_w) -> !symbolic_product_y
  fuse.return %y : !symbolic_product_y
}

// Narrow panels are converted once for all of a task's rows.
// CHECK-LABEL: @fuse.run.narrow(
// CHECK: #fuse.schedule<gemm, panels = rhs, pack = convert
!narrow_x = !fuse.tensor<[53, 134], bf16>
!narrow_w = !fuse.tensor<[134, 75], bf16>
!narrow_y = !fuse.tensor<[53, 75], bf16>
fuse.graph @narrow(%x: !narrow_x, %w: !narrow_w {fuse.frozen}) -> !narrow_y {
  %y = fuse.matmul %x, %w : (!narrow_x, !narrow_w) -> !narrow_y
  fuse.return %y : !narrow_y
}

// With few rows, the smaller operand is the one that is packed, and each tile of weights goes through all its panels.
// CHECK-LABEL: @fuse.run.few_rows(
// CHECK: #fuse.schedule<gemm, panels = {{.*}}, pack = none, {{.*}} inner = n
!few_rows_x = !fuse.tensor<[30, 300], f32>
!few_rows_w = !fuse.tensor<[300, 411], f32, strides [1, 300]>
!few_rows_y = !fuse.tensor<[30, 411], f32>
fuse.graph @few_rows(%x: !few_rows_x, %w: !few_rows_w) -> !few_rows_y {
  %y = fuse.matmul %x, %w : (!few_rows_x, !few_rows_w) -> !few_rows_y
  fuse.return %y : !few_rows_y
}

// The last panel has narrower tiles, and a cheap epilogue needs no scratch space.
// CHECK-LABEL: @fuse.run.narrow_panel(
// CHECK: #fuse.schedule<gemm, {{.*}} edge_panel = true, inner = n, epilogue = registers
!narrow_panel_x = !fuse.tensor<[203, 12], f32>
!narrow_panel_w = !fuse.tensor<[12, 112], f32>
!narrow_panel_y = !fuse.tensor<[203, 112], f32>
fuse.graph @narrow_panel(%x: !narrow_panel_x, %w: !narrow_panel_w {fuse.frozen}, %r: !narrow_panel_y) -> !narrow_panel_y {
  %p = fuse.matmul %x, %w : (!narrow_panel_x, !narrow_panel_w) -> !narrow_panel_y
  %y = fuse.maximum %p, %r : (!narrow_panel_y, !narrow_panel_y) -> !narrow_panel_y
  fuse.return %y : !narrow_panel_y
}

// So does the last tile of a row of windows.
// CHECK-LABEL: @fuse.run.short_windows(
// CHECK: #fuse.schedule<depthwise, {{.*}} windows = 6, {{.*}} epilogue = registers
!short_windows_x = !fuse.tensor<[1, 21, 5, 11], f32, strides [1155, 1, 231, 21]>
!short_windows_w = !fuse.tensor<[21, 1, 3, 3], f32>
fuse.graph @short_windows(%x: !short_windows_x, %w: !short_windows_w) -> !short_windows_x {
  %y = fuse.convolution %x, %w {padding = [1], groups = 21} : (!short_windows_x, !short_windows_w) -> !short_windows_x
  fuse.return %y : !short_windows_x
}

// With only a few rows, neither operand is packed.
// CHECK-LABEL: @fuse.run.fewer_rows(
// CHECK: #fuse.schedule<dots, vectorize = [2], mr = 6, nr = 4>
!fewer_rows_x = !fuse.tensor<[5, 300], f32>
!fewer_rows_w = !fuse.tensor<[300, 67], f32, strides [1, 300]>
!fewer_rows_y = !fuse.tensor<[5, 67], f32>
fuse.graph @fewer_rows(%x: !fewer_rows_x, %w: !fewer_rows_w) -> !fewer_rows_y {
  %y = fuse.matmul %x, %w : (!fewer_rows_x, !fewer_rows_w) -> !fewer_rows_y
  fuse.return %y : !fewer_rows_y
}

// Rows of the right operand are vectors as they lie.
// CHECK-LABEL: @fuse.run.few_rows_in_place(
// CHECK: #fuse.schedule<dots, vectorize = [1], mr = 6, nr = 64>
!few_rows_in_place_x = !fuse.tensor<[3, 70], f32>
!few_rows_in_place_w = !fuse.tensor<[70, 150], f32>
!few_rows_in_place_y = !fuse.tensor<[3, 150], f32>
fuse.graph @few_rows_in_place(%x: !few_rows_in_place_x, %w: !few_rows_in_place_w) -> !few_rows_in_place_y {
  %y = fuse.matmul %x, %w : (!few_rows_in_place_x, !few_rows_in_place_w) -> !few_rows_in_place_y
  fuse.return %y : !few_rows_in_place_y
}

// Wide sums take two registers each.
// CHECK-LABEL: @fuse.run.batched(
// CHECK: #fuse.schedule<gemm, {{.*}} nr = 16, mr = 7, {{.*}} outer = batch
!batched_x = !fuse.tensor<[3, 25, 17], f64>
!batched_w = !fuse.tensor<[3, 17, 41], f64>
!batched_y = !fuse.tensor<[3, 25, 41], f64>
fuse.graph @batched(%x: !batched_x, %w: !batched_w) -> !batched_y {
  %y = fuse.matmul %x, %w : (!batched_x, !batched_w) -> !batched_y
  fuse.return %y : !batched_y
}

// A convolution's result is transposed as it is stored.
// CHECK-LABEL: @fuse.run.convolution(
// CHECK: #fuse.schedule<gemm, {{.*}} pack = none
!convolution_x = !fuse.tensor<[2, 5, 13, 21], f32>
!convolution_w = !fuse.tensor<[37, 5, 3, 3], f32>
!convolution_y = !fuse.tensor<[2, 37, 7, 21], f32>
fuse.graph @convolution(%x: !convolution_x, %w: !convolution_w {fuse.frozen}) -> !convolution_y {
  %y = fuse.convolution %x, %w {stride = [2, 1], padding = [1]} : (!convolution_x, !convolution_w) -> !convolution_y
  fuse.return %y : !convolution_y
}

// Neighbouring windows share their loads.
// CHECK-LABEL: @fuse.run.depthwise(
// CHECK: #fuse.schedule<depthwise, unroll_taps = true, windows = 7, channels = 80>
!depthwise_x = !fuse.tensor<[1, 150, 9, 19], f32, strides [25650, 1, 2850, 150]>
!depthwise_w = !fuse.tensor<[150, 1, 3, 3], f32>
!depthwise_y = !fuse.tensor<[1, 150, 9, 19], f32>
fuse.graph @depthwise(%x: !depthwise_x, %w: !depthwise_w {fuse.frozen}) -> !depthwise_y {
  %y = fuse.convolution %x, %w {padding = [1], groups = 150} : (!depthwise_x, !depthwise_w) -> !depthwise_y
  fuse.return %y : !depthwise_y
}

// Queries are the lanes.
// CHECK-LABEL: @fuse.run.attention(
// CHECK: #fuse.schedule<attention, keys = 80, queries = 80, mr = 5>
!attention_q = !fuse.tensor<[1, 2, 75, 20], f32>
!attention_k = !fuse.tensor<[1, 2, 131, 20], f32>
!attention_v = !fuse.tensor<[1, 2, 131, 27], f32>
!attention_y = !fuse.tensor<[1, 2, 75, 27], f32>
fuse.graph @attention(%q: !attention_q, %k: !attention_k, %v: !attention_v) -> !attention_y {
  %y, %unused = fuse.attention %q, %k, %v {causal} : (!attention_q, !attention_k, !attention_v) -> (!attention_y, !fuse.tensor<[1, 2, 75], f32>)
  fuse.return %y : !attention_y
}

// The same for any lengths.
// CHECK-LABEL: @fuse.run.symbolic_attention(
// CHECK: #fuse.schedule<attention
!symbolic_attention_q = !fuse.tensor<[1, 2, n, 20], f32>
!symbolic_attention_k = !fuse.tensor<[1, 2, m, 20], f32>
!symbolic_attention_v = !fuse.tensor<[1, 2, m, 20], f32>
!symbolic_attention_y = !fuse.tensor<[1, 2, n, 20], f32>
fuse.graph @symbolic_attention(%q: !symbolic_attention_q, %k: !symbolic_attention_k, %v: !symbolic_attention_v) -> !symbolic_attention_y {
  %y, %unused = fuse.attention %q, %k, %v : (!symbolic_attention_q, !symbolic_attention_k, !symbolic_attention_v) -> (!symbolic_attention_y, !fuse.tensor<[1, 2, n], f32>)
  fuse.return %y : !symbolic_attention_y
}

// One query has vectors along its features.
// CHECK-LABEL: @fuse.run.decoding(
// CHECK: #fuse.schedule<decode_attention
!decoding_q = !fuse.tensor<[1, 3, 1, 36], f32>
!decoding_k = !fuse.tensor<[1, 3, 301, 36], f32>
!decoding_v = !fuse.tensor<[1, 3, 301, 36], f32>
!decoding_y = !fuse.tensor<[1, 3, 1, 36], f32>
fuse.graph @decoding(%q: !decoding_q, %k: !decoding_k, %v: !decoding_v) -> !decoding_y {
  %y, %unused = fuse.attention %q, %k, %v : (!decoding_q, !decoding_k, !decoding_v) -> (!decoding_y, !fuse.tensor<[1, 3, 1], f32>)
  fuse.return %y : !decoding_y
}

// Threads reduce chunks of a few long rows.
// CHECK-LABEL: @fuse.run.long_rows(
// CHECK: #fuse.schedule<split_reduction, vectorize = [1], chunks = 4>, #fuse.schedule<rows
!long_rows_x = !fuse.tensor<[3, 40001], f32>
!long_rows_y = !fuse.tensor<[3], f32>
fuse.graph @long_rows(%x: !long_rows_x) -> !long_rows_y {
  %y = fuse.sum %x {dims = [1]} : (!long_rows_x) -> !long_rows_y
  fuse.return %y : !long_rows_y
}

// What rows have in common is computed once for a tile of them.
// CHECK-LABEL: @fuse.run.shared_values(
// CHECK: #fuse.schedule<packed_tiles, {{.*}} rows = 32, columns = 1024
!tile = !fuse.tensor<[45, 301], f32>
!common = !fuse.tensor<[301], f32>
fuse.graph @shared_values(%x: !tile, %gains: !common) -> !tile {
  %e = fuse.tanh %gains : (!common) -> !common
  %y = fuse.mul %x, %e : (!tile, !common) -> !tile
  fuse.return %y : !tile
}

// Frozen codes are packed in words, and one row multiplies them as integers.
// CHECK-LABEL: @fuse.run.four_bits(
// CHECK: #fuse.schedule<gemv, mr = 1, {{.*}} steps = 32, factor = digits
fuse.graph @four_bits(%x: !fuse.tensor<[1, 96], f32>, %q: !fuse.tensor<[77, 3, 32], ui8> {fuse.frozen},
                      %s: !fuse.tensor<[77, 3, 1], f32> {fuse.frozen}) -> !fuse.tensor<[1, 77], f32> {
  %mask = fuse.constant 15 : i64
  %zero = fuse.constant 3.0 : f64
  %codes = fuse.bitwise_and %q, %mask : (!fuse.tensor<[77, 3, 32], ui8>, i64) -> !fuse.tensor<[77, 3, 32], ui8>
  %levels = fuse.add %codes, %zero : (!fuse.tensor<[77, 3, 32], ui8>, f64) -> !fuse.tensor<[77, 3, 32], f32>
  %groups = fuse.mul %levels, %s : (!fuse.tensor<[77, 3, 32], f32>, !fuse.tensor<[77, 3, 1], f32>) -> !fuse.tensor<[77, 3, 32], f32>
  %rows = fuse.reshape %groups {sizes = [77, 96]} : (!fuse.tensor<[77, 3, 32], f32>) -> !fuse.tensor<[77, 96], f32>
  %w = fuse.permute %rows {dims = [1, 0]} : (!fuse.tensor<[77, 96], f32>) -> !fuse.tensor<[96, 77], f32>
  %y = fuse.matmul %x, %w : (!fuse.tensor<[1, 96], f32>, !fuse.tensor<[96, 77], f32>) -> !fuse.tensor<[1, 77], f32>
  fuse.return %y : !fuse.tensor<[1, 77], f32>
}

// Codes that may change are decoded where they lie, with lanes along K.
// CHECK-LABEL: @fuse.run.symbolic_codes(
// CHECK: #fuse.schedule<gemv, mr = 3, {{.*}} factor = scales
fuse.graph @symbolic_codes(%x: !fuse.tensor<[n, 192], f32>, %q: !fuse.tensor<[21, 3, 64], i8>,
                           %s: !fuse.tensor<[21, 3, 1], f32>) -> !fuse.tensor<[n, 21], f32> attributes {fuse.hints = {n = 3}} {
  %groups = fuse.mul %q, %s : (!fuse.tensor<[21, 3, 64], i8>, !fuse.tensor<[21, 3, 1], f32>) -> !fuse.tensor<[21, 3, 64], f32>
  %rows = fuse.reshape %groups {sizes = [21, 192]} : (!fuse.tensor<[21, 3, 64], f32>) -> !fuse.tensor<[21, 192], f32>
  %w = fuse.permute %rows {dims = [1, 0]} : (!fuse.tensor<[21, 192], f32>) -> !fuse.tensor<[192, 21], f32>
  %y = fuse.matmul %x, %w : (!fuse.tensor<[n, 192], f32>, !fuse.tensor<[192, 21], f32>) -> !fuse.tensor<[n, 21], f32>
  fuse.return %y : !fuse.tensor<[n, 21], f32>
}

// Bytes of either sign go through the dot instruction.
// CHECK-LABEL: @fuse.run.bytes(
// CHECK: #fuse.schedule<gemm, panels = rhs, pack = none
fuse.graph @bytes(%x: !fuse.tensor<[19, 70], ui8>, %y: !fuse.tensor<[19, 70], i8>, %w: !fuse.tensor<[70, 45], i8> {fuse.frozen})
    -> (!fuse.tensor<[19, 45], i32>, !fuse.tensor<[19, 45], i32>) {
  %a = fuse.cast %x {dtype = i32} : (!fuse.tensor<[19, 70], ui8>) -> !fuse.tensor<[19, 70], i32>
  %b = fuse.cast %y {dtype = i32} : (!fuse.tensor<[19, 70], i8>) -> !fuse.tensor<[19, 70], i32>
  %c = fuse.cast %w {dtype = i32} : (!fuse.tensor<[70, 45], i8>) -> !fuse.tensor<[70, 45], i32>
  %p = fuse.matmul %a, %c : (!fuse.tensor<[19, 70], i32>, !fuse.tensor<[70, 45], i32>) -> !fuse.tensor<[19, 45], i32>
  %q = fuse.matmul %b, %c : (!fuse.tensor<[19, 70], i32>, !fuse.tensor<[70, 45], i32>) -> !fuse.tensor<[19, 45], i32>
  fuse.return %p, %q : !fuse.tensor<[19, 45], i32>, !fuse.tensor<[19, 45], i32>
}

// The heads of a group share keys, in chunks of those that the mask shows.
// CHECK-LABEL: @fuse.run.symbolic_cache(
// CHECK: #fuse.schedule<split_attention, chunks = 2>, #fuse.schedule<decode_attention, keys = 128, queries = 3, skip = true>
fuse.graph @symbolic_cache(%q: !fuse.tensor<[1, 6, 1, 20], f32>, %k: !fuse.tensor<[1, 2, n, 20], f32>,
                           %v: !fuse.tensor<[1, 2, n, 20], f32>, %mask: !fuse.tensor<[1, n], i1>) -> !fuse.tensor<[1, 6, 1, 20], f32>
    attributes {fuse.hints = {n = 300}} {
  %y:2 = fuse.attention %q, %k, %v mask %mask
      : (!fuse.tensor<[1, 6, 1, 20], f32>, !fuse.tensor<[1, 2, n, 20], f32>, !fuse.tensor<[1, 2, n, 20], f32>, !fuse.tensor<[1, n], i1>)
      -> (!fuse.tensor<[1, 6, 1, 20], f32>, !fuse.tensor<[1, 6, 1], f32>)
  fuse.return %y#0 : !fuse.tensor<[1, 6, 1, 20], f32>
}

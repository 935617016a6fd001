// What lies between the matrix products of a transformer, for any number of rows. tools/demo runs it.
!rows = !fuse.tensor<[rows, 768], f32>
!row = !fuse.tensor<[768], f32>
!column = !fuse.tensor<[rows, 1], f32>

fuse.graph @block(%x: !rows, %residual: !rows, %bias: !row, %gain: !row, %shift: !row) -> !rows {
  %biased = fuse.add %x, %bias : (!rows, !row) -> !rows
  %activated = fuse.gelu %biased : (!rows) -> !rows
  %joined = fuse.add %activated, %residual : (!rows, !rows) -> !rows
  %normalized:3 = fuse.layer_norm %joined weight %gain bias %shift {shape = [768], eps = 1.0e-5}
      : (!rows, !row, !row) -> (!rows, !column, !column)
  %scale = fuse.constant 0.125 : f64
  %scaled = fuse.mul %normalized#0, %scale : (!rows, f64) -> !rows
  %probabilities = fuse.softmax %scaled {dim = -1} : (!rows) -> !rows
  fuse.return %probabilities : !rows
}

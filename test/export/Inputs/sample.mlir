// Uses all that an export can ask of the runtime: a symbol, weights, kept and literal buffers, a requirement, a
// failing check, a loop, a written input, a sort and bf16. format1/ was exported from this.
!rows = !fuse.tensor<[n, 2], f32>
!square = !fuse.tensor<[2, 2], f32>
!pair = !fuse.tensor<[2], f32>
!count = !fuse.tensor<[], i64>
!indices = !fuse.tensor<[m], i64>

fuse.graph @main(%weight: !fuse.tensor<[2, 2], f32, strides [1, 2]> {fuse.frozen}, %x: !rows, %bias: !pair {fuse.frozen},
                 %picks: !indices, %calls: !count) -> (!rows, !fuse.tensor<[m], f32>) {
  %doubled = fuse.add %weight, %weight : (!fuse.tensor<[2, 2], f32, strides [1, 2]>, !fuse.tensor<[2, 2], f32, strides [1, 2]>) -> !square
  %product = fuse.matmul %x, %doubled bias %bias : (!rows, !square, !pair) -> !rows
  %grown = fuse.while(%product : !rows) -> !rows {
  ^test(%a: !rows):
    %limit = fuse.constant 100 : i64
    %small = fuse.lt %a, %limit : (!rows, i64) -> !fuse.tensor<[n, 2], i1>
    %all = fuse.all %small : (!fuse.tensor<[n, 2], i1>) -> !fuse.tensor<[], i1>
    fuse.yield %all : !fuse.tensor<[], i1>
  } do {
  ^step(%a: !rows):
    %twice = fuse.add %a, %a : (!rows, !rows) -> !rows
    fuse.yield %twice : !rows
  }
  %table = fuse.literal dense<[0.0, 1.001, 2.0]> : tensor<3xf32> -> !fuse.tensor<[3], f32>
  %picked = fuse.index_select %table, %picks {dim = 0} : (!fuse.tensor<[3], f32>, !indices) -> !fuse.tensor<[m], f32> loc("pick"("model.py":7:0))
  %sorted:2 = fuse.sort %picked {dim = 0} : (!fuse.tensor<[m], f32>) -> (!fuse.tensor<[m], f32>, !indices)
  %narrow = fuse.cast %sorted#0 {dtype = bf16} : (!fuse.tensor<[m], f32>) -> !fuse.tensor<[m], bf16>
  %wide = fuse.cast %narrow {dtype = f32} : (!fuse.tensor<[m], bf16>) -> !fuse.tensor<[m], f32>
  %sine = fuse.sin %wide : (!fuse.tensor<[m], f32>) -> !fuse.tensor<[m], f32>
  %size = fuse.dim %picks {dim = 0} : (!indices) -> !fuse.size<m>
  fuse.constrain %size {max = 3} : !fuse.size<m>
  %one = fuse.constant 1 : i64
  %next = fuse.add %calls, %one : (!count, i64) -> !count
  %written = fuse.write %calls, %next : !count, !count
  fuse.return %grown, %sine : !rows, !fuse.tensor<[m], f32>
}

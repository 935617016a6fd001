fuse.graph @copy(%x: !fuse.tensor<[n, m], i16>) -> !fuse.tensor<[n, m], i16> {
  fuse.return %x : !fuse.tensor<[n, m], i16>
}

fuse.graph @column_major(%x: !fuse.tensor<[n, m], i16, strides [1, n]>)
    -> !fuse.tensor<[n, m], i16, strides [1, n]> {
  fuse.return %x : !fuse.tensor<[n, m], i16, strides [1, n]>
}

fuse.graph @repeated_rows(%x: !fuse.tensor<[2, 3], i16, strides [0, 1]>) -> !fuse.tensor<[2, 3], i16> {
  fuse.return %x : !fuse.tensor<[2, 3], i16, strides [0, 1]>
}

fuse.graph @backwards(%x: !fuse.tensor<[2, 3], i16, strides [-3, -1]>) -> !fuse.tensor<[2, 3], i16> {
  fuse.return %x : !fuse.tensor<[2, 3], i16, strides [-3, -1]>
}

fuse.graph @pair(%x: !fuse.tensor<[n], f32>, %y: !fuse.tensor<["2*n"], f32>)
    -> (!fuse.tensor<[n], f32>, !fuse.tensor<["2*n"], f32>) {
  fuse.return %x, %y : !fuse.tensor<[n], f32>, !fuse.tensor<["2*n"], f32>
}

fuse.graph @scalars(%x: !fuse.tensor<[], f32>, %scale: f64, %n: !fuse.size<n>) -> !fuse.tensor<[n], f32> {
  %scaled = fuse.mul %x, %scale : (!fuse.tensor<[], f32>, f64) -> !fuse.tensor<[], f32>
  %y = fuse.full %scaled {sizes = ["n"], dtype = f32} : (!fuse.tensor<[], f32>) -> !fuse.tensor<[n], f32>
  fuse.return %y : !fuse.tensor<[n], f32>
}

!flags = !fuse.tensor<[2], i1>
!halves = !fuse.tensor<[2], f16>
!brains = !fuse.tensor<[2], bf16>

fuse.graph @narrow(%flags: !flags, %halves: !halves, %brains: !brains) -> (!flags, !halves, !brains) {
  fuse.return %flags, %halves, %brains : !flags, !halves, !brains
}

fuse.graph @lookup(%table: !fuse.tensor<[3, 50], f32>, %index: !fuse.tensor<[100], i64>)
    -> !fuse.tensor<[100, 50], f32> {
  %rows = fuse.embedding %table, %index
      : (!fuse.tensor<[3, 50], f32>, !fuse.tensor<[100], i64>) -> !fuse.tensor<[100, 50], f32>
  fuse.return %rows : !fuse.tensor<[100, 50], f32>
}

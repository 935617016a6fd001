// Adds x * weight to its state, and returns the sum. These are the lines
// that counter.c prints, with weights of 1 and a state that starts at 10 and 20.

// CHECK:      [[CPU]]: from x to sum, with total
// CHECK-NEXT: first 11 22
// CHECK-NEXT: first 12 24
// CHECK-NEXT: second 11 22
// CHECK-NEXT: reset 11 22
!pair = !fuse.tensor<[2], f32>

fuse.graph @main(%weight: !pair {fuse.frozen}, %x: !pair {fuse.name = "x"}, %total: !pair {fuse.name = "total"})
    -> (!pair {fuse.name = "sum"}) {
  %step = fuse.mul %x, %weight : (!pair, !pair) -> !pair
  %sum = fuse.add %total, %step : (!pair, !pair) -> !pair
  %written = fuse.write %total, %sum : !pair, !pair
  fuse.return %sum : !pair
}

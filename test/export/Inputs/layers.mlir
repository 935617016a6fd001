// format3/layers.o was exported from this for x86-64 and haswell, with random weights of -1, 0 and 1. It has names, state, a
// chain of kernels, and packed weights in a file of two blocks. The lines are what counter.c printed of the reference mode.

// CHECK: [[CPU]]: from x to sum, with total
// CHECK-NEXT: first 54308 108616
// CHECK-NEXT: first 108606 217212
// CHECK-NEXT: second 54308 108616
// CHECK-NEXT: reset 54308 108616
!pair = !fuse.tensor<[2], f32>
!one = !fuse.tensor<[], f32>
!image = !fuse.tensor<[1, 8, 96, 96], f32, strides [73728, 1, 768, 8]>
!wide = !fuse.tensor<[1, 48, 96, 96], f32, strides [442368, 1, 4608, 48]>
!up = !fuse.tensor<[48, 8, 1, 1], f32>
!each = !fuse.tensor<[48, 1, 3, 3], f32>
!down = !fuse.tensor<[8, 48, 1, 1], f32>

fuse.graph @main(%x: !pair {fuse.name = "x"}, %total: !pair {fuse.name = "total"}, %image: !image {fuse.frozen},
                 %up: !up {fuse.frozen}, %each: !each {fuse.frozen}, %down: !down {fuse.frozen}) -> (!pair {fuse.name = "sum"}) {
  %least = fuse.amin %x : (!pair) -> !one
  %a = fuse.mul %image, %least : (!image, !one) -> !image
  %b = fuse.convolution %a, %up : (!image, !up) -> !wide
  %c = fuse.convolution %b, %each {padding = [1], groups = 48} : (!wide, !each) -> !wide
  %d = fuse.convolution %c, %down : (!wide, !down) -> !image
  %e = fuse.mul %d, %image : (!image, !image) -> !image
  %all = fuse.sum %e : (!image) -> !one
  %step = fuse.mul %x, %all : (!pair, !one) -> !pair
  %sum = fuse.add %total, %step : (!pair, !pair) -> !pair
  %written = fuse.write %total, %sum : !pair, !pair
  fuse.return %sum : !pair
}

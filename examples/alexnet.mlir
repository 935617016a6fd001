// AlexNet's first layers, for any batch `s`. docs/explain.md shows its explanation.
!images = !fuse.tensor<[s, 3, 224, 224], f32>
!filters = !fuse.tensor<[64, 3, 11, 11], f32>
!bias = !fuse.tensor<[64, 1, 1], f32>
!features = !fuse.tensor<[s, 64, 55, 55], f32>
!pooled = !fuse.tensor<[s, 64, 27, 27], f32>

fuse.graph @alexnet(%x: !images loc("x"), %weight: !filters loc("weight"), %bias: !bias loc("bias")) -> !pooled {
  %convolved = fuse.convolution %x, %weight {stride = [4], padding = [2]} : (!images, !filters) -> !features
  %biased = fuse.add %convolved, %bias : (!features, !bias) -> !features
  %active = fuse.relu %biased : (!features) -> !features
  %pooled:2 = fuse.max_pool2d %active {window = [3], stride = [2]}
      : (!features) -> (!pooled, !fuse.tensor<[s, 64, 27, 27], i64>)
  fuse.return %pooled#0 : !pooled
}

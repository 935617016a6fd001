!t = !fuse.tensor<[4], f32>

fuse.graph @"激活"(%x: !t) -> !t {
  %a = fuse.relu %x : (!t) -> !t
  %y = fuse.neg %a : (!t) -> !t loc("négation"("modèle.py":7:1))
  fuse.return %y : !t
}

// Every format is well formed, and names stay text in each. formats.py does the checking.
// RUN: %python %S/Inputs/formats.py %s

// RUN: not fuse-run %s --explain=pdf 2>&1 | FileCheck %s --check-prefix=FORMAT
// FORMAT: --explain takes text, json, dot or html, not 'pdf'
// RUN: not fuse-run %s --explain=json --check 2>&1 | FileCheck %s --check-prefix=MIXED
// MIXED: only --explain=text can be combined

// Explaining makes no machine code, so it works for a CPU that is not this one.
// RUN: fuse-run %s --explain --cpu aarch64 --mode reference | FileCheck %s --check-prefix=SCALAR
// SCALAR: It runs as scalar loops {{.*}} this is the reference

!t = !fuse.tensor<[n, 64], f32>
#odd = loc(fused<{target = "a&amp;b", module = "\\N\22\0A\FF"}>["</script><b>é"(callsite("nowhere.py":3:0 at "/":1:0))])

fuse.graph @main(%x: !t, %w: !fuse.tensor<[64, 64], f32>) -> !t {
  %a = fuse.erf %x : (!t) -> !t // <i>costly</i>
  %b = fuse.neg %a : (!t) -> !t
  %y = fuse.matmul %b, %w : (!t, !fuse.tensor<[64, 64], f32>) -> !t loc(#odd)
  fuse.return %y : !t
}

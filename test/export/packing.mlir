// Weights are stored as the kernels read them, also for a CPU that this one cannot stand in for.
// REQUIRES: avx2
// RUN: rm -rf %t && mkdir %t && cd %t
// RUN: %python -c 'print(*(i * 37 % 251 - 125 for i in range(71 * 64)), sep=",", end="")' > codes
// RUN: %npy write codes.npy '|i1' 71,64 -- %{readfile:codes}
// RUN: %npy write reals.npy '<f4' 71,64 -- %{readfile:codes}
// DEFINE: %{export} = fuse-run %s --function products --weight codes.npy --weight reals.npy
// RUN: %{export} --export here --cpu haswell
// RUN: env GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX2 %{export} --export away --cpu haswell
// RUN: cmp here.weights away.weights
// RUN: %{export} --export wide --cpu icelake-server
// RUN: %{export} --export arm --cpu neoverse-v2
// RUN: not grep 'first run' here.h away.h wide.h arm.h

// The codes take 4 bits, and only the packed copies are kept. Padding adds less than a third.
// RUN: %python -c 'import os; assert 4.5 * 71 * 64 < os.path.getsize("here.weights") < 4.5 * 71 * 64 * 4 / 3'

// CPUs that pack alike share what they pack.
// RUN: %{export} --export both --cpu haswell,broadwell
// RUN: cmp here.weights both.weights

// A step that needs the target's own instructions waits for the first run, with the steps after it. Those before it do not.
// RUN: %npy write bias.npy '<f4' 2 1,1
// RUN: %npy write start.npy '<f4' 2 10,20
// DEFINE: %{late} = fuse-run %s --function late --weight bias.npy --state 2=start.npy --cpu haswell
// RUN: %{late} --export early --mode unfused
// RUN: env GLIBC_TUNABLES=glibc.cpu.hwcaps=-AVX2 %{late} --export late --mode unfused
// RUN: not grep 'first run' early.h
// RUN: grep "On 'haswell', the first run computes" late.h
// RUN: %cc %S/Inputs/counter.c %opening-runtime -o counter
// RUN: ./counter early | FileCheck %S/Inputs/counter.mlir -DCPU=haswell
// RUN: ./counter late | FileCheck %S/Inputs/counter.mlir -DCPU=haswell

// A graph with no weights needs no file of them, even if it packs its literals.
// RUN: %npy write zeros.npy '<f4' 2 0,0
// RUN: %python -c 'print(open(0).read().replace("<4." "0>", f"<{[[j % 5.0 for j in range(64)]] * 64}>"))' < %s > literals.mlir
// RUN: fuse-run literals.mlir --function literals --cpu haswell --print buffers | grep fuse.once
// RUN: fuse-run literals.mlir --function literals --state 1=zeros.npy --export literals --cpu x86-64,haswell
// RUN: not grep 'first run' literals.h
// RUN: rm literals.weights
// RUN: ./counter literals | FileCheck %s
// CHECK: from x to sum, with total
// CHECK-NEXT: first 768 1536

!x = !fuse.tensor<[3, 64], f32>
!y = !fuse.tensor<[3, 71], f32>
!codes = !fuse.tensor<[71, 64], i8>
!reals = !fuse.tensor<[71, 64], f32>
!turned = !fuse.tensor<[64, 71], f32, strides [1, 64]>

fuse.graph @products(%x: !x, %codes: !codes {fuse.frozen}, %reals: !reals {fuse.frozen}) -> (!y, !y) {
  %mask = fuse.constant 15 : i64
  %nibbles = fuse.bitwise_and %codes, %mask : (!codes, i64) -> !codes
  %decoded = fuse.cast %nibbles {dtype = f32} : (!codes) -> !reals
  %a = fuse.permute %decoded {dims = [1, 0]} : (!reals) -> !turned
  %b = fuse.permute %reals {dims = [1, 0]} : (!reals) -> !turned
  %p = fuse.matmul %x, %a : (!x, !turned) -> !y
  %q = fuse.matmul %x, %b : (!x, !turned) -> !y
  fuse.return %p, %q : !y, !y
}

!pair = !fuse.tensor<[2], f32>

// As Inputs/counter.mlir, with cos(w - w) * w for w.
fuse.graph @late(%weight: !pair {fuse.frozen}, %x: !pair {fuse.name = "x"}, %total: !pair {fuse.name = "total"})
    -> (!pair {fuse.name = "sum"}) {
  %zero = fuse.sub %weight, %weight : (!pair, !pair) -> !pair
  %one = fuse.cos %zero : (!pair) -> !pair
  %scale = fuse.mul %one, %weight : (!pair, !pair) -> !pair
  %step = fuse.mul %x, %scale : (!pair, !pair) -> !pair
  %sum = fuse.add %total, %step : (!pair, !pair) -> !pair
  %written = fuse.write %total, %sum : !pair, !pair
  fuse.return %sum : !pair
}

!rows = !fuse.tensor<[24, 64], f32>
!square = !fuse.tensor<[64, 64], f32>

fuse.graph @literals(%x: !pair {fuse.name = "x"}, %total: !pair {fuse.name = "total"}) -> (!pair {fuse.name = "sum"}) {
  %w = fuse.literal dense<4.0> : tensor<64x64xf32> -> !square
  %ones = fuse.literal dense<1.0> : tensor<24x64xf32> -> !rows
  %three = fuse.sum %x : (!pair) -> !fuse.tensor<[], f32>
  %rows = fuse.mul %ones, %three : (!rows, !fuse.tensor<[], f32>) -> !rows
  %product = fuse.matmul %rows, %w : (!rows, !square) -> !rows
  %most = fuse.amax %product : (!rows) -> !fuse.tensor<[], f32>
  %sum = fuse.mul %x, %most : (!pair, !fuse.tensor<[], f32>) -> !pair
  fuse.return %sum : !pair
}

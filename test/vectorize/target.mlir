// RUN: env FUSE_CPU=haswell fuse-opt %s --fuse-set-target | FileCheck %s -DCPU=haswell
// RUN: env FUSE_CPU=haswell fuse-opt %s --fuse-set-target=cpu=x86-64 | FileCheck %s -DCPU=x86-64
// CHECK: fuse.target = {cpu = "[[CPU]]"

// RUN: not fuse-opt %s --fuse-set-target=cpu=abacus 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// UNKNOWN: error: unknown CPU 'abacus'

// RUN: not fuse-opt %s --fuse-vectorize 2>&1 | FileCheck %s --check-prefix=MALFORMED
// MALFORMED: error: 'fuse.target' is malformed

module attributes {fuse.target = {vector_bits = 100}} {}

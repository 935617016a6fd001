// What entries call. A module gets only those that it needs. The functions whose names end in `_alone` stand in
// for the runtime, and their frame is two words: the address of zeros, and the least check that has failed.

llvm.func @fuseRuntimeEnter(i64, !llvm.ptr) -> !llvm.ptr
llvm.func @fuseRuntimePhase(!llvm.ptr, !llvm.ptr, !llvm.ptr, i64, i64, i64, i64, i64) -> i64
llvm.func @fuseRuntimeLink(!llvm.ptr, !llvm.ptr, !llvm.ptr, i64, i64, i64, i64, i64) -> i64
llvm.func @fuseRuntimeLeave(!llvm.ptr)

func.func @fuse.enter(%bytes: i64, %arena: !llvm.ptr) -> !llvm.ptr {
  %frame = llvm.call @fuseRuntimeEnter(%bytes, %arena) : (i64, !llvm.ptr) -> !llvm.ptr
  %null = llvm.mlir.zero : !llvm.ptr
  %exists = llvm.icmp "ne" %frame, %null : !llvm.ptr
  cf.assert %exists, "fuse-mlir: there is no memory for intermediate tensors"
  return %frame : !llvm.ptr
}

func.func @fuse.phase(%frame: !llvm.ptr, %kernel: !llvm.ptr, %arguments: !llvm.ptr, %tasks: i64, %work: i64,
                      %scratch: i64, %slices: i64, %is_scalar: i64) -> i64 {
  %failed = llvm.call @fuseRuntimePhase(%frame, %kernel, %arguments, %tasks, %work, %scratch, %slices, %is_scalar)
    : (!llvm.ptr, !llvm.ptr, !llvm.ptr, i64, i64, i64, i64, i64) -> i64
  %zero = arith.constant 0 : i64
  %has_run = arith.cmpi sge, %failed, %zero : i64
  cf.assert %has_run, "fuse-mlir: there is no memory for a kernel"
  return %failed : i64
}

func.func @fuse.link(%frame: !llvm.ptr, %kernel: !llvm.ptr, %arguments: !llvm.ptr, %tasks: i64, %work: i64,
                     %scratch: i64, %slices: i64, %operands: i64) -> i64 {
  %failed = llvm.call @fuseRuntimeLink(%frame, %kernel, %arguments, %tasks, %work, %scratch, %slices, %operands)
    : (!llvm.ptr, !llvm.ptr, !llvm.ptr, i64, i64, i64, i64, i64) -> i64
  %zero = arith.constant 0 : i64
  %has_run = arith.cmpi sge, %failed, %zero : i64
  cf.assert %has_run, "fuse-mlir: there is no memory for a kernel"
  return %failed : i64
}

func.func @fuse.leave(%frame: !llvm.ptr) {
  llvm.call @fuseRuntimeLeave(%frame) : (!llvm.ptr) -> ()
  return
}

llvm.mlir.global internal constant @fuse.zeros(dense<0> : tensor<256xi64>) {alignment = 64} : !llvm.array<256 x i64>

func.func @fuse.enter_alone(%frame: !llvm.ptr) {
  %zeros = llvm.mlir.addressof @fuse.zeros : !llvm.ptr
  %none = arith.constant 0x7FFFFFFF : i64
  %failed = llvm.getelementptr %frame[1] : (!llvm.ptr) -> !llvm.ptr, i64
  llvm.store %zeros, %frame : !llvm.ptr, !llvm.ptr
  llvm.store %none, %failed : i64, !llvm.ptr
  return
}

llvm.func internal @fuse.fail_alone(%frame: !llvm.ptr, %check: i64) {
  %failed = llvm.getelementptr %frame[1] : (!llvm.ptr) -> !llvm.ptr, i64
  %old = llvm.atomicrmw min %failed, %check monotonic : !llvm.ptr, i64
  llvm.return
}

// A part has some microseconds of work at least, and there are enough parts for many cores.
func.func @fuse.phase_alone(%frame: !llvm.ptr, %kernel: !llvm.ptr, %arguments: !llvm.ptr, %tasks: i64, %work: i64,
                            %scratch: i64, %slices: i64, %is_scalar: i64) -> i64 {
  %least_work = arith.constant 240000 : i64
  %most_parts = arith.constant 128 : i64
  %none = arith.constant 0x7FFFFFFF : i64
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %start = arith.constant 0 : index
  %step = arith.constant 1 : index
  %failed = llvm.getelementptr %frame[1] : (!llvm.ptr) -> !llvm.ptr, i64
  %before = llvm.load %failed : !llvm.ptr -> i64
  %goes_on = arith.cmpi eq, %before, %none : i64
  %shares = arith.divsi %work, %least_work : i64
  %some = arith.maxsi %shares, %one : i64
  %worthwhile = arith.minsi %some, %most_parts : i64
  %possible = arith.minsi %worthwhile, %tasks : i64
  %parts = arith.select %goes_on, %possible, %zero : i64
  %count = arith.index_cast %parts : i64 to index
  %bytes = arith.index_cast %scratch : i64 to index
  scf.parallel (%index) = (%start) to (%count) step (%step) {
    %part = arith.index_cast %index : index to i64
    %low = arith.muli %part, %tasks : i64
    %high = arith.addi %low, %tasks : i64
    %first = arith.divsi %low, %parts : i64
    %end = arith.divsi %high, %parts : i64
    %memory = memref.alloc(%bytes) {alignment = 64, bufferization.manual_deallocation} : memref<?xi8>
    %place = memref.extract_aligned_pointer_as_index %memory : memref<?xi8> -> index
    %address = arith.index_cast %place : index to i64
    %space = llvm.inttoptr %address : i64 to !llvm.ptr
    llvm.call @fuse.call_alone(%kernel, %arguments, %space, %first, %end) : (!llvm.ptr, !llvm.ptr, !llvm.ptr, i64, i64) -> ()
    memref.dealloc %memory {bufferization.manual_deallocation} : memref<?xi8>
    scf.reduce
  }
  %after = llvm.load %failed : !llvm.ptr -> i64
  return %after : i64
}

llvm.func internal @fuse.call_alone(%kernel: !llvm.ptr, %arguments: !llvm.ptr, %scratch: !llvm.ptr, %first: i64, %end: i64) {
  llvm.call %kernel(%arguments, %scratch, %first, %end) : !llvm.ptr, (!llvm.ptr, !llvm.ptr, i64, i64) -> ()
  llvm.return
}

// Returns the state of the kept memory, which entry.c lists. If it was empty, the caller is the one to fill it.
func.func @fuse.claim(%state: !llvm.ptr) -> i64 {
  %old = llvm.call @fuse.raise(%state) : (!llvm.ptr) -> i64
  return %old : i64
}

llvm.func internal @fuse.raise(%state: !llvm.ptr) -> i64 {
  %filling = llvm.mlir.constant(1 : i64) : i64
  %old = llvm.atomicrmw max %state, %filling acquire : !llvm.ptr, i64
  llvm.return %old : i64
}

func.func @fuse.publish(%state: !llvm.ptr, %old: i64) {
  %empty = arith.constant 0 : i64
  %ready = arith.constant 2 : i64
  %has_filled = arith.cmpi eq, %old, %empty : i64
  scf.if %has_filled {
    llvm.store %ready, %state atomic release {alignment = 8} : i64, !llvm.ptr
  }
  return
}

// For each of `rank` dimensions, the layout has a size, the target's stride and the source's.
func.func @fuse.copy(%to: !llvm.ptr, %from: !llvm.ptr, %layout: !llvm.ptr, %rank: i64, %bytes: i64) {
  %zero = arith.constant 0 : i64
  %one = arith.constant 1 : i64
  %four = arith.constant 4 : i64
  %size = llvm.load %layout : !llvm.ptr -> i64
  %second = llvm.getelementptr %layout[1] : (!llvm.ptr) -> !llvm.ptr, i64
  %third = llvm.getelementptr %layout[2] : (!llvm.ptr) -> !llvm.ptr, i64
  %inner = llvm.getelementptr %layout[3] : (!llvm.ptr) -> !llvm.ptr, i64
  %to_stride = llvm.load %second : !llvm.ptr -> i64
  %from_stride = llvm.load %third : !llvm.ptr -> i64
  %to_step = arith.muli %to_stride, %bytes : i64
  %from_step = arith.muli %from_stride, %bytes : i64
  %is_last = arith.cmpi eq, %rank, %one : i64
  %are_equal = arith.cmpi eq, %to_stride, %from_stride : i64
  %is_dense = arith.cmpi eq, %to_stride, %one : i64
  %both_dense = arith.andi %are_equal, %is_dense : i1
  %is_row = arith.andi %is_last, %both_dense : i1
  %row_bytes = arith.muli %size, %bytes : i64
  %count = arith.select %is_row, %one, %size : i64
  %length = arith.select %is_row, %row_bytes, %bytes : i64
  %is_word = arith.cmpi eq, %length, %four : i64
  %left = arith.subi %rank, %one : i64
  scf.for %i = %zero to %count step %one : i64 {
    %to_offset = arith.muli %i, %to_step : i64
    %from_offset = arith.muli %i, %from_step : i64
    %target = llvm.getelementptr %to[%to_offset] : (!llvm.ptr, i64) -> !llvm.ptr, i8
    %source = llvm.getelementptr %from[%from_offset] : (!llvm.ptr, i64) -> !llvm.ptr, i8
    scf.if %is_last {
      scf.if %is_word {
        %word = llvm.load %source {alignment = 1} : !llvm.ptr -> i32
        llvm.store %word, %target {alignment = 1} : i32, !llvm.ptr
      } else {
        "llvm.intr.memcpy"(%target, %source, %length) <{isVolatile = false}> : (!llvm.ptr, !llvm.ptr, i64) -> ()
      }
    } else {
      func.call @fuse.copy(%target, %source, %inner, %left, %bytes) : (!llvm.ptr, !llvm.ptr, !llvm.ptr, i64, i64) -> ()
    }
  }
  return
}

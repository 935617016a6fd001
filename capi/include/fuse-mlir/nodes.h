// Reading the nodes of a graph, sorting them, and dividing them into groups for another back end.
#pragma once

#include "graph.h"

/// It lives as long as its graph. The functions on nodes and values take null ones too, and then give null or
/// 0.
typedef struct {
  const void *impl;
} FuseNode;

/// A graph that was parsed, legalized or partitioned ends with a `fuse.return`, and a block with a
/// `fuse.yield`.
FUSE_API FuseNode fuseGraphGetFirstNode(const FuseGraph *graph);
FUSE_API FuseNode fuseNodeGetNext(FuseNode node);
/// A `fuse.if` and a `fuse.while` have two blocks, and a `fuse.group` has one.
FUSE_API int fuseNodeGetBlockCount(FuseNode node);
FUSE_API FuseNode fuseNodeGetFirstInBlock(FuseNode node, int block);

/// Such as `fuse.relu`. Strings live as long as the graph.
FUSE_API const char *fuseNodeGetOp(FuseNode node);
/// What it calls, such as `torch.relu`, a method's name or a module's type: the `target` of a call-out or of
/// the node's innermost origin. Without one, it is the op's name.
FUSE_API const char *fuseNodeGetTarget(FuseNode node);
/// Whether it has results and all are tensors; not scalars, sizes or handles.
FUSE_API bool fuseNodeYieldsTensor(FuseNode node);
/// Why partitioning left it outside groups, or null.
FUSE_API const char *fuseNodeGetRefusal(FuseNode node);
/// Writes it as text, with its types, attributes and blocks.
FUSE_API void fuseNodePrint(FuseNode node, FuseWriteFunction write, void *user);

FUSE_API int fuseNodeGetOperandCount(FuseNode node);
FUSE_API FuseValue fuseNodeGetOperand(FuseNode node, int index);
FUSE_API int fuseNodeGetResultCount(FuseNode node);
FUSE_API FuseValue fuseNodeGetResult(FuseNode node, int index);
/// Null for an input of the graph or of a block.
FUSE_API FuseNode fuseValueGetNode(FuseValue value);
/// Which result of its node it is, or which input.
FUSE_API int fuseValueGetPosition(FuseValue value);

/// Makes a new graph with the nodes sorted, to which nothing can be added. A cycle is an error.
FUSE_API FuseStatus *fuseGraphLegalize(FuseGraph *graph, FuseGraph **sorted);

/// `node` is valid during the call only. It is not asked about constants and sizes.
typedef bool (*FuseSupportFunction)(void *user, FuseNode node);

/// The same, with the supported nodes in `fuse.group` nodes. A null `supports` takes all but call-outs. If
/// the new graph is compiled, nothing fuses across the boundary of a group, and each node outside them runs
/// alone.
FUSE_API FuseStatus *fuseGraphPartition(FuseGraph *graph, FuseSupportFunction supports, void *user,
                                        FuseGraph **partitioned);

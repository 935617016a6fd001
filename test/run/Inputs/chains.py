"""Prints graphs that are long chains, in which each link multiplies the work of inlining the one before."""


def tensor(*sizes):
    return f"!fuse.tensor<{list(sizes)}, f32>"


def graph(name, first, links):
    """Each link is lines that make `%v{i + 1}` from `%v{i}`, and the type of that."""
    print(f"fuse.graph @{name}(%v0: {first}) -> {links[-1][1]} {{")
    for lines, _ in links:
        print(*lines, sep="\n")
    print(f"fuse.return %v{len(links)} : {links[-1][1]}\n}}")


def reshaped_transpose(i):
    shapes = [(6, 35), (10, 21), (14, 15), (30, 7)]
    old, new = shapes[i % 4], shapes[(i + 1) % 4]
    return [
        f"%t{i} = fuse.permute %v{i} {{dims = [1, 0]}} : ({tensor(*old)}) -> {tensor(*old[::-1])}",
        f"%v{i + 1} = fuse.reshape %t{i} {{sizes = {list(new)}}} : ({tensor(*old[::-1])}) -> {tensor(*new)}",
    ], tensor(*new)


def stencil(i):
    old, new = tensor(100 - i), tensor(99 - i)
    return [
        f"%l{i} = fuse.slice %v{i} {{dim = 0, end = -1}} : ({old}) -> {new}",
        f"%r{i} = fuse.slice %v{i} {{dim = 0, start = 1}} : ({old}) -> {new}",
        f"%v{i + 1} = fuse.maximum %l{i}, %r{i} : ({new}, {new}) -> {new}",
    ], new


def doubling(i):
    old, new = tensor(3 << i), tensor(6 << i)
    return [f"%v{i + 1} = fuse.cat %v{i}, %v{i} {{dim = 0}} : ({old}, {old}) -> {new}"], new


graph("reshaped_transposes", tensor(6, 35), [reshaped_transpose(i) for i in range(40)])
graph("stencils", tensor(100), [stencil(i) for i in range(40)])
graph("doublings", tensor(3), [doubling(i) for i in range(16)])

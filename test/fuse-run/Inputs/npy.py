"""Writes `.npy` files byte for byte as NumPy does, and also ones that it would never write."""

import argparse
import struct
from pathlib import Path

STRUCT_CODES = {"i1": "b", "b1": "B", "i2": "h", "i4": "i", "i8": "q", "V2": "H", "f2": "e", "f4": "f", "f8": "d"}
STRUCT_CODES |= {"u4": "I", "V1": "B", "c8": "f"}
ALIGNMENT = 64


def with_prefix(header, version):
    length_format = "<H" if version == 1 else "<I"
    start = b"\x93NUMPY" + bytes([version, 0])
    used = len(start) + struct.calcsize(length_format) + len(header) + 1
    text = header + " " * (-used % ALIGNMENT) + "\n"
    return start + struct.pack(length_format, len(text)) + text.encode()


def array(options):
    shape = tuple(int(size) for size in options.shape.split(",") if size)
    header = f"{{'descr': {options.dtype!r}, 'fortran_order': {options.fortran}, 'shape': {shape}, }}"
    order, code = options.dtype[0].replace("|", "="), options.dtype[1:]
    number = float if code.startswith(("f", "c")) else int
    values = [number(value) for value in options.values.split(",") if value]
    data = struct.pack(f"{order}{len(values)}{STRUCT_CODES[code]}", *values)
    return with_prefix(header, options.version) + data


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    write = commands.add_parser("write", help="an array")
    write.add_argument("path", type=Path)
    write.add_argument("dtype")
    write.add_argument("shape", help="with commas")
    write.add_argument("values", help="with commas, in the order in which they are stored")
    write.add_argument("--version", type=int, default=1)
    write.add_argument("--fortran", action="store_true")
    write.set_defaults(contents=array)
    header = commands.add_parser("header", help="any header, and no data")
    header.add_argument("path", type=Path)
    header.add_argument("text")
    header.set_defaults(contents=lambda options: with_prefix(options.text, 1))
    options = parser.parse_args()
    options.path.write_bytes(options.contents(options))


if __name__ == "__main__":
    main()

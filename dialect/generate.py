#!/usr/bin/env python3
"""Turn the op table, as dumped by `llvm-tblgen --dump-json`, into C, the PyTorch mapping and a manual page."""

import argparse
import ast
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

NOTICE = "Generated from dialect/Ops.td by dialect/generate.py."
OPERATORS: dict[type, str] = {
    ast.Add: "Add", ast.Sub: "Subtract", ast.Mult: "Multiply", ast.Div: "Divide",
    ast.BitAnd: "And", ast.BitOr: "Or", ast.BitXor: "Xor", ast.LShift: "ShiftLeft", ast.RShift: "ShiftRight",
    ast.USub: "Negate", ast.Invert: "Not",
    ast.Eq: "Equal", ast.NotEq: "NotEqual", ast.Lt: "Less", ast.LtE: "AtMost", ast.Gt: "Greater", ast.GtE: "AtLeast",
}  # fmt: skip
# By kind: a C parameter's type, and the field of FuseArgument that carries it. `@` is its name.
C_FORMS = {
    "Value": ("FuseValue", ".values = {&@, 1}"),
    "Tensor": ("FuseValue", ".values = {&@, 1}"),
    "Generator": ("FuseValue", ".values = {&@, 1}"),
    "Tensors": ("FuseValues", ".values = @"),
    "Int": ("int64_t", ".integer = @"),
    "Ints": ("FuseInts", ".ints = @"),
    "Real": ("double", ".real = @"),
    "String": ("const char *", ".sizes = {&FUSE_SYMBOL(@), 1}"),
    "Flag": ("bool", ".integer = @"),
    "Size": ("FuseSize", ".sizes = {&@, 1}"),
    "Sizes": ("FuseSizes", ".sizes = @"),
    "DType": ("FuseDType", ".integer = @"),
}


def pascal(name: str) -> str:
    return "".join(word.capitalize() for word in name.split("_"))


def camel(name: str) -> str:
    return name[0] + pascal(name)[1:]


@dataclass
class Op:
    record: dict[str, Any]
    params: list[dict[str, Any]]

    def __getitem__(self, field: str) -> Any:
        return self.record[field]

    @property
    def name(self) -> str:
        return str(self["opName"])


def read_ops(path: Path) -> list[Op]:
    """The ops in the order of the table's source."""
    records = json.loads(path.read_text())
    nodes = [records[name] for name in records["!instanceof"]["Node"]]
    nodes.sort(key=lambda record: int(record["!locs"][0].rsplit(":", 1)[1]))
    return [Op(record, [records[param["def"]] for param in record["params"]]) for record in nodes]


def by_name(ops: list[Op]) -> list[Op]:
    return sorted(ops, key=lambda op: op.name)


def shape_rules(ops: list[Op]) -> list[str]:
    return ["#pragma once", *(f"bool infer{rule}(Node *node);" for rule in sorted({op["shape"] for op in ops}))]


def op_table(ops: list[Op]) -> list[str]:
    lines = ['#include "dialect/infer/infer.h"', "const OpInfo OP_TABLE[] = {"]
    for op in by_name(ops):
        params = ", ".join(f'{{"{p["name"]}", PARAM_{p["kind"].upper()}, {p["optional"]}}}' for p in op.params)
        segments = any(trait["def"] == "AttrSizedOperandSegments" for trait in op["traits"])
        lines.append(
            f'  {{"fuse.{op.name}", {len(op.params)}, {{{params}}}, infer{op["shape"]}, '
            f"PROMOTE_{op['promotion'].upper()}, ACCEPTS_{op['accepts'].upper()}, {int(segments)}, "
            f".keepsScalar = {op['keepsScalar']}, "
            f".isView = {op['isView']}, .isRandom = {int(any(p['kind'] == 'Generator' for p in op.params))}}},"
        )
    return [*lines, "};", "const int OP_TABLE_LENGTH = LENGTH(OP_TABLE);"]


def scalar_body(op: Op) -> list[str]:
    """A C function with one call a statement, so that every C compiler emits the ops in one order."""
    names = [param["name"] for param in op.params]
    statements: list[str] = []

    def call(function: str, *arguments: str) -> str:
        statements.append(f"  Scalar t{len(statements)} = scalar{function}(b, {', '.join(arguments)});")
        return f"t{len(statements) - 1}"

    def visit(node: ast.expr) -> str:
        match node:
            case ast.Name("dtype"):
                return "dtype"
            case ast.Name(name):
                return f"operands[{names.index(name)}]"
            case ast.Constant() | ast.UnaryOp(ast.USub(), ast.Constant()):
                return call("Literal", f"operands[{len(names) - 1}].type", ast.unparse(node))
            case ast.UnaryOp(operator, operand):
                return call(OPERATORS[type(operator)], visit(operand))
            case ast.BinOp(left, binary, right):
                return call(OPERATORS[type(binary)], visit(left), visit(right))
            case ast.Compare(left, [comparison], [right]):
                return call(OPERATORS[type(comparison)], visit(left), visit(right))
            case ast.Call(ast.Name(function), arguments):
                return call(pascal(function), *map(visit, arguments))
            case ast.Call(ast.Attribute(ast.Name("math"), function), arguments):
                return call("Math" + "2" * (len(arguments) - 1), f'"math.{function}"', *map(visit, arguments))
        raise SystemExit(f"fuse.{op.name}: cannot translate '{ast.unparse(node)}' in its body")

    result = visit(ast.parse(op["body"], mode="eval").body)
    head = f"static Scalar body{pascal(op.name)}(Builder *b, const Scalar *operands, DType dtype) {{"
    return [head, "  (void)b, (void)dtype;", *statements, f"  return {result};", "}"]


def lowering_rules(ops: list[Op]) -> list[str]:
    return ["#pragma once", *(f"void lower{rule}(Lowering *l);" for rule in sorted({op["lowering"] for op in ops}))]


def lowering_table(ops: list[Op]) -> list[str]:
    lines = ['#include "pipeline/lower/lowering.h"']
    lines += [line for op in ops if op["body"] for line in scalar_body(op)]
    lines.append("const LoweringRule LOWERING_TABLE[] = {")
    lines += [
        f"  {{lower{op['lowering']}, {'body' + pascal(op.name) if op['body'] else 'NULL'}}}," for op in by_name(ops)
    ]
    return [*lines, "};"]


def c_parameter(param: dict[str, Any]) -> tuple[str, str]:
    """Its declaration, and the FuseArgument made from it."""
    name, kind = camel(param["name"]), param["kind"]
    c_type, field = C_FORMS[kind]
    if param["optional"] and kind in ("Int", "Real", "Size", "DType"):
        field = f".sizes = {{{name}, 1}}" if kind == "Size" else field.replace("@", f"{name} ? *{name} : 0")
        return f"const {c_type} *{name}", f"{{{name} != NULL, {field}}}"
    present = {"Value": "@.impl != NULL", "Tensor": "@.impl != NULL", "Ints": "@.count != 0", "Flag": "@"}
    initializer = f"{{{present.get(kind, '@ != NULL') if param['optional'] else 'true'}, {field}}}"
    return f"{c_type} {name}".replace("* ", "*"), initializer.replace("@", name)


def c_prototype(op: Op) -> str:
    count = op["resultCount"]
    parameters = ["FuseGraph *graph", *(c_parameter(param)[0] for param in op.params)]
    if count != 1:
        parameters.append(f"FuseValue results[{count}]" if count else "FuseValue *results, int resultCount")
    return f"{'FuseValue' if count == 1 else 'void'} fuse{pascal(op.name)}({', '.join(parameters)})"


def comment(op: Op) -> str:
    optional = ", ".join(camel(p["name"]) for p in op.params if p["optional"] and p["kind"] != "Flag")
    return f"/// {op['summary']}.{f' Optional: {optional}.' if optional else ''}"


def builder_header(ops: list[Op]) -> list[str]:
    lines = [
        "// A builder for each op. To leave a parameter out, pass FUSE_ABSENT, an empty list or a null pointer.",
        "#pragma once",
        "#include <fuse-mlir/graph.h>",
    ]
    for op in ops:
        lines += ["", comment(op), f"FUSE_API {c_prototype(op)};"]
    return lines


def builders(ops: list[Op]) -> list[str]:
    lines = ["#include <fuse-mlir/ops.h>"]
    for op in ops:
        count = op["resultCount"]
        lines += [
            f"{c_prototype(op)} {{",
            f"  FuseArgument arguments[] = {{{', '.join(c_parameter(param)[1] for param in op.params)}}};",
            *["  FuseValue results[1];"] * (count == 1),
            f'  fuseGraphAddOp(graph, "fuse.{op.name}", arguments, {len(op.params)}, NULL, results,',
            f"                 {count or 'resultCount'});",
            *["  return results[0];"] * (count == 1),
            "}",
        ]
    return lines


def lazy_parameter(param: dict[str, Any]) -> tuple[str, str]:
    """Its declaration in a lazy entry point, and the FuseLazyArgument made from it."""
    name = camel(param["name"])
    match param["kind"]:
        case "Generator":
            return f"FuseGenerator *{name}", f"{{{{.present = true}}, .generator = {name}}}"
        case "Tensors":
            return f"FuseTensors {name}", f"{{{{.present = true}}, .tensors = {name}}}"
        case "Value" if name == "stream":  # Each call advances the generator instead.
            return "", "{.plain = {false}}"
        case "Value" | "Tensor":
            present = f"{name} != NULL" if param["optional"] else "true"
            return f"FuseTensor *{name}", f"{{{{.present = {present}}}, .tensors = {{&{name}, 1}}}}"
    declaration, argument = c_parameter(param)
    return declaration, f"{{.plain = {argument}}}"


def lazy_forms(op: Op) -> list[tuple[str, str, str]]:
    """For each entry point: its name, its prototype, and its call of fuseLazyApplyAt from `outs` on."""
    count, first = op["resultCount"], op.params[0]
    if count == 1:
        forms = {"": ("", "NULL, &result, 1"), "Out": ("FuseTensor *out", "&out, &result, 1")}
        takes_its_shape = not op["isView"] and all(param["name"] != "sizes" for param in op.params)
        if first["kind"] in ("Value", "Tensor") and takes_its_shape:
            forms["InPlace"] = ("", f"&{camel(first['name'])}, &result, 1")
    else:
        array, length = (f"[{count}]", count) if count else ("[], int resultCount", "resultCount")
        forms = {
            "": (f"FuseTensor *results{array}", f"NULL, results, {length}"),
            "Out": (f"FuseTensor *const outs[], FuseTensor *results{array}", f"outs, results, {length}"),
        }
    shared = ["const char *file, int line, FuseLazy *lazy", *(lazy_parameter(param)[0] for param in op.params)]
    kind = "FuseTensor *" if count == 1 else "void "
    return [
        (name, f"{kind}{name}At({', '.join(filter(None, [*shared, last]))})", rest)
        for suffix, (last, rest) in forms.items()
        for name in [f"fuseLazy{pascal(op.name)}{suffix}"]
    ]


def lazy_header(ops: list[Op]) -> list[str]:
    lines = [
        "// The lazy entry points of each op, for lazy.h to include. The plain form makes new tensors. `InPlace`",
        "// writes into the first operand and `Out` into `out`, and they return that tensor with no new reference.",
        "// To leave a parameter out, pass an empty list or a null pointer.",
        "#pragma once",
    ]
    for op in ops:
        lines += ["", comment(op)]
        for name, prototype, _ in lazy_forms(op):
            lines += [f"FUSE_API {prototype};", f"#define {name}(...) {name}At(FUSE_HERE, __VA_ARGS__)"]
    return lines


def lazy_entry_points(ops: list[Op]) -> list[str]:
    lines = ["#include <fuse-mlir/lazy.h>"]
    for op in ops:
        for _, prototype, rest in lazy_forms(op):
            lines += [
                f"{prototype} {{",
                f"  FuseLazyArgument arguments[] = {{{', '.join(lazy_parameter(param)[1] for param in op.params)}}};",
                *["  FuseTensor *result;"] * (op["resultCount"] == 1),
                f'  fuseLazyApplyAt(file, line, lazy, "fuse.{op.name}", arguments, {len(op.params)}, {rest});',
                *["  return result;"] * (op["resultCount"] == 1),
                "}",
            ]
    return lines


def pytorch_mapping(ops: list[Op]) -> list[str]:
    fields = ("aten", "resultCount", "isView")
    table = [
        {
            "name": f"fuse.{op.name}",
            "params": [[p["name"], p["kind"], bool(p["optional"])] for p in op.params],
            **{field: op[field] for field in fields},
        }
        for op in ops
    ]
    return [json.dumps(table)]


def manual_page(ops: list[Op]) -> list[str]:
    lines = [
        "# Ops",
        "",
        "`fuse.add` is `fuseAdd` in C, and `fuseLazyAdd` on [lazy tensors](lazy.md). A parameter with `?` may be",
        "absent. [The dialect](dialect.md) has the syntax, and the rules for broadcasting and promotion.",
    ]
    for group in dict.fromkeys(op["group"] for op in ops):
        lines += ["", f"## {group}", "", "| Op | Result | From ATen |", "|---|---|---|"]
        for op in (op for op in ops if op["group"] == group):
            params = ", ".join(p["name"] + "?" * p["optional"] for p in op.params)
            aten = ", ".join(
                f"`{name}`" for name in dict.fromkeys(p.split("(")[0].rsplit(".", 1)[0] for p in op["aten"])
            )
            summary = op["summary"].replace("|", "\\|")
            lines.append(f"| `{op.name}({params})` | {summary} | {aten} |")
    return lines


OUTPUTS = {
    "generated/shape_rules.h": shape_rules,
    "generated/op_table.c": op_table,
    "generated/lowering_rules.h": lowering_rules,
    "generated/lowering_table.c": lowering_table,
    "generated/builders.c": builders,
    "include/fuse-mlir/ops.h": builder_header,
    "generated/lazy_ops.c": lazy_entry_points,
    "include/fuse-mlir/lazy_ops.h": lazy_header,
    "generated/op_table.json": pytorch_mapping,
    "generated/ops.md": manual_page,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("records", type=Path)
    parser.add_argument("folder", type=Path)
    options = parser.parse_args()
    ops = read_ops(options.records)
    for name, generate in OUTPUTS.items():
        path = options.folder / name
        notice = {".json": [], ".md": [f"<!-- {NOTICE} -->"]}.get(path.suffix, [f"// {NOTICE}"])
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("\n".join([*notice, *generate(ops)]) + "\n")


if __name__ == "__main__":
    main()

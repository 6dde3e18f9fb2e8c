"""Writes docs/ops.md from the TableGen definitions of the model language."""

import argparse
import json
import subprocess
import textwrap
from pathlib import Path
from typing import Any

Record = dict[str, Any]

ROOT = Path(__file__).resolve().parent.parent
SECTIONS = [
    "Declarations",
    "Layers",
    "Sequences",
    "Differential equations",
    "Convolutions",
    "Normalisation",
    "Sampling",
    "Activations",
    "Arithmetic",
    "Conditions",
    "Shapes",
    "Indexing",
    "Reductions",
    "Derivatives",
    "Losses",
    "Optimizers",
]
PRELUDE = """\
%x = input "x" : f32[rows, 4]
%labels = input "labels" : i64[rows]
%series = input "series" : f32[rows, time, 4]
%image = input "image" : f32[rows, 2, 6, 6]
%average = buffer "average" : f32
%w = parameter "w", init = xavier_uniform : f32[4, 4]
%logits = dense %x, %w
%p = sigmoid %logits
%mask = gt %x, 0
%loss = mean %p
"""
INTRODUCTION = f"""\
<!-- Generated from dialects/Snn/*.td by `cmake --build build --target op-reference`. -->
# Op reference

[The model language](language.md) explains the syntax, types and broadcasting. Operands in
brackets may be left out. The examples use these values:

```mlir
{PRELUDE}```
"""


def load_records(llvm: Path) -> dict[str, Any]:
    command = [f"{llvm}/bin/llvm-tblgen", "--dump-json", f"-I{llvm}/include", f"-I{ROOT}"]
    dump = subprocess.check_output([*command, f"{ROOT}/dialects/Snn/SnnOps.td"])
    records: dict[str, Any] = json.loads(dump)
    return records


def ops_in_order(records: dict[str, Any]) -> list[Record]:
    def position(op: Record) -> tuple[int, int]:
        return SECTIONS.index(op["section"]), int(op["!locs"][0].rpartition(":")[2])

    return sorted((records[name] for name in records["!instanceof"]["Snn_Op"]), key=position)


def usage(op: Record) -> str:
    required = op["minOperands"]
    text = op["opName"] + {"Never": "", "Optional": ' ["NAME"]', "Required": ' "NAME"'}[op["named"]]
    text += " " + ", ".join(op["operandNames"][:required]) if required else ""
    text += "".join(f"[, {name}]" for name in op["operandNames"][required:])
    text += ", ..." if op["repeats"] else ""
    text += {"Never": "", "Optional": " [: TYPE]", "Required": " : TYPE"}[op["typed"]]
    return str(text)


def settings_table(op: Record, records: dict[str, Any]) -> str:
    rows = []
    for reference in op["settings"]:
        setting = records[reference["def"]]
        attr = records[setting["attr"]["def"]]
        default = "" if attr["isOptional"] else "required"
        if attr["defaultValue"]:
            default = f"`{attr['defaultValue']}`"
        rows.append(
            f"| `{setting['key']}` | {default} | {setting['meaning']} | {attr['summary']} |"
        )
    header = ["| Setting | Default | Meaning | Takes |", "|---|---|---|---|"]
    return "\n".join(header + rows) if rows else ""


def reference(records: dict[str, Any]) -> str:
    ops = ops_in_order(records)
    index = ["| Section | Ops |", "|---|---|"]
    blocks = []
    for section in SECTIONS:
        members = [op for op in ops if op["section"] == section]
        names = ", ".join(f"`{op['opName']}`" for op in members)
        index.append(f"| [{section}](#{section.lower()}) | {names} |")
        blocks.append(f"## {section}")
        for op in members:
            blocks += [
                f"### `{usage(op)}`",
                op["summary"] + ".",
                textwrap.dedent(op["description"]).strip(),
                settings_table(op, records),
                f"```mlir\n{op['example'].strip()}\n```",
            ]
    return INTRODUCTION + "\n" + "\n\n".join(filter(None, ["\n".join(index), *blocks])) + "\n"


def examples(records: dict[str, Any]) -> str:
    """One model for each op's example, in the form that --split-input-file reads."""
    models = []
    for op in ops_in_order(records):
        first_word = op["example"].split()[0].rstrip(",")
        result = first_word if first_word.startswith("%") else "%p"
        body = f'{PRELUDE}{op["example"]}\noutput "result" {result}\n'
        models.append(f"snn.model @{op['opName']} {{\n{body}}}\n")
    return "// -----\n".join(models)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("llvm", type=Path, help="the directory that LLVM is installed in")
    parser.add_argument("output", type=Path)
    parser.add_argument("--examples", action="store_true", help="write the examples as models")
    arguments = parser.parse_args()
    records = load_records(arguments.llvm)
    text = examples(records) if arguments.examples else reference(records)
    temporary = arguments.output.with_suffix(".partial")
    temporary.write_text(text, encoding="utf-8")
    temporary.replace(arguments.output)


if __name__ == "__main__":
    main()

"""Prints the ABI of the public headers, one fact a line. Its arguments go to the C compiler.

The facts come from the compiler's debugging information, so they are what a caller is built with.
"""

from __future__ import annotations

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

INCLUDE = Path(__file__).resolve().parent.parent / "include"
ENTRY = re.compile(r" *<(\d+)><([0-9a-f]+)>: Abbrev Number: \d+ \(DW_TAG_(\w+)\)")
ATTRIBUTE = re.compile(r" *<[0-9a-f]+> +DW_AT_(\w+) *: (?:\(.*\): )?(.*)")
ADDRESS_OF = "address_of_"


@dataclass
class Entry:
    tag: str
    attributes: dict[str, str] = field(default_factory=dict)
    children: list[Entry] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.attributes.get("name", "")


def output_of(command: list[str], text: str = "") -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def dump_headers(flags: list[str]) -> str:
    compiler = [os.environ.get("CC", "cc"), f"-I{INCLUDE}", *flags, "-xc", "-"]
    source = "".join(f"#include <vkmat/{path.name}>\n" for path in INCLUDE.glob("vkmat/*.h"))
    declared = r'visibility\("default"\)\)\)[^(;]*\b(vkmat_\w+)\s*\('
    for name in re.findall(declared, output_of([*compiler, "-E", "-P"], source)):
        source += f"__typeof__({name}) *{ADDRESS_OF}{name};\n"
    with tempfile.TemporaryDirectory() as folder:
        built = f"{folder}/abi.o"
        output_of([*compiler, "-c", "-g", "-fno-eliminate-unused-debug-types", "-o", built], source)
        return output_of(["readelf", "--debug-dump=info", built])


def parse(dump: str) -> dict[int, Entry]:
    entries: dict[int, Entry] = {}
    path: list[Entry] = []
    for line in dump.splitlines():
        if match := ENTRY.match(line):
            entry = entries[int(match[2], 16)] = Entry(match[3])
            del path[int(match[1]) :]
            if path:
                path[-1].children.append(entry)
            path.append(entry)
        elif match := ATTRIBUTE.match(line):
            path[-1].attributes[match[1]] = match[2].strip()
    return entries


def type_of(entry: Entry, entries: dict[int, Entry]) -> str:
    if "type" not in entry.attributes:
        return "void"
    kind = entries[int(entry.attributes["type"].strip("<>"), 16)]
    if kind.name:
        return kind.name
    inner = type_of(kind, entries)
    if kind.tag == "subroutine_type":
        return f"{inner} ({', '.join(type_of(child, entries) for child in kind.children)})"
    if kind.tag == "array_type":
        bounds = (int(child.attributes["upper_bound"], 0) for child in kind.children)
        return inner + "".join(f"[{bound + 1}]" for bound in bounds)
    return inner + {"pointer_type": " *", "const_type": " const"}[kind.tag]


def struct_facts(entry: Entry, entries: dict[int, Entry]) -> Iterator[str]:
    # A struct that states its own size may grow at the end.
    if entry.children and entry.children[0].name != "struct_size":
        yield f"struct {entry.name}: {int(entry.attributes['byte_size'], 0)} bytes"
    for member in entry.children:
        offset = int(member.attributes.get("data_member_location", "0"), 0)
        yield f"member {entry.name} at {offset:4}: {member.name}, {type_of(member, entries)}"


def facts(entries: dict[int, Entry]) -> Iterator[str]:
    for entry in entries.values():
        if entry.tag == "variable" and entry.name.startswith(ADDRESS_OF):
            signature = type_of(entry, entries).removesuffix(" *")
            yield f"function {entry.name.removeprefix(ADDRESS_OF)}: {signature}"
        elif entry.tag == "enumerator" and entry.name.startswith("VKMAT_"):
            yield f"constant {entry.name}: {int(entry.attributes['const_value'], 0)}"
        elif entry.tag in ("structure_type", "union_type") and entry.name.startswith("vkmat_"):
            yield from struct_facts(entry, entries)
        elif entry.tag == "typedef" and entry.name.startswith("vkmat_"):
            if type_of(entry, entries) != entry.name:
                yield f"typedef {entry.name}: {type_of(entry, entries)}"


if __name__ == "__main__":
    print("\n".join(sorted(facts(parse(dump_headers(sys.argv[1:]))))))

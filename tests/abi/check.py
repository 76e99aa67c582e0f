"""check.py LIBRARY [--update]: has abidiff compare a build of libhindstat with libhindstat.abi.

What a released program would notice is refused. An addition is allowed once it is in the
description, where --update puts it, so that it is guarded from then on.
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

KEPT = Path(__file__).resolve().with_name("libhindstat.abi")
HEADERS = KEPT.parents[2] / "include" / "hindstat"
# Public types alone, and nothing of the machine that built it.
ABIDW = ("abidw", "--headers-dir", HEADERS, "--drop-private-types", "--exported-interfaces-only",
         "--drop-undefined-syms", "--no-corpus-path", "--no-comp-dir-path", "--no-show-locs",
         "--short-locs", "--no-architecture", "--no-elf-needed", "--no-parameter-names",
         "--type-id-style", "hash")


def describe(library):
    text = subprocess.run([*ABIDW, library], check=True, stdout=subprocess.PIPE, text=True).stdout
    tree = ElementTree.fromstring(text)
    described = {node.get("name") for node in tree.iterfind(".//*[@elf-symbol-id]")}
    if missing := {node.get("name") for node in tree.iter("elf-symbol")} - described:
        sys.exit(f"{library} has no debug information for {', '.join(sorted(missing))}")
    return text


def without_growth(text):
    """Takes out new enumerators, and what was appended to a struct that starts with its size.

    A suppression for members at the end would hide the other changes to such a struct too.
    """
    kept, tree = ElementTree.parse(KEPT), ElementTree.fromstring(text)
    enumerators = {node.get("name") for node in kept.iter("enumerator")}
    for enum in tree.iter("enum-decl"):
        for node in enum.findall("enumerator"):
            if node.get("name") not in enumerators:
                enum.remove(node)
    sizes = {struct.get("name"): struct.get("size-in-bits") for struct in kept.iter("class-decl")
             if struct.find("data-member[@layout-offset-in-bits='0']/*[@name='size']") is not None}
    for struct in tree.iterfind(".//class-decl[@size-in-bits]"):
        bits = sizes.get(struct.get("name"))
        if bits and int(struct.get("size-in-bits")) > int(bits):
            struct.set("size-in-bits", bits)
            for member in struct.findall("data-member"):
                if int(member.get("layout-offset-in-bits")) >= int(bits):
                    struct.remove(member)
    return ElementTree.tostring(tree, encoding="unicode")


def differs(text, *options):
    with tempfile.NamedTemporaryFile("w", suffix=".abi") as built:
        built.write(text.replace('"', "'"))
        built.flush()
        # By default, a field that takes the place of another of its type would pass as renamed.
        return subprocess.run(["abidiff", "--harmless", *options, KEPT, built.name]).returncode != 0


def main(library, *options):
    text = describe(library)
    if KEPT.exists() and differs(without_growth(text), "--no-added-syms"):
        sys.exit("programs that were built against a release would break")
    if options == ("--update",):
        KEPT.write_text(text)
    elif differs(text):
        sys.exit("the ABI has grown, which is allowed; keep that with `./dev abi --update`")


if __name__ == "__main__":
    main(*sys.argv[1:])

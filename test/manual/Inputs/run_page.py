"""Usage: run_page.py PAGE

Runs the examples of a manual page in the current folder. A fenced block that starts with `// NAME` is saved as that
file. In a `console` block, each line that starts with `$` is run, and the lines under it must be among what it
prints, in order; `...` stands for any text.
"""

import re
import subprocess
import sys
from pathlib import Path


def check(command, expected):
    printed = subprocess.run(
        command, shell=True, check=False, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ).stdout
    rest = " ".join(printed.split())
    for line in expected.splitlines():
        for piece in " ".join(line.split()).split("..."):
            _, found, rest = rest.partition(piece.strip()) if piece.strip() else ("", True, rest)
            if not found:
                sys.exit(f"$ {command}\n{printed}\nlacks: {line}")


def main(page):
    commands = 0
    for language, text in re.findall(r"^```(\w*)\n(.*?)^```", Path(page).read_text("utf-8"), re.MULTILINE | re.DOTALL):
        if name := re.match(r"// (\S+\.\w+)\n", text):
            Path(name[1]).write_text(text, "utf-8")
        for entry in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:] if language == "console" else []:
            command, _, expected = entry.partition("\n")
            check(command, expected)
            commands += 1
    return 0 if commands else f"{page} has no examples"


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

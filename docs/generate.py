"""Writes the parts of the manual that are drawn from the code."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sayso.cli.main import assemble
from sayso.cli.parsing import summary_of
from sayso.config.shape import json_schema
from sayso.core.states import TRANSITIONS

DOCS = Path(__file__).parent


def state_diagram() -> str:
    arrows = (f"    {source} --> {target}\n" for source, targets in TRANSITIONS.items() for target in targets)
    return f"```mermaid\nstateDiagram-v2\n    [*] --> awaiting\n{''.join(arrows)}```\n"


def commands(command: Any, path: str) -> Iterator[str]:
    children = getattr(command, "commands", {})
    if not children or (command.invoke_without_command and path != "sayso"):
        words = [path, *map(_usage, command.params)]
        yield f"| `{' '.join(words)}` | {summary_of(command)} |\n"
    for name, child in children.items():
        yield from commands(child, f"{path} {name}")


def _usage(parameter: Any) -> str:
    if parameter.param_type_name == "argument":
        word = (parameter.metavar or parameter.name).upper().strip("[]{}.") + (
            "..." if parameter.nargs == -1 else ""
        )
    else:
        word = parameter.opts[0] + ("" if parameter.is_flag else f" {parameter.name.upper()}")
    return word if parameter.required else f"[{word}]"


def command_table() -> str:
    rows = commands(assemble(), "sayso")
    return f"| Command | Does |\n|---|---|\n{''.join(rows)}"


def _with_block(name: str, marker: str, block: str) -> str:
    page = (DOCS / name).read_text(encoding="utf-8")
    return re.sub(rf"(?<=<!-- {marker} -->\n).*?(?=<!-- end -->)", lambda _: block, page, flags=re.DOTALL)


def generated() -> dict[Path, str]:
    return {
        DOCS / "architecture.md": _with_block("architecture.md", "states", state_diagram()),
        DOCS / "cli.md": _with_block("cli.md", "commands", command_table()),
        DOCS / "sayso.schema.json": json.dumps(json_schema(), indent=1) + "\n",
    }


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text, encoding="utf-8")

"""What each host's hook adds to a tool call that needs nobody, against the start of a bare Python.

Each figure is the time of a whole process, from its start to its exit. The hook has the options that
`sayso init` gives it, and finds its token and the gateway's address in SAYSO_HOME.
"""

import compileall
import json
import subprocess
import sys
import time
import uuid
from functools import partial
from pathlib import Path

import sayso
from benchmarks.office import Office, prose
from benchmarks.results import Row, interleaved
from sayso.hosts.shim import sayso_command
from tests.hosts.events import AFTER, BEFORE, NAMES, READ, RESULT, SERVERS, SHELL, event

ROUNDS = 21


async def milliseconds(office, command, fields=None):
    variables = {name: value for name, value in office.env.items() if not name.startswith("SAYSO_")}
    given, began = json.dumps(fields).encode(), time.perf_counter()
    done = subprocess.run(command, input=given, env=variables, cwd=office.project, capture_output=True)
    taken = (time.perf_counter() - began) * 1000
    assert (done.returncode, done.stderr) == (0, b"") and done.stdout in (b"", b"{}\n"), done
    return taken


def measures(office, host):
    def hook(folder, moment, tool, arguments, **more):
        options = ["--agent", "bot", "--home", office.gateway.home.path, "--wait", "1770"]
        options += ["--only", "shell,edit", "--folder", folder]
        fields = event(host, moment, "benchmark", str(office.project), tool, arguments, str(uuid.uuid4()))
        return partial(milliseconds, office, [*sayso_command(), "hook", host, *options], fields | more)

    read = READ[host], {"path": prose(20)}
    return {
        "python": partial(milliseconds, office, [sys.executable, "-c", "pass"]),
        "before an auto call": hook(office.project, BEFORE, *read),
        "the same with 50 KB of arguments": hook(office.project, BEFORE, READ[host], {"path": prose(50_000)}),
        "after it": hook(office.project, AFTER, *read, **{RESULT[host]: prose(5000)}),
        "a command outside the gated folders": hook(
            office.project / "books", BEFORE, SHELL[host], {"command": "make"}
        ),
    }


async def run(folder):
    compileall.compile_dir(Path(sayso.__file__).parent, quiet=1)  # An installer does this too.
    async with Office(folder, SERVERS).serving() as office:
        (token := office.gateway.home.token_file("bot")).parent.mkdir()
        token.write_text(office.token, encoding="utf-8")
        for host in NAMES:
            taken = await interleaved(measures(office, host), ROUNDS)
            bare = taken.pop("python")
            for work, ours in taken.items():
                yield Row(f"sayso hook {host}, {work}", "ms", ours, bare, "python -c pass", at_most=3)
        passed = [kind for kind, *_ in office.gateway.audit() if kind == "passed"]
        assert len(passed) == 2 * ROUNDS * len(NAMES)

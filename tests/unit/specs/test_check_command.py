import json
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from sayso.cli.spec import app

CLEAN = (Path(__file__).parent / "intent.md").read_bytes()


@pytest.fixture
def run(tmp_path):
    def run(content, *options):
        file = tmp_path / "intent.md"
        if content is not None:
            file.write_bytes(content)
        return CliRunner().invoke(app, ["spec", "check", str(file), *options])

    return run


def test_a_ready_spec_exits_0_with_six_gates_in_json(run):
    result = run(b"\xef\xbb\xbf" + CLEAN.replace(b"\n", b"\r\n"), "--json")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["ready"]) == (0, True)
    assert {name: gate["state"] for name, gate in report["gates"].items()} == dict.fromkeys(
        ["title", "objective", "outcomes", "constraints", "edge_cases", "verification"], "pass"
    )


def test_an_unready_spec_exits_1_and_is_quoted_with_how_to_mend_it(run):
    result = run(CLEAN.replace(b"Refund part of an order", b"Billing"))
    assert result.exit_code == 1
    for expected in ("title: unconfirmed", "line 13: Billing", "To mend:", "Ready is not permission"):
        assert expected in result.stdout


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"# Title\ncaf\xe9", "Line 2 is not UTF-8"),
        (CLEAN.decode().encode("utf-16"), "Line 1 is not UTF-8"),
        (b"---\nid: a\ntitle: b: c\n---", "line 3"),
    ],
    ids=["missing", "latin-1", "utf-16", "front matter"],
)
def test_an_unreadable_spec_exits_2_and_names_the_cause(run, content, cause):
    result = run(content, "--json")
    assert result.exit_code == 2
    assert cause in result.stderr
    assert cause in json.loads(result.stdout)["error"]["message"]


def test_a_spec_cannot_drive_the_terminal(run):
    result = run("# Refund \x1b]0;owned\x07 one \u202e item".encode())
    assert "Refund" in result.stdout
    assert not set("\x1b\x07\u202e") & set(result.stdout)


def test_the_check_starts_without_click():
    code = "import sys, sayso.cli.spec_check; sys.exit('click' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

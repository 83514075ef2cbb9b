"""`sayso hook`. The entry point runs the hook without Click, so this is mostly its `--help`."""

import sys

import click

from sayso.adapters import claude_hook
from sayso.adapters.claude_events import SERVER
from sayso.cli.parsing import Commands

app = Commands()
group = Commands("hook", help="Gate a host's built-in tools.")
app.add_command(group)


@group.command()
@click.option(
    "--agent",
    default="",
    show_default=False,
    help="Without SAYSO_TOKEN, use the token that `sayso init` stored for this agent.",
)
@click.option("--server", default=SERVER, help="The caller-run server in sayso.toml.")
@click.option(
    "--wait",
    type=float,
    default=claude_hook.WAIT,
    help="Seconds to wait for a person. Keep it 10 under the hook's timeout.",
)
def claude(agent: str, server: str, wait: float) -> None:
    """Claude Code's hook for PreToolUse, PostToolUse and PostToolUseFailure.

    Reads the event from standard input, SAYSO_TOKEN, and SAYSO_URL for a gateway elsewhere.
    """
    sys.exit(claude_hook.main(["--agent", agent, "--server", server, "--wait", str(wait)]))

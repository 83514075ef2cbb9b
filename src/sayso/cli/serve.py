"""`sayso serve`."""

import click

from sayso.cli.output import run
from sayso.cli.parsing import Commands
from sayso.home import Home

app = Commands()


@app.command()
@click.option("--json-logs", is_flag=True, help="Log one JSON object a line.")
def serve(json_logs: bool) -> None:
    """Run the gateway."""
    from sayso.logs import log_to_stderr
    from sayso.serve import serve

    log_to_stderr(as_json=json_logs)
    run(serve(Home.find()))

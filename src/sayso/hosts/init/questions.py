"""What `sayso init` asks the operator, and what it does when nobody is there to ask."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field

import click

from sayso.core.config import ToolConfig
from sayso.core.errors import ConfigError
from sayso.core.invisible import printable
from sayso.core.states import Tier
from sayso.home import Home
from sayso.hosts.survey import Tool

_TIERS = """\
  auto    nothing persists: it passes, and is logged
  ask     someone should see it first: it waits for a passkey
  strict  money, deletion, contact that cannot be taken back
  deny    never"""


@dataclass
class Questions:
    home: Home
    unattended: bool
    variables: dict[str, str] = field(default_factory=dict)  # those that were looked up, any of them secret

    def agree(self, question: str) -> bool:
        return self.unattended or click.confirm(printable(question), default=True)

    def text(self, question: str, default: str) -> str:
        return default if self.unattended else str(click.prompt(question, default=default))

    def variable(self, name: str, default: str | None) -> str:
        value = self.variables.get(name, os.environ.get(name, self.home.stored_variables().get(name)))
        if not value and default is not None:
            return default
        if value is None and not self.unattended:
            question = f"Value of {name} (hidden; leave empty to skip this server)"
            value = click.prompt(question, default="", hide_input=True, show_default=False) or None
        if value is None:
            raise ConfigError(f"It needs {name}, which is not set.", "Export it and run `sayso init` again.")
        self.variables[name] = value
        return value

    def tiers(self, server: str, tools: Sequence[Tool]) -> dict[str, ToolConfig]:
        if self.unattended:
            return {tool.name: ToolConfig(tier=Tier.ASK) for tool in tools}
        chosen = {}
        if reads := [tool for tool in tools if tool.suggestion is Tier.AUTO]:
            click.echo(f"\nBy {server}'s own account, these tools only read:")
            for tool in reads:
                click.echo(f"  {_describe(tool)}")
            if self.agree("Let them all pass without asking?"):
                chosen = {tool.name: ToolConfig(tier=Tier.AUTO) for tool in reads}
        if rest := [tool for tool in tools if tool.name not in chosen]:
            click.echo(f"\nSort the tools of {server}:\n{_TIERS}")
        return chosen | {tool.name: _sort(tool) for tool in rest}


def _sort(tool: Tool) -> ToolConfig:
    click.echo(f"\n{_describe(tool)}")
    question = f"What happens if this call is wrong? ({', '.join(Tier)})"
    tier = click.prompt(question, default=tool.suggestion.value, value_proc=_tier)
    if tier is not Tier.STRICT or not tool.required:
        return ToolConfig(tier=tier)

    def arguments(answer: str) -> tuple[str, ...]:
        names = tuple(answer.replace(",", " ").split())
        if set(names) - set(tool.required):
            raise click.BadParameter(printable(f"Choose from {', '.join(tool.required)}."))
        return names

    question = printable(f"Which values must the approver type out? ({', '.join(tool.required)})")
    weighty = [name for name in tool.required if name.lower() in ("amount", "total", "to", "recipient")]
    suggested = printable(", ".join(weighty or tool.required[:1]))
    confirm = click.prompt(question, default=suggested, value_proc=arguments)
    return ToolConfig(tier=tier, confirm=confirm)


def _tier(answer: str) -> Tier:
    try:
        return Tier(answer.strip().lower())
    except ValueError:
        raise click.BadParameter(f"Answer one of {', '.join(Tier)}.") from None


def _describe(tool: Tool) -> str:
    return printable(f"{tool.name}: {tool.description[:100]}" if tool.description else tool.name)

"""Throwaway SAYSO_HOMEs, on whichever database this run of the suite uses."""

import json
import tempfile
from functools import cache
from pathlib import Path

from sayso.home import Home, write_private
from sayso.store.sqlite import Sqlite
from sayso.store.upgrades import upgrade

new_database = None  # set by conftest.py under `--database postgres`


def database_for_this_run():
    return new_database() if new_database else None


def write_config(folder, toml, **gateway):
    """`toml` is everything but [gateway]. Only `url=None` gives the default, which needs a browser."""
    home = Home(folder)
    home.create()
    gateway.setdefault("open_browser", False)
    gateway.setdefault("url", f"http://localhost:{gateway.get('listen', ':8470').rpartition(':')[2]}")
    settings = "".join(
        f"{key} = {json.dumps(value)}\n" for key, value in gateway.items() if value is not None
    )
    draft = folder / "sayso.draft"
    draft.write_text(f"[gateway]\n{settings}\n{toml}", encoding="utf-8")
    draft.replace(home.config_file)
    return home


def home_with_store(folder, toml, **gateway):
    """On SQLite it starts with a copy of an empty store, since migrating takes longer than most tests do."""
    home = write_config(folder, toml, **gateway)
    if not (gateway.get("database") or home.database_file.exists()):
        write_private(home.database_file, _empty_store())
    return home


@cache
def _empty_store():
    with tempfile.TemporaryDirectory() as folder:
        upgrade(Sqlite(file := Path(folder, "empty.db")))
        return file.read_bytes()

"""An MCP server with orders, customers and a SQL tool, for the features that have to read a record.

python shop.py ERA

An order's id ends in its number of products, so that a benchmark can ask for a record of any size.
"""

import random
import sqlite3

from echo import answer, encode, serve_stdio
from echo import result_of as result_of_echo

ARGUMENTS = {
    "get_order": {"order_id": "string"},
    "get_product": {"product_id": "string"},
    "update_order": {"order_id": "string", "status": "string", "product_ids": "array", "notify": "array"},
    "run_query": {"query": "string"},
}
database = sqlite3.connect(":memory:", isolation_level=None)
database.row_factory = sqlite3.Row
database.execute("CREATE TABLE invoices (id INTEGER PRIMARY KEY, customer TEXT, total REAL, status TEXT)")
database.executemany(
    "INSERT INTO invoices VALUES (?, ?, ?, 'open')",
    [(number, f"Customer {number}", number / 8) for number in range(10_000)],
)


def get_product(product_id):
    return {"product_id": product_id, "name": f"Lamp {product_id[1:]}", "price": len(product_id) * 7}


def get_order(order_id):
    draw = random.Random(order_id).randrange
    found = [get_product(f"P{draw(10**9)}") for _ in range(int(order_id.rpartition("x")[2]))]
    return {
        "order_id": order_id,
        "status": "open",
        "email": f"{draw(10**12):x}@example.com",
        "products": found,
    }


def update_order(order_id, **changes):
    return get_order(order_id) | changes


def run_query(query):
    return [dict(row) for row in database.execute(query)]


def definition(name):
    properties = {argument: {"type": kind} for argument, kind in ARGUMENTS[name].items()}
    schema = {"type": "object", "properties": properties, "required": list(properties)}
    return {"name": name, "inputSchema": schema, "annotations": {"readOnlyHint": name.startswith("get")}}


def result_of(method, params):
    if method == "tools/call":
        found = globals()[params["name"]](**params["arguments"])
        return {"content": [{"type": "text", "text": encode(found).decode()}]}
    result = result_of_echo(method, params)
    return result | {"tools": [definition(name) for name in ARGUMENTS]} if method == "tools/list" else result


if __name__ == "__main__":
    serve_stdio(lambda line: answer(line, result_of))

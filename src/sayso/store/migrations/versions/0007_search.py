"""Search by bitmaps. Every operation starts in the tail, with the words that it had."""

from alembic import op

from sayso.store.columns import blob, index, table, text, whole

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    # `done` is how many characters of `words` the bitmaps hold already.
    table("search_tail", whole("number"), text("words"), whole("done"), key=("number",))
    table("search_folded", whole("ordinal"), whole("number"), text("words"), key=("ordinal",))
    index("search_folded", "number", unique=True)
    table(
        "search_bitmaps", text("term"), whole("block"), whole("size"), blob("members"), key=("term", "block")
    )
    joined = "group_concat" if op.get_bind().dialect.name == "sqlite" else "string_agg"
    words = f"SELECT {joined}(term, ' ') FROM search_terms WHERE search_terms.number = operations.number"
    op.execute(
        f"INSERT INTO search_tail SELECT number, coalesce(' ' || ({words}) || ' ', ''), 0 "
        "FROM operations ORDER BY number"
    )
    op.drop_table("search_terms")
    op.drop_index("operations_by_tenant_owner_number")
    op.drop_index("operations_by_tenant_number")

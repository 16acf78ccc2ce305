"""A statement needs the columns that its result depends on, and no others. `tests/spark` asks Spark the same."""

import pyarrow as pa
import pytest

from kiosko.tools.iceberg.projection import iceberg_schema
from kiosko.tools.sql.session import QueriedTable, sql_session
from kiosko.tools.workload import read_query
from sql_tables import NEEDS

STRUCT = pa.struct({"x": pa.int64(), "y": pa.int64()})
SCHEMA = iceberg_schema(pa.schema({**dict.fromkeys("aBcd", pa.int64()), "s": STRUCT, "l": pa.list_(STRUCT)}))


def read(text):
    return read_query(text, QueriedTable(("t",), SCHEMA, []), sql_session("spark", None, "UTC"))


@pytest.mark.parametrize(("statement", "needs"), NEEDS.items())
def test_the_columns_that_a_statement_needs(statement, needs):
    assert read(statement).needs == set(needs.split())


@pytest.mark.parametrize(
    "text",
    [
        "a == 1",
        "DELETE FROM t WHERE a = 1",
        "MERGE INTO u USING t ON t.a = u.a WHEN NOT MATCHED THEN INSERT *",
        "SELECT * FROM t PIVOT (sum(a) FOR b IN (1, 2))",
    ],
)
def test_a_row_filter_a_change_and_what_is_not_followed_need_every_column(text):
    assert read(text).needs is None


@pytest.mark.parametrize(
    ("where", "columns"),
    [("b = 1 AND (c > 1 AND c < 5)", "B c"), ("b = 1 OR c = 1", ""), ("a = 1 AND hash(b) = 1 AND b > 0", "")],
)
def test_a_column_is_only_filtered_if_all_its_conditions_reach_iceberg_alone(where, columns):
    assert read(f"SELECT a FROM t WHERE {where}").only_filtered == set(columns.split())

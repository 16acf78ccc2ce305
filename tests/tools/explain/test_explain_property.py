"""Whatever the data, the specs and the filter, `explain` reads exactly what `plan_files()` plans."""

from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest

from kiosko import explain
from kiosko.tools.iceberg.local_catalogs import scratch_catalog
from support import planned

hypothesis = pytest.importorskip("hypothesis", reason="hypothesis is missing: use `python3 run.py test`")
st = hypothesis.strategies

SCHEMA = pa.schema({"n": pa.int64(), "s": pa.string(), "t": pa.timestamp("us", "UTC")})
VALUES = {
    "n": st.integers(-25, 25),
    "s": st.text("abñ", max_size=3),
    "t": st.integers(-30, 30).map(lambda n: datetime(1970, 1, 1, tzinfo=UTC) + timedelta(hours=n**3)),
}
TRANSFORMS = {
    "n": ["identity", "bucket[3]", "truncate[10]"],
    "s": ["identity", "bucket[2]", "truncate[1]"],
    "t": ["identity", "bucket[2]", "hour", "day", "month", "year"],
}


def comparisons(column):
    value = VALUES[column].map(lambda v: repr(v.isoformat() if column == "t" else v))
    options = [
        st.builds("{} {}".format, st.sampled_from(["==", "!=", "<", "<=", ">", ">="]), value),
        st.builds("{} ({}, {})".format, st.sampled_from(["in", "not in"]), value, value),
        st.sampled_from(["is null", "is not null", *(["like 'a%'", "not like 'ab%'"] if column == "s" else [])]),
    ]
    return st.one_of(options).map(lambda rest: f"{column} {rest}")


FILTERS = st.recursive(
    st.one_of([comparisons(column) for column in VALUES]),
    lambda inner: st.builds("({} {} {})".format, inner, st.sampled_from(["and", "or", "and not"]), inner),
    max_leaves=3,
)
ROWS = st.lists(st.fixed_dictionaries({name: value | st.none() for name, value in VALUES.items()}), max_size=6)
SPECS = st.fixed_dictionaries({}, optional={name: st.sampled_from(known) for name, known in TRANSFORMS.items()})


def evolve(table, spec, step):
    with table.update_spec() as update:
        for field in table.spec().fields:
            if str(field.transform) != "void":
                update.remove_field(field.name)
    with table.update_spec() as update:
        # Format version 1 keeps a removed field as void, and PyIceberg cannot write two on one column.
        taken = {table.schema().find_column_name(field.source_id) for field in table.spec().fields}
        for column in sorted(spec.keys() - taken):
            update.add_field(column, spec[column], f"{column}_{step}")


@pytest.mark.parametrize("version", ["1", "2"])
@pytest.mark.thorough
def test_the_read_set_equals_plan_files(version):
    seen = set()

    @hypothesis.seed(2026)
    @hypothesis.settings(max_examples=25, deadline=None, database=None, phases=["generate"])
    @hypothesis.given(st.lists(st.tuples(SPECS, ROWS), max_size=3), st.lists(FILTERS, min_size=4, max_size=4))
    def holds(history, filters):
        with scratch_catalog() as catalog:
            table = catalog.create_table("scratch.t", SCHEMA, properties={"format-version": version})
            for step, (spec, rows) in enumerate(history):
                evolve(table, spec, step)
                table.append(pa.Table.from_pylist(rows, SCHEMA))
            for row_filter in filters:
                files = explain(table, row_filter).files
                try:
                    plan = planned(table, row_filter)
                except TypeError as error:  # PyIceberg's bug with null partitions, pinned in test_iceberg_facts.
                    assert "NoneType" in str(error)
                    continue
                assert {file.file_path for file in files if file.verdict == "read"} == plan
                assert sorted(file.file_path for file in files) == sorted(planned(table))
                seen.update(file.verdict for file in files)

    holds()
    assert seen == {"manifest", "partition", "metrics", "read"}

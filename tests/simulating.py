"""Price layouts by simulation alone, which `compare_layouts` does only after writing them."""

from kiosko.tools.iceberg.layouts import valid_layout
from kiosko.tools.pricing.simulation import real_table
from kiosko.tools.pricing.source import from_frame
from kiosko.tools.sql.session import QueriedTable, sql_session
from kiosko.tools.workload import read_workload


def simulated(rows, layouts, queries, target, table_bytes=None, loads=None):
    source = from_frame(rows, None)
    workload = read_workload(queries, None, QueriedTable((), source.schema, []), sql_session("spark", None, "UTC"))
    real = real_table(source, workload.columns, settings=source.settings(target), loads=loads, table_bytes=table_bytes)
    checked = {name: valid_layout("", layout, source.schema) for name, layout in layouts.items()}
    (filters,) = source.filters(workload)
    return {name: real.arrange(each, as_loaded=loads is not None).price(filters) for name, each in checked.items()}

"""Mistyped filters get their cause and a corrected form; misleading ones get a note."""

import re

import pyarrow as pa
import pytest
from pyiceberg.schema import Schema
from pyiceberg.types import NestedField, TimestampNanoType

from kiosko import KioskoError, explain, small_orders
from kiosko.tools.filters.parsing import read_filter
from kiosko.tools.iceberg.local_catalogs import create_table, scratch_catalog
from kiosko.tools.iceberg.projection import iceberg_schema
from support import AUGUST_4, S01

FROM_4 = "order_ts >= '2026-08-04T00:00:00+00:00'"


@pytest.fixture(scope="module")
def table():
    orders = small_orders()
    orders = orders.append_column("año", pa.array([2026] * 40))
    orders = orders.append_column("día de pago", orders["order_ts"].cast(pa.date32()))
    orders = orders.append_column("F. de envío", orders["día de pago"]).append_column("Cant.", orders["quantity"])
    orders = orders.append_column("shop", pa.array([{"id": 1, "dueño": "a"}] * 40))
    orders = orders.append_column("tags", pa.array([[("a", 1)]] * 40, pa.map_(pa.string(), pa.int32())))
    orders = orders.append_column("weight", pa.array([1.23] * 40, pa.float32()))
    orders = orders.append_column("tip", pa.array([1] * 40, pa.decimal128(4, 2)))
    with scratch_catalog() as catalog:
        table = create_table(catalog, "t", orders.schema, [("order_ts", "day"), ("store_id", "bucket[3]")])
        table.append(orders)
        yield table


@pytest.mark.parametrize(
    ("typed", "cause", "corrected"),
    [
        ("order_ts >= '2026-08-04'", "ISO-8601", FROM_4),
        ("order_ts >= '2026-08-04 00:00:00+00:00'", "con `T`", FROM_4),
        ("order_ts >= '2026-08-04T00:00:00Z'", "no vale `Z`", FROM_4),
        ("order_ts > '2026-08-03'", "un rango", FROM_4),
        ("order_ts >= 2026-08-04", "comillas simples", FROM_4),
        ("order_ts == '2026-08-04'", "un rango", f"({AUGUST_4})"),
        ("order_ts between '2026-08-04' and '2026-08-04'", "un rango", f"({AUGUST_4})"),
        ("day(order_ts) == '2026-08-04'", "funciones", f"({AUGUST_4})"),
        ("CAST(order_ts AS DATE) >= '2026-08-04'", "CAST", FROM_4),
        ("month(order_ts) > '2026-12'", "funciones", "order_ts >= '2027-01-01T00:00:00+00:00'"),
        ("order_ts_day == '2026-08-04'", "campo de partición", f"({AUGUST_4})"),
        ('store_id == "S01"', "comillas simples", S01),
        ("store_id == ‘S01’", "tipográficas", S01),
        ("store_id == S01 && quantity > 2", "`and`", f"{S01} and quantity > 2"),
        ('store_id in ["S01", "S02"]', "paréntesis", "store_id in ('S01', 'S02')"),
        ("store_id.isin(['S01', 'S02'])", "con `in`", "store_id in ('S01', 'S02')"),
        ("store_id == 'S01' or 'S02' or 'S03'", "condición completa", "store_id in ('S01', 'S02', 'S03')"),
        ("quantity = 1 or 2 or 10 < revenue", "condición completa", "quantity in (1, 2) or 10 < revenue"),
        ("1 < quantity <= 3", "no se encadenan", "(quantity > 1 and quantity <= 3)"),
        ("'2026-08-04' <= order_ts < '2026-08-05'", "no se encadenan", f"({AUGUST_4})"),
        (f"WHERE {S01}", "solo la condición", S01),
        ("store_id == 'where 1,5 => date;';", "punto y coma", "store_id == 'where 1,5 => date;'"),
        ("order_ts >= DATE '2026-08-04'", "sin `DATE`", FROM_4),
        ("quantity => 3", "al final", "quantity >= 3"),
        ("revenue > 3,5 and quantity in (1,2)", "con punto", "revenue > 3.5 and quantity in (1,2)"),
        ("store_id != null", "is not null", "store_id is not null"),
        ("Store_ID == 'año & día'", "`Store_ID`, pero sí `store_id`", "store_id == 'año & día'"),
        ("\"F. de envío\" >= '2026-08-04 00:00'", "punto", "F.\" de envío\" >= '2026-08-04'"),
        ("tip > 1.5", "decimales", "tip > 1.50"),
        (
            "tip between 0.5 and 2 or tip in (1.5, 3.25)",
            "decimales",
            "tip between 0.50 and 2.00 or tip in (1.50, 3.25)",
        ),
        ("\"shop.id\" == 1 and shop.dueño == 'a'", "punto", "shop.id == 1 and shop.\"dueño\" == 'a'"),
        ("año == 2026", "comillas dobles", '"año" == 2026'),
        ("día de pago == '2026-08-04'", "espacios", "\"día de pago\" == '2026-08-04'"),
    ],
)
def test_a_slip_gets_its_cause_and_a_form_that_works(table, typed, cause, corrected):
    with pytest.raises(KioskoError) as error:
        explain(table, typed)
    assert cause in str(error.value) and str(error.value).endswith(f"Prueba con: {corrected}")
    assert explain(table, corrected).notes == ()


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("region == 'LATAM'", "No existe la columna `region`. Las que hay: order_id"),
        ("store_id_bucket_3 == 1", "columna de origen, `store_id"),
        ("quantity * 2 > 6", "aritmética"),
        ("store_id == 'S01", "comilla sin cerrar"),
        ("store_id LIKE '%1'", "al final"),
        ("order_ts >= '04/08/2026'", "'2026-08-04T00:00:00\\+00:00'"),
        ("revenue > 1,500", "cerca del carácter 12"),
        ("tip > 1.505", "tantos decimales como ella, como en 1.00"),
        ("Cant. > 2", r"EqualTo\('Cant.', ...\), o una sentencia SQL"),
        ("tags == 'a'", "una lista o un mapa"),
        ("tags.a == 1", "una lista o un mapa"),
        ("shop == 1", "como `shop.id`"),
        (" ", "está vacío"),
        (None, "debe ser un texto"),
    ],
)
def test_what_cannot_be_corrected_gets_its_cause(table, typed, cause):
    with pytest.raises(KioskoError, match=cause):
        explain(table, typed)


@pytest.mark.parametrize(
    ("typed", "note"),
    [
        ("quantity == 2.6", "redondea 2.6 a 3"),
        ("weight == 1.23", "float"),
        ("store_id >= '2'", "texto"),
        ("order_ts >= 20260804", "2026-08-04T00:00:00+00:00"),
        ("store_id LIKE 'S0_'", "S0%"),
        ("order_ts == '2026-08-04T00:00:00+00:00'", "un único instante"),
        ("store_id == 'S01' and store_id == 'S02'", "dos valores"),
        ("quantity between 5 and 2", "antes de empezar"),
        (f"{FROM_4} and order_ts < '2026-08-03T18:00:00-06:00'", "donde empieza"),
    ],
)
def test_a_valid_but_misleading_filter_gets_a_visible_note(table, typed, note):
    result = explain(table, typed)
    assert note in repr(result) and note in result._repr_html_()


@pytest.mark.parametrize(
    "typed", ["quantity between 2 and 2", "quantity < 2 or quantity > 5", "quantity > 5 and revenue < 2"]
)
def test_a_range_that_can_hold_rows_gets_no_note(table, typed):
    assert explain(table, typed).notes == ()


@pytest.mark.parametrize(
    "typed",
    [
        "order_ts > now() - interval '1' day",
        "store_id || product_id between 'a' and 'b'",
        "year(order_ts) = 2026 and month(order_ts) = 3",
        "quantity\t>\t1\tand\tabs(revenue) > 1",
    ],
)
def test_no_cause_is_guessed_and_the_position_is_in_what_was_typed(table, typed):
    with pytest.raises(KioskoError) as error:
        explain(table, typed)
    (cause,) = error.value.causes
    assert 1 <= int(re.match(r"Dejó de entenderlo cerca del carácter (\d+)", cause)[1]) <= len(typed)


def test_a_nanosecond_column_is_not_asked_for_what_was_typed():
    with pytest.raises(KioskoError, match="guarda nanosegundos"):
        read_filter("t > '2026-08-04T00:00:00'", Schema(NestedField(1, "t", TimestampNanoType())), [])


@pytest.mark.parametrize(
    ("row_filter", "cause"),
    [
        ("Order Date >= '03/01/2025'", "es de tipo date"),
        ('"Amount ($)" > 1,000', "en `,000`"),
        ("(x > 1", "paréntesis"),
    ],
)
def test_functions_are_blamed_only_if_there_is_one(row_filter, cause):
    schema = iceberg_schema(pa.schema({"Order Date": pa.date32(), "Amount ($)": pa.float64()}))
    with pytest.raises(KioskoError, match=cause) as error:
        read_filter(row_filter, schema, [])
    assert "CAST" not in str(error.value) and "SQL" not in str(error.value)

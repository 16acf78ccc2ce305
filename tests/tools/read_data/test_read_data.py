"""`read_data` on files as people save them: the right value, or the option that would settle it."""

from datetime import datetime
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from kiosko import KioskoError, compare_layouts, read_data
from kiosko.display import progress_bar
from kiosko.lessons.syllabus import COURSE
from kiosko.tools.read_data import read_data as reading

JAN_2, JAN_31 = datetime(2026, 1, 2), datetime(2026, 1, 31)
TABLE = {"ciudad": ["Bogotá", "Ñuñoa"], "n": [1, 2]}


@pytest.fixture
def save(tmp_path):
    def save(content, encoding="utf-8"):
        (tmp_path / "datos.csv").write_bytes(content.encode(encoding) if isinstance(content, str) else content)
        return tmp_path / "datos.csv"

    return save


@pytest.fixture
def column(save):
    def column(values, name="x", **options):
        text = f"fila;{name}\n" + "".join(f"r{row};{value}\n" for row, value in enumerate(values))
        return [None if pd.isna(value) else value for value in read_data(save(text), **options)[name].tolist()]

    return column


@pytest.mark.parametrize(
    ("typed", "right"),
    [
        (["2026-06-01", "2026-07-01"], [datetime(2026, 6, 1), datetime(2026, 7, 1)]),
        (
            ["02/01/2026 09:20 a. m.", "31/01/2026 12:05 p.\xa0m."],
            [datetime(2026, 1, 2, 9, 20), datetime(2026, 1, 31, 12, 5)],
        ),
        (["1/2/2026 12:00 AM", "1/31/2026 12:00 AM"], [JAN_2, JAN_31]),
        (["02-ene-26", "31-ENE-26"], [JAN_2, JAN_31]),
        (["Jan 1 2000", "January 31, 2026"], [datetime(2000, 1, 1), JAN_31]),
        (["viernes, 2 de enero de 2026", "31.01.2026"], [JAN_2, JAN_31]),
        (["2026-01-01T18:00:00-06:00"], [pd.Timestamp(JAN_2, tz="UTC")]),
        (["5.8", "12.25"], [5.8, 12.25]),
        (["5,8", "1.500"], [5.8, 1500]),
        (["1 500", "1\u202f500\u202f000", "7"], [1500, 1_500_000, 7]),
        (["1.500", "1.500.000"], [1500, 1_500_000]),
        (["0.125", "1.500"], [0.125, 1.5]),
        (["1", "#N/A", "", "9007199254740993"], [1, None, None, 9007199254740993]),
        (["$1,584.84", "($5.00)", "-$2"], [1584.84, -5, -2]),
        (["1.584,84 €", "-3 €"], [1584.84, -3]),
        (["S/ 12.50", "S/ 3"], [12.5, 3]),
        (["12,5 %", "7%"], [0.125, 0.07]),
        (["VERDADERO", "falso"], [True, False]),
    ],
)
def test_a_column_gets_the_values_that_were_meant(column, typed, right):
    assert column(typed) == right
    assert column(typed, dayfirst=True, decimal=",") == column(typed, dayfirst=False, decimal=".") == right


@pytest.mark.parametrize(
    ("name", "typed"),
    [
        ("x", ["00501", "28013"]),
        ("x", ["12345678901234567890123", "1"]),
        ("x", ["+34600111222"]),
        ("x", ["12E3", "45"]),
        ("x", ["NA", "PE", "None"]),
        ("x", ["1.2.10", "1.3.11"]),
        ("Código", ["1.10", "1.1"]),
        ("customerId", ["1.500", "2.500"]),
    ],
)
def test_codes_stay_as_typed(column, name, typed):
    assert column(typed, name) == typed


@pytest.mark.parametrize("odd", ["aprox. 7", "7 €", "1,2,3"])
def test_one_odd_value_far_down_keeps_the_column_as_text_and_is_pointed_out(column, capsys, odd):
    typed = [f"${n}.5" for n in range(5000)] + [odd]
    assert column(typed) == typed and f"Ojo: `x`: texto, porque '{odd}'" in capsys.readouterr().out


def test_the_last_value_can_settle_a_column(column):
    assert column(["01/02/2026"] * 5000 + ["01/31/2026"])[0] == JAN_2


def test_two_readings_name_the_column_and_the_option(column):
    with pytest.raises(KioskoError, match="`Alta`.*'02/01/2026'.*dayfirst=True"):
        column(["01/01/2026", "02/01/2026"], "Alta")
    with pytest.raises(KioskoError, match="`Peso`.*'1.500'.*decimal="):
        column(["7", "1.500"], "Peso")
    assert column(["02/01/2026"], dayfirst=True) == column(["01/02/2026"], dayfirst={"x": False}) == [JAN_2]
    assert column(["1.500"], decimal=",") + column(["1.500"], decimal=".") + column(["1.500"], text="x") == [
        1500,
        1.5,
        "1.500",
    ]


def test_another_column_settles_one_only_if_all_the_others_agree(save, capsys):
    assert read_data(save("a;b\n02/01/2026;31/01/2026\n")).a[0] == JAN_2 and "según `b`" in capsys.readouterr().out
    with pytest.raises(KioskoError, match="`a` se puede leer de dos maneras"):
        read_data(save("a;b;c\n02/01/2026;31/01/2026;01/31/2026\n"))


def test_serial_numbers_are_dates_only_under_a_dates_name(column):
    assert column(["46024", "46053,5"], "Fecha de alta") == [JAN_2, datetime(2026, 1, 31, 12)]
    assert column(["46024"], "orderDate") == column(["46024"], "Hora de inicio") == [JAN_2]
    for money in ("Importe", "valor_hora", "Sales to date", "Saldo a la fecha"):
        assert column(["46024"], money) == [46024]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("sep", [",", ";", "\t", "|"])
def test_any_encoding_and_separator(save, encoding, sep):
    text = "ciudad,n\r\nBogotá,1\r\nÑuñoa,2\r\n".replace(",", sep)
    assert read_data(save(text, encoding)).to_dict("list") == TABLE


@pytest.mark.parametrize(("word", "encoding", "shown"), [("Москва", "cp1251", "Ìîñêâà"), ("Łódź", "cp1250", "£ódŸ")])
def test_a_guessed_encoding_is_shown_with_a_word_and_can_be_overruled(save, capsys, word, encoding, shown):
    path = save(f"city,n\n{word},1\n", encoding)
    read_data(path)
    assert f"Si {shown!r} no se lee bien, indica otro encoding=" in capsys.readouterr().out
    assert read_data(path, encoding=encoding)["city"].tolist() == [word]
    assert "encoding=" not in capsys.readouterr().out


@pytest.mark.parametrize(
    "text",
    [
        "Ventas, enero de 2026\n\nciudad;n\nBogotá;1\nÑuñoa;2\n",
        "Ventas;\n;\nciudad;n\nBogotá;1\n;\n\nÑuñoa;2\n;\n",
        "sep=;\nciudad;n\nBogotá;1\nÑuñoa;2",
        ",ciudad,n,\n,Bogotá,1,\n,Ñuñoa,2,\n",
        'ciudad, n\r"Bogotá", "1"\rÑuñoa , 2\r',
        "ciudad;n\n;(kg)\nBogotá;1\nciudad;n\nÑuñoa;2\nTotal;3\nFuente: caja\n",
    ],
    ids=["title", "empty rows", "hint", "margins", "spaces", "units and totals"],
)
def test_the_table_is_found(save, text):
    assert read_data(save(text)).to_dict("list") == TABLE


def test_one_column_of_decimal_commas_and_a_file_with_no_header(save):
    assert read_data(save("importe\n1,5\n2,25\n")).to_dict("list") == {"importe": [1.5, 2.25]}
    with pytest.raises(KioskoError, match="header=0"):
        read_data(save("Lima,1\nQuito,2\n"))
    assert read_data(save("Lima,1\nQuito,2\n"), header=0).values.tolist() == [["Lima", 1], ["Quito", 2]]


def test_a_workbook_keeps_its_numbers_codes_and_dates(tmp_path, capsys):
    book = openpyxl.Workbook()
    book.active.append(["Portada"])
    sheet = book.create_sheet("Ventas")
    for row in (["Enero"], [], ["cp", "peso", "alta", "importe"], [501, 1.125, JAN_2, "1.584,84 €"]):
        sheet.append(row)
    sheet["A4"].number_format = "00000"
    book.save(path := tmp_path / "libro.xlsx")
    assert read_data(path).values.tolist() == [["00501", 1.125, JAN_2, 1584.84]]
    assert "Hoja 'Ventas'" in capsys.readouterr().out
    with pytest.raises(KioskoError, match="Las que hay: 'Sheet', 'Ventas'"):
        read_data(path, sheet="ventas")


def test_an_old_workbook_and_parquet(tmp_path):
    assert read_data(Path(__file__).with_name("antiguo.xls")).to_dict("list") == TABLE | {"alta": [JAN_2, JAN_31]}
    pd.DataFrame(TABLE).to_parquet(tmp_path / "no extension")
    assert read_data(tmp_path / "no extension").to_dict("list") == TABLE


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "no tiene datos"),
        ("a,b\n", {}, "ninguna fila"),
        ("a,b\n" + "x,1\n" * 300 + "y,2,3\n", {}, "línea 302 tiene 3 valores"),
        ('a,b\nx,1\n"y,2\nz,3\n', {}, "línea 3 se abren unas comillas"),
        (b"\x89PNG\r\n\x1a\n\0\0", {}, "No es un CSV"),
        (b"PK\x03\x04broken", {}, "libro de Excel"),
        (b"PAR1broken", {}, "Parquet está dañado"),
        ("a\nx\n", {"decimal": "coma"}, "decimal debe ser"),
        ("a\nx\n", {"text": ["b"]}, "No existe la columna `b`"),
        ("a\nx\n", {"encoding": "excel"}, "encoding='excel'"),
    ],
)
def test_a_bad_file_gets_its_cause(save, content, options, message):
    with pytest.raises(KioskoError, match=message):
        read_data(save(content), **options)


def test_a_missing_or_oversized_file(save, tmp_path, monkeypatch):
    with pytest.raises(KioskoError, match="No existe el archivo"):
        read_data(tmp_path / "otro.csv")
    monkeypatch.setattr(reading, "MAX_FILE_BYTES", 3)
    with pytest.raises(KioskoError, match="el límite es"):
        read_data(save("a\nx\n"))


def test_the_lessons_sample_reads_as_pandas_does_with_six_options_and_shows_progress(monkeypatch, capsys):
    path = COURSE / "ejemplos" / "bicicletas.csv"
    options = {"sep": ";", "decimal": ",", "thousands": ".", "encoding": "cp1252", "dayfirst": True}
    monkeypatch.setattr(progress_bar, "AFTER_SECONDS", 0)
    pd.testing.assert_frame_equal(frame := read_data(path), pd.read_csv(path, parse_dates=["Fecha"], **options))
    assert "Leyendo las columnas 100%" in capsys.readouterr().out
    assert compare_layouts(frame, {"a": [("Fecha", "month")]}, {"q": "Minutos > 5"}).input_notes == ()

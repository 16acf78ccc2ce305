"""`read_data` on files as people save them: the right value, or the option that would settle it."""

import zipfile
from datetime import datetime
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from kiosko import KioskoError, compare_layouts, read_data
from kiosko.course.syllabus import COURSE
from kiosko.display import progress_bar
from kiosko.tools.read_data import delimited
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
        (["$1,210.40", "$(34.50)", "$-", "$ -"], [1210.4, -34.5, 0, 0]),
        (["March 3rd, 2025", "May 1st, 2025"], [datetime(2025, 3, 3), datetime(2025, 5, 1)]),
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
        ("x", ["-1234567890123456789", "-1234567890123456788"]),
        ("x", ["123456789012345678", "123456789012345679", "0.5"]),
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
    for money in ("Importe", "valor_hora", "Sales to date", "Saldo a la fecha", "hora_extra", "fecha_id"):
        assert column(["46024"], money) == [46024]
    for doubtful in ("date_bonus_usd", "date_bonus", "balance_at_date", "fecha_bono_usd", "monto_por_fecha"):
        assert column(["36500"], doubtful) == [36500]
    for date in ("date", "first_order_date", "Date of birth", "fecha_pago", "Fecha y hora"):
        assert column(["46024"], date) == [JAN_2]


def test_ids_that_were_saved_as_floats_are_whole_numbers(column):
    assert column(["1001.0", "", "9007199254740993.0"], "order_id") == [1001, None, 9007199254740993]
    assert column(["1001,00", "7"], "id_cliente") == [1001, 7]
    assert column(["1.0", "1.10"], "version") == ["1.0", "1.10"] and column(["1.000"], "id") == ["1.000"]


@pytest.mark.parametrize("units", [",,,-,$", ",,,%,€", ",,,(kg),[USD]"])
def test_a_row_of_units_is_dropped(save, units):
    assert read_data(save(f"a,b,c,n,x\n{units}\np,q,r,1,2.5\n")).values.tolist() == [["p", "q", "r", 1, 2.5]]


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
        "ciudad;n\nBogotá;1\nÑuñoa;2\nSubtotal;3\nTotal de ventas;3\n\n",
        "sep=§\nciudad§n\nBogotá§1\nÑuñoa§2\n",
    ],
    ids=["title", "empty rows", "hint", "margins", "spaces", "units and totals", "two totals", "odd separator"],
)
def test_the_table_is_found(save, text):
    assert read_data(save(text)).to_dict("list") == TABLE


def test_one_column_of_decimal_commas_and_a_file_with_no_header(save):
    assert read_data(save("importe\n1,5\n2,25\n")).to_dict("list") == {"importe": [1.5, 2.25]}
    with pytest.raises(KioskoError, match="header=0"):
        read_data(save("Lima,1\nQuito,2\n"))
    assert read_data(save("Lima,1\nQuito,2\n"), header=0).values.tolist() == [["Lima", 1], ["Quito", 2]]


def test_a_name_counts_only_by_its_whole_meaning_and_is_reported(column, capsys):
    assert column(["$45.10", "$3"], "Phone Bill") == [45.1, 3] and column(["1.5"], "precio ref") == [1.5]
    assert "nombre" not in capsys.readouterr().out
    assert column(["1.10"], "order_id") == ["1.10"] and "su nombre dice que '1.10'" in capsys.readouterr().out
    assert column(["46024"], "fecha") == [JAN_2] and "según su nombre" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("typed", "note"),
    [
        (["1/15/2025 3:04 PM EST"], "Ojo: `x`: texto, porque '1/15/2025 3:04 PM EST'"),
        (["12 kg", "3,5 kg"], "Ojo: `x`: texto, porque '12 kg'"),
        (["1"] * 50 + ["a", "b", "c"], "Ojo: `x`: texto, porque 'a'"),
        (["3/14/65", "3/15/99"], "tomé '3/14/65' como de 2065"),
    ],
)
def test_a_guess_or_a_column_that_only_looks_like_a_type_gets_a_note(column, capsys, typed, note):
    column(typed)
    assert note in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "kind", "typed", "right"),
    [
        ("order_id", "number", ["1.10", "N/A"], [1.1, None]),
        ("x", "number", ["00501", "0"], [501, 0]),
        ("fecha", "number", ["46024"], [46024]),
        ("x", "date", ["46024"], [JAN_2]),
        ("x", "date", ["20260131"], [JAN_31]),
        ("x", "text", ["1", "N/A"], ["1", "N/A"]),
        ("x", "number", ["", "N/A"], [None, None]),
        ("x", "date", ["", "N/A"], [None, None]),
    ],
)
def test_types_overrules_a_column(column, name, kind, typed, right):
    assert column(typed, name, types={name: kind}) == right


def test_types_overrules_a_column_of_a_parquet_file(tmp_path):
    pd.DataFrame({"a": ["1,5"], "b": [20260131], "c": [7], "d": [1.125]}).to_parquet(tmp_path / "f")
    frame = read_data(tmp_path / "f", types={"a": "number", "b": "date", "c": "text", "d": "number"})
    assert frame.values.tolist() == [[1.5, JAN_31, "7", 1.125]]


@pytest.mark.parametrize(
    ("text", "amounts", "note"),
    [
        ("brand,x\nShell,10\nBP,20\nTotal,7\n", [10, 20, 7], "Ojo: la fila 'Total' parece un total"),
        ("brand,x\nShell,10\nBP,20\n,7\n", [10, 20, 7], "Ojo: la fila '7' parece un total"),
        ("a,b,x\np,q,$5.00\nr,s,$6.00\n,,$11.00\n", [5, 6], "que es la suma de `x`"),
        ("a,b,x\np,q,$5.00\nr,s,$6.00\nTotal Sales,,$11.00\n", [5, 6], "'Total Sales', que es la suma de `x`"),
        ("id;x\n1;0,33\n2;0,33\n3;0,33\nTOTAL;1,00\n", [0.33] * 3, "que es la suma de `x`"),
        ("brand,x\nShell,10\nBP,20\nEni,30\n", [10, 20, 30], "3 filas"),
    ],
)
def test_a_last_row_goes_only_if_it_looks_like_a_total_and_is_one(save, capsys, text, amounts, note):
    assert read_data(save(text)).x.tolist() == amounts and note in capsys.readouterr().out


def test_a_source_line_does_not_send_the_file_to_the_slow_reader(save, monkeypatch):
    padded, text_columns = [], delimited.text_columns
    monkeypatch.setattr(delimited, "text_columns", lambda rows, width: padded.extend(rows) or text_columns(rows, width))
    assert len(read_data(save("a,b\r\n" + "x,1\r\n" * 50 + '\r\n"Fuente: ERP, 2026"\r\n'))) == 50
    assert padded == [[], ["Fuente: ERP, 2026"]]


def test_stray_quotes_that_join_two_rows_are_pointed_out(save, capsys):
    read_data(save('id,ciudad,precio\n1,Lima,100\n2,",5\n3,",200\n4,Quito,7\n'))
    assert "Ojo: en la línea 3, un valor entre comillas" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("nombre,ciudad,\nAna,Lima,\nBob,Quito,vip\nCarl,Cusco,\n", ["nombre", "ciudad", "columna_3"], 3),
        ("name\nAna, B\nLuis\n", ["name"], 2),
        ("day\nMarch 3rd, 2025\nMay 1st, 2025\n", ["day"], 2),
        ("Informe,Enero,\na,n,nota\nx,1,\ny,2,\n", ["a", "n", "nota"], 2),
        ("PAR1,b\nx,1\n", ["PAR1", "b"], 1),
    ],
)
def test_a_row_of_data_or_a_title_is_not_taken_for_the_header(save, text, names, rows):
    frame = read_data(save(text))
    assert (list(frame), len(frame)) == (names, rows)


@pytest.fixture
def workbook(tmp_path):
    def workbook(rows, *merges):
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        for merge in merges:
            book.active.merge_cells(merge)
        book.save(tmp_path / "libro.xlsx")
        return tmp_path / "libro.xlsx"

    return workbook


def test_a_stored_number_is_never_read_again_as_text(workbook):
    assert read_data(workbook([["x"], [1.125], ["1,5"], [2]])).x.tolist() == [1.125, 1.5, 2]
    assert read_data(workbook([["x"], [1.125], ["n. a."]])).x.tolist() == ["1.125", "n. a."]
    assert read_data(workbook([["x"], [0.25], ["1.500"]]), decimal=",").x.tolist() == [0.25, 1500]


def test_merged_cells_read_as_they_look(workbook):
    rows = [["Sales"], ["shop", "Budget"], [None, "units", "amount"], ["North", 1, 2], [None, 3, 4], [None, 5, 6]]
    frame = read_data(workbook(rows, "A1:C1", "A2:A3", "B2:C2", "A4:A6"))
    assert frame.to_dict("list") == {"shop": ["North"] * 3, "Budget units": [1, 3, 5], "Budget amount": [2, 4, 6]}
    assert list(read_data(workbook([["Sales"], ["a", "b", "c"], ["x", 1, 2]], "A1:B1"))) == ["a", "b", "c"]


def test_a_formula_with_no_result_an_escaped_character_and_an_undefined_style(workbook, tmp_path, capsys):
    with zipfile.ZipFile(workbook([["a", "b", "c"], [2, "x_x000D_y", "=A2*2"]])) as book:
        parts = {name: book.read(name).replace(b'<c r="A2"', b'<c r="A2" s="99"') for name in book.namelist()}
    with zipfile.ZipFile(tmp_path / "odd.xlsx", "w") as odd:
        for name, content in parts.items():
            odd.writestr(name, content)
    assert read_data(tmp_path / "odd.xlsx").values.tolist()[0][:2] == [2, "x\ry"]
    assert "como C2, y las leo vacías. Abre el libro" in capsys.readouterr().out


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
        (b"PAR1\x15broken", {}, "Parquet está dañado"),
        ('[{"a": 1, "b": 2},\n{"a": 3, "b": 4}]', {}, "es JSON"),
        ('{"a": 1, "b": 2}\n{"a": 3, "b": 4}', {}, "es JSON"),
        ("<html><table><tr><td>a,b</td></tr>\n<tr><td>1,2</td></tr></table>", {}, "es HTML"),
        ("a\nx\n", {"types": {"a": "int"}}, "types debe ser"),
        ("a\nx\n", {"types": {"b": "text"}}, "No existe la columna `b`"),
        ("a\n1\nx\n", {"types": {"a": "number"}}, "`a` como 'number', por el valor 'x'"),
        ("a\n2026-02-30\n", {"types": {"a": "date"}}, "`a` como 'date', por el valor '2026-02-30'"),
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
    expected = pd.read_csv(path, parse_dates=["Fecha"], **options).astype({"Fecha": "datetime64[us]"})
    pd.testing.assert_frame_equal(frame := read_data(path), expected)
    assert "Leyendo las columnas 100%" in capsys.readouterr().out
    assert "como texto" not in repr(compare_layouts(frame, {"a": [("Fecha", "month")]}, {"q": "Minutos > 5"}))

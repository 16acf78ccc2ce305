"""The `kiosko diagnose` and `kiosko suggest` commands: open a table by its name or metadata file, and report on it."""

import json
from pathlib import Path
from typing import Any

from pyiceberg.catalog import load_catalog
from pyiceberg.exceptions import NoSuchTableError
from pyiceberg.table import StaticTable, Table

from kiosko import ownership
from kiosko.display.markup import Html
from kiosko.display.units import abridged
from kiosko.errors import KioskoError, writing_to
from kiosko.i18n import language, tr
from kiosko.tools.diagnose.diagnose import diagnose
from kiosko.tools.model import mean_by_kind
from kiosko.tools.report import Entry, Report
from kiosko.tools.suggest.suggest_layouts import suggest_layouts

_MARK = '<meta name="generator" content="kiosko suggest">'
_PAGE = Html("""<!DOCTYPE html>
<html lang="{language}"><head><meta charset="utf-8">{mark}
<meta name="viewport" content="width=device-width, initial-scale=1"><title>{table}</title>
<style>body {{font:17px/1.45 system-ui,sans-serif;max-width:70em;margin:2em auto;padding:0 1em}}
table {{border-collapse:collapse}} pre {{overflow-x:auto;padding:0.8em;background:#f4f4f4}}</style></head>
<body><h1>{table}</h1>
{report}
{code}</body></html>
""")


def print_diagnosis(
    *, table: str, queries: Path, catalog: str | None, as_json: bool, dialect: str, now: str | None, time_zone: str
) -> None:
    diagnosis = diagnose(_open_table(table, catalog), queries, dialect=dialect, now=now, time_zone=time_zone)
    print(json.dumps(diagnosis.as_data(), indent=2) if as_json else diagnosis)


def print_suggestion(
    *,
    table: str,
    queries: Path,
    catalog: str | None,
    as_json: bool,
    html: Path | None,
    dialect: str,
    now: str | None,
    time_zone: str,
) -> None:
    if html:  # Before the search, so that a file that cannot be replaced costs no wait.
        html = html.resolve()
        ownership.require_replaceable(html.parent, html, _is_our_page)
    report = suggest_layouts(_open_table(table, catalog), queries, dialect=dialect, now=now, time_zone=time_zone)
    code = _migration(report, catalog)
    if as_json:
        print(json.dumps(_as_data(report, table) | code, indent=2))
    else:
        print(report)
        if code["python"]:
            print(f"\n{code['python']}")
    if html:
        with writing_to(html):
            ownership.write(html.parent, html, _page(report, table, code).encode(), _is_our_page)


def _migration(report: Report, catalog: str | None) -> dict[str, str | None]:
    """Return the Python and the Spark SQL that migrate the table, unless the verdict is to keep it."""
    best = report.ranking[0]
    if best.plans.layout is None:
        return {"python": None, "spark_sql": None}
    opening = f"from pyiceberg.catalog import load_catalog\n\ncatalog = load_catalog({catalog!r})\n\n"
    return {"python": opening + report.pyiceberg_code(best.name), "spark_sql": report.spark_sql(best.name)}


def _as_data(report: Report, table: str) -> dict[str, Any]:
    workload = report.workload
    return {
        "table": table,
        "bytes": round(report.table_bytes),
        "verdict": report.verdict,
        "layouts": [_entry_data(report, entry) for entry in report.ranking],
        "rewrites": [
            {"query": kind, "sql": each.sql, "rewrite": each.rewrite}
            for kind, query in workload.to_rewrite.items()
            for each in query.rewrites
        ],
        "skipped": [{"name": name, "error": error} for name, error in workload.skipped.items()],
        "notes": report.notes,
    }


def _entry_data(report: Report, entry: Entry) -> dict[str, Any]:
    plans = entry.plans
    layout = plans.layout or report.source.layout
    files = mean_by_kind(plans.queries, plans.files)
    stored = mean_by_kind(plans.queries, plans.bytes)
    read = mean_by_kind(plans.queries, plans.read)
    return {
        "name": entry.name,
        "is_current": plans.layout is None,
        "partition": layout.partition,
        "sort": [key.as_listed() for key in layout.order],
        "bloom": layout.bloom,
        "measured": plans.measured,
        "total_files": plans.total_files,
        "cost": plans.cost,
        "cost_as_written": entry.as_written.cost,
        "queries": [
            {
                "name": kind,
                "share": share,
                "files": files[kind],
                "bytes": stored[kind],
                "read_bytes": read[kind],
                "cost": plans.costs[kind],
            }
            for kind, share in report.workload.shares.items()
        ],
    }


def _page(report: Report, table: str, code: dict[str, str | None]) -> str:
    titles = {"python": tr("Para migrar, en Python"), "spark_sql": tr("O en Spark SQL")}
    blocks = [Html("<h2>{}</h2><pre>{}</pre>").format(titles[name], text) for name, text in code.items() if text]
    body = Html(report._repr_html_())
    return _PAGE.format(language=language(), mark=Html(_MARK), table=table, report=body, code=Html().join(blocks))


def _is_our_page(content: bytes) -> bool:
    return _MARK.encode() in content


def _open_table(name: str, catalog: str | None) -> Table:
    # Each kind of catalog and of storage raises errors of its own, which share no base class.
    if name.lower().endswith((".json", ".json.gz")):
        try:
            return StaticTable.from_metadata(name if "://" in name else str(Path(name).expanduser().resolve()))
        except Exception as error:
            raise KioskoError(
                tr("No pude leer {path} como metadatos de Iceberg ({error}).", path=name, error=abridged(str(error)))
            ) from error
    try:
        return load_catalog(catalog).load_table(name)
    except NoSuchTableError:
        raise KioskoError(
            tr("El catálogo no tiene la tabla {table}. Escríbela con su namespace.", table=name)
        ) from None
    except Exception as error:
        raise KioskoError(
            tr(
                "No pude abrir {table} en el catálogo ({error}).\nElige con --catalog uno de tu .pyiceberg.yaml, o da "
                "la ruta del archivo .metadata.json de la tabla.",
                table=name,
                error=abridged(str(error)),
            )
        ) from error

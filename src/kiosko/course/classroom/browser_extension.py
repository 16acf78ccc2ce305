"""Install the JupyterLab and RISE extension of extension/ in a student's folder, and word its messages."""

import hashlib
from pathlib import Path

from kiosko import ownership
from kiosko.course.classroom.student_folder import own_folder, write_own
from kiosko.i18n import later, tr

SOURCES = Path(__file__).with_name("extension")
_PLACEHOLDERS = ("name", "percent", "seconds", "exercise", "solved", "total")
_TEXT = {
    "oldResults": later("{name}: estos resultados son de la última vez. Ejecuta la lección desde «Preparación»."),
    "resuming": later("Llevas {solved} de {total} ejercicios del curso. Sigues en el {exercise}."),
    "runAbove": later("Ejecutar hasta aquí"),
    "movedAway": later("Abriste esta lección en otra pestaña. La guardé y la cerré aquí: sigue en la otra."),
    "preparing": later("Preparando la lección… {percent} %"),
    "preparingToRun": later("Preparando la lección… {percent} %. Después ejecuto tu celda."),
    "stopped": later("Interrumpiste la preparación. Pulsa P para repetirla, o sigue con estos resultados."),
    "ready": later("Lista. Ctrl+Enter ejecuta la celda de cualquier diapositiva."),
    "running": later("Ejecutando… {seconds} s. Pulsa I para interrumpir."),
    "edited": later("Ctrl+Z deshace el cambio; Ctrl+S lo guarda."),
    "leaveEditor": later("Sal antes del editor, con Esc."),
    "kept": later("Guardé esta diapositiva tal como está."),
    "undo": later("Ctrl+Z deshace el cambio."),
    "startOver": later("P empieza de nuevo."),
    "scrolls": later("No cabe todo: muévete con ↑ y ↓."),
    "kernelDied": later(
        "El kernel se detuvo. Pulsa P para preparar la lección de nuevo, o sigue con estos resultados."
    ),
    "disconnected": later(
        "Se perdió la conexión con el curso. Sigue con estos resultados, o ábrelo de nuevo en la terminal."
    ),
}


def install(folder: Path) -> Path:
    """Copy the extension into a student's folder, and return the path under which Jupyter must look for it.

    Jupyter tells browsers to keep an extension's files for ever, so their path holds a digest of their content.
    """
    files = {path.name: path.read_bytes() for path in sorted(SOURCES.iterdir()) if path.suffix in (".js", ".css")}
    static = f"static/{hashlib.sha256(b''.join(files.values())).hexdigest()[:12]}"
    extensions = own_folder(folder, "jupyter/labextensions")
    ownership.sweep(folder, extensions, lambda _: True)
    for name, content in files.items():
        ownership.write(folder, extensions / "kiosko" / static / name, content, lambda _: True)
    build = {"load": f"{static}/entry.js", "extension": "./extension"}
    package = {"name": "kiosko", "version": "0.1.0", "jupyterlab": {"_build": build}}
    write_own(folder, "jupyter/labextensions/kiosko/package.json", package)
    return extensions


def messages() -> dict[str, str]:
    """Translate the extension's messages, leaving their placeholders for the browser to fill in."""
    return {key: tr(text, **{name: f"{{{name}}}" for name in _PLACEHOLDERS}) for key, text in _TEXT.items()}

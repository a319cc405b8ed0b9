"""`keensight run`: any route, over files and folders."""

import json
from argparse import ArgumentParser
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Any, NamedTuple

from app.commands.flags import chosen, filled, flag, parser_for
from app.commands.terminal import open_library, progress_bar
from app.services.datasets.files import folder_files
from app.services.datasets.images import may_be_image
from app.services.operation import Operation
from app.services.operations import OPERATIONS
from app.services.rendering import MEDIA_TYPES
from app.services.runner import NamedFile, Runner
from app.settings import Settings
from app.vision.core.cpu import CORES
from app.vision.core.errors import InputError


class _Input(NamedTuple):
    name: str
    images: list[Path]
    saved_as: Path
    """Within the output folder, before the output's own suffix."""


def run_route(route: str | None, arguments: Sequence[str]) -> bool:
    """Prints a line of JSON for each input, and gives whether all of them succeeded."""
    operation = chosen(OPERATIONS, route, "route")
    given = vars(_parser(operation).parse_intermixed_args(arguments))
    form, settings = filled(operation.form, given), Settings()
    runner = Runner(settings, open_library(settings))
    if operation.model and form.model:
        runner.library.model(form.model, operation.model.accepts)  # a wrong name is one error, not one for each file
    inputs = _inputs(operation, given.get("image", []), given["to"])
    failed: list[_Input] = []

    def answer(each: _Input) -> bytes:
        """The rest of its line, as a JSON object."""
        paths = {field: each.images if field == "image" else given[field] for field in operation.uploads}
        try:
            with ExitStack() as stack:
                files = {
                    field: [NamedFile(path.name, stack.enter_context(path.open("rb"))) for path in group]
                    for field, group in paths.items()
                }
                content = runner.run(operation, form, files).content
            if form.output == "json":
                return content
            suffix = form.output if form.output in MEDIA_TYPES else f"{form.output}.png"
            target = given["to"] / f"{each.saved_as}.{suffix}"
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_bytes(content)
            return json.dumps({"saved": str(target)}).encode()
        except (InputError, OSError) as error:
            failed.append(each)
            return json.dumps({"error": str(error)}).encode()

    with progress_bar() as progress, ThreadPoolExecutor(settings.workers or CORES) as pool:
        for done, (each, rest) in enumerate(zip(inputs, pool.map(answer, inputs), strict=True), 1):
            print(f'{{"file":{json.dumps(each.name)},{rest[1:].decode()}', flush=True)
            progress(done / len(inputs), f"{done} of {len(inputs)}")
    return not failed


def _parser(operation: Operation) -> ArgumentParser:
    parser = parser_for(f"run {operation.route}", operation.description, operation.form)
    for field, upload in operation.uploads.items():
        if field == "image":
            parser.add_argument(field, nargs="+", type=Path, metavar="PATH", help="Images, or folders of them.")
        else:
            shape: dict[str, Any] = {"action": "append"} if upload.many else {"nargs": 1}
            shape |= {"type": Path, "default": [], "required": upload.required, "metavar": "FILE"}
            parser.add_argument(flag(field), dest=field, help=upload.description.replace("%", "%%"), **shape)
    explanation = "The folder for outputs other than JSON. [%(default)s]"
    parser.add_argument("--to", type=Path, default=Path("keensight-output"), metavar="FOLDER", help=explanation)
    return parser


def _inputs(operation: Operation, paths: Sequence[Path], output_folder: Path) -> list[_Input]:
    if "image" not in operation.uploads:
        return [_Input("", [], Path("result"))]
    found: dict[Path, Path] = {}
    for path in paths:
        if not path.is_dir():
            found[path] = Path(path.name)
            continue
        earlier_outputs = output_folder.resolve() if output_folder.resolve() != path.resolve() else None
        for file in filter(may_be_image, folder_files(path)):
            if file.on_disk and earlier_outputs not in file.on_disk.resolve().parents:
                found[file.on_disk] = file.on_disk.relative_to(path)
    if not found:
        raise InputError("There are no images there.")
    if operation.uploads["image"].many:
        return [_Input(str(paths[0]), list(found), Path("result"))]
    if len(set(found.values())) < len(found):  # a/1.jpg and b/1.jpg must not be saved as one file
        found = {path: Path(*path.absolute().parent.resolve().parts[1:], path.name) for path in found}
    return [_Input(str(path), [path], saved_as) for path, saved_as in found.items()]

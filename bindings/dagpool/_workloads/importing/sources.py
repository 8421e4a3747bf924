"""Tells Spark's logs from Alibaba's tables by their starts, so that a wrong file fails at once."""

import codecs
from collections.abc import Sequence
from pathlib import Path

from dagpool._workloads.importing import alibaba_rows
from dagpool._workloads.importing.input_files import InputFile, InputFiles, UnusableError
from dagpool._workloads.importing.spark_logs import Part, part_by_content, part_by_name
from dagpool._workloads.importing.streams import BROKEN_STREAM, head_as_text

_OTHER_FORMATS = {
    b"PK\x03\x04": "a zip file within another packed file",
    b"\x1f\x8b": "compressed twice",
    b"BZh": "a bzip2 file",
    b"\xfd7zXZ": "an xz file",
    b"\x04\x22\x4d\x18": "a file of the lz4 command, not of Spark's lz4 codec",
}
# Excel's "Unicode Text" and the `>` of Windows PowerShell write the first. UTF-32 LE starts alike.
_WIDE_TEXT = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)


def find_sources(files: InputFiles, paths: Sequence[Path]) -> tuple[list[Part], list[InputFile]]:
    """Returns the parts of Spark logs, and the Alibaba tables. One of the lists is empty."""
    parts, tables = [], []
    for file in files.under(paths):
        if file.real_path.name.startswith("appstatus_"):  # That is a rolling log's empty marker.
            continue
        part = part_by_name(file)
        if part and part.number > 1:  # A later part may be empty as yet.
            parts.append(part)
            continue
        with files.skipping_unusable(file):
            head = _head(file)
            text = head_as_text(head).read()
            if text.lstrip().startswith("{") and '"Event"' in text:
                parts.append(part or part_by_content(file, text))
            else:
                _check_table(file, head)
                tables.append(file)
    if parts and tables:
        raise ValueError(
            f"{parts[0].file.path} is a Spark log and {tables[0].path} an Alibaba trace: "
            "import them apart, for they share no clock"
        )
    return parts, tables


def _head(file: InputFile) -> bytes:
    head = b""
    try:
        with file.open() as stream:
            while more := stream.read1(alibaba_rows.HEAD_BYTES - len(head)):
                head += more
    except BROKEN_STREAM as error:
        if not head:
            raise UnusableError(f"{file.path}: cannot be decompressed: {error}") from None
    return head


def _check_table(file: InputFile, head: bytes) -> None:
    if alibaba_rows.is_archive(head):
        if b'{"Event"' in head:
            raise UnusableError(f"{file.path}: a tar archive of Spark logs: unpack it first")
    elif not alibaba_rows.find_layout(head):
        raise UnusableError(f"{file.path}: {why_unusable(head)}")


def why_unusable(head: bytes) -> str:
    """Says what is wrong with a file that starts like no log or table."""
    for magic, what in _OTHER_FORMATS.items():
        if head.startswith(magic):
            return f"{what}: unpack it first"
    if head.startswith(_WIDE_TEXT):
        return "UTF-16 or UTF-32 text: save it as UTF-8"
    if not head.strip():
        return "empty"
    if head.lstrip().startswith(b"{") and b'"format"' in head:
        return "a file of dagpool's own, where Spark's event logs or Alibaba's trace are needed"
    return (
        "neither a Spark event log nor Alibaba's batch_task.csv (task_name, instance_num, "
        "job_name, task_type, status, start_time, end_time), as UTF-8 text"
    )

"""The content of a `Workload` that follows Decima's rules: the built-in one, or a folder of traces.

An ordinary file picks levels and estimates by other rules, and brings defaults of its own. So this
content is marked `"kind": "traces"`, and gives the same episodes as the folder that it came from.
Training relies on that, because it resumes from the saved file. The C++ reader refuses the mark.
"""

import functools
import re
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from dagpool import _core

LADDER = (5, 10, 20, 40, 50, 60, 80, 100)

# No string can hold this text, because its quotes would be escaped there.
_MARK = re.compile(rb'"kind"\s*:\s*"traces"')

# The simulator checks the exact ranges. These only keep a number within its type.
_Whole = Annotated[int, Meta(ge=0, lt=2**31)]
_Level = Annotated[int, Meta(ge=1, lt=2**31)]


class Waves(Struct, forbid_unknown_fields=True):
    fresh: list[_Whole] = []
    first: list[_Whole] = []
    rest: list[_Whole] = []


class Stage(Struct, forbid_unknown_fields=True, kw_only=True):
    parents: list[_Whole] = []
    tasks: _Whole
    duration_ms: dict[_Level, Waves]


class Template(Struct, forbid_unknown_fields=True, omit_defaults=True):
    name: Annotated[str, Meta(min_length=1)]
    stages: list[Stage]
    weight: float = 1.0


Templates = list[Template] | Literal["synthetic"]  # The built-in ones are generated, not listed.


class _Content(Struct, forbid_unknown_fields=True, kw_only=True):
    format: Literal[1] = 1
    kind: Literal["traces"]
    templates: Templates


def is_marked(source: bytes) -> bool:
    return _MARK.search(source) is not None


def encode(templates: Templates) -> bytes:
    return msgspec.json.encode(_Content(kind="traces", templates=templates))


def read(source: bytes, name: str) -> _core.Workload:
    if len(source) > _core.MAX_WORKLOAD_BYTES:
        raise ValueError(
            f"{name}: a workload may take {_core.MAX_WORKLOAD_BYTES >> 20} MiB at most"
        )
    try:
        # It is not strict, so that 250.0 passes for 250, as it does in an ordinary file.
        content = msgspec.json.decode(source.decode("utf-8-sig"), type=_Content, strict=False)
    except (ValueError, RecursionError) as error:
        raise ValueError(f'{name}: not a workload of the kind "traces": {error}') from None
    return synthetic() if isinstance(content.templates, str) else build(content.templates, name)


@functools.cache
def synthetic() -> _core.Workload:
    return _core.synthetic_workload()


def build(templates: list[Template], name: str) -> _core.Workload:
    specs = [
        _core.TemplateSpec(own.name, list(map(_spec, own.stages)), own.weight) for own in templates
    ]
    return _core.Workload(name, LADDER, specs)


def _spec(stage: Stage) -> _core.StageSpec:
    levels = {
        level: _core.Measurement(waves.fresh, waves.first, waves.rest)
        for level, waves in stage.duration_ms.items()
    }
    return _core.StageSpec(stage.parents, stage.tasks, levels)

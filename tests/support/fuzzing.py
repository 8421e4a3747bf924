"""Damage, seeded or chosen, to files and to JSON values."""

import copy

ODD_VALUES = (None, True, -1, 0, 0.5, 1e300, 10**30, "", "x", "\0", [], [[]], [-1], {}, {"1": {}})


def damaged_bytes(content, rng):
    content = bytearray(content)
    for _ in range(rng.randint(1, 4)):
        at, kind = rng.randrange(len(content) + 1), rng.randrange(4)
        if kind == 0:
            content[at : at + 1] = bytes([rng.randrange(256)])
        elif kind == 1:
            del content[at : at + rng.choice([1, 20, 10**6])]
        elif kind == 2:
            content[at:at] = content[rng.randrange(len(content) + 1) :][:300]
        else:
            content[at:at] = rng.choice([b"\n", b'"', b",", b"-", b"9" * 30, b"_", b"[" * 3000])
    return bytes(content)


def damaged_value(value, rng):
    """A copy in which one value, at any depth, is replaced or removed."""
    inner = value = copy.deepcopy(value)
    while inner:
        key = rng.choice(list(inner) if isinstance(inner, dict) else range(len(inner)))
        if isinstance(inner[key], dict | list) and inner[key] and rng.random() < 0.85:
            inner = inner[key]
            continue
        if rng.random() < 0.2:
            del inner[key]
        else:
            inner[key] = rng.choice(ODD_VALUES)
        break
    return value


def with_value(content, *path, to):
    inner = content = copy.deepcopy(content)
    for key in path[:-1]:
        inner = inner[key]
    inner[path[-1]] = to
    return content

"""Signals as services export them, and as people save them."""

import hashlib
import http.server
import pickle
import random
import threading
from datetime import datetime, timedelta
from pathlib import Path

import pytest

import dagpool
from dagpool._workloads import download

HOURS = [datetime(2024, 3, 13) + timedelta(hours=hour) for hour in range(5)]
VALUES = [412.5, 380, -12.25, 1250.5, 0]


def hours_of(content, count=5, **settings):
    """Returns the first hours, as a scheduler sees them."""
    Path("s.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    settings.setdefault("signal_start", "2024-03-13T00:00Z")
    obs, _ = dagpool.Env(signal="s.csv", **settings).reset(seed=0)
    return [*obs["signal"].tolist(), *obs["signal_forecast"][0, : count - 1].tolist()]


def table(header, row, hours=HOURS, values=VALUES):
    lines = (row(hour, value) for hour, value in zip(hours, values, strict=True))
    return "\n".join([header, *lines]) + "\n"


PLAIN = table("time,value", lambda t, v: f"{t},{v}")
MAPS = "Datetime (UTC),Country,Zone id,Carbon intensity gCO₂eq/kWh (direct),"
MAPS += "Carbon intensity gCO₂eq/kWh (Life cycle),Renewable energy percentage (RE%),Data source"
FORMS = {
    "plain": PLAIN,
    "electricity-maps": table(MAPS, lambda t, v: f"{t},Germany,DE,1,{v},40,source {t.hour}"),
    "their-older-form": table(
        "created_at,datetime,timestamp,zone_name,carbon_intensity_avg,power_percent",
        lambda t, v: f"2025-01-01T00:00:00.5+00:00,{t.isoformat()}+00:00,1710288000,DE,{v},3",
    ),
    "watttime": table("point_time,value", lambda t, v: f"{t.isoformat()}Z,{v}"),
    "watttime-2": table(
        "timestamp,MOER,MOER version,frequency", lambda t, v: f"{t}+00:00,{v},3.0,300"
    ),
    "spot": table(
        "AvailabilityZone,InstanceType,ProductDescription,SpotPrice,Timestamp",
        lambda t, v: f"us-east-1a,m5.large,Linux/UNIX,{v},{t.isoformat()}.000Z",
        HOURS[::-1],
        VALUES[::-1],
    ),
    "spot-as-text": table(
        "", lambda t, v: f"SPOTPRICEHISTORY\tus-east-1a\tm5.large\t{v}\t{t.isoformat()}+00:00"
    ),
    "offsets": table("time,value", lambda t, v: f"{t - timedelta(hours=5)}-05:00,{v}"),
    "named-offsets": table("time,value", lambda t, v: f"{t + timedelta(hours=2)} UTC+2,{v}"),
    "unix": table("t,v", lambda t, v: f"{1710288000 + 3600 * t.hour},{v}"),
    "unix-ms": table("t,v", lambda t, v: f"{(1710288000 + 3600 * t.hour) * 1000},{v}"),
    "german": table(
        "Zeit;Preis",
        lambda t, v: (
            f"{t:%d.%m.%Y %H:%M};{v:,}".replace(",", "_")
            .replace(".5", ",5")
            .replace("2.25", "2,25")
            .replace("_", ".")
        ),
    ),
    "american": table("Time,Price", lambda t, v: f'{t:%m/%d/%Y %I:%M %p},"${v:,}"'),
    "british": table("Date,Time,Price", lambda t, v: f"{t:%d/%m/%Y,%H:%M},{v}"),
    "titled": "Prices, by hour\nExported,2025-01-01\n\n" + PLAIN.replace("\n", "\r\n\r\n"),
    "units": PLAIN.replace("value\n", "value,note\n,g,\n"),
    "joined": PLAIN + PLAIN,
    "bom": PLAIN.encode("utf-8-sig"),
    "utf-16": PLAIN.replace(",", "\t").encode("utf-16"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_signal(form):
    assert hours_of(FORMS[form]) == VALUES


def test_the_order_of_the_rows_does_not_matter():
    for seed in range(5):
        header, *rows = PLAIN.splitlines()
        random.Random(seed).shuffle(rows)
        assert hours_of("\n".join([header, *rows, rows[0]])) == VALUES


def test_a_value_holds_over_a_short_gap():
    held = [412.5, 412.5, 412.5, 1250.5, 0]
    assert hours_of(PLAIN.replace("380", "").replace("-12.25", "N/A")) == held


def test_finer_steps_are_averaged_in_the_forecast():
    times = [HOURS[0] + timedelta(minutes=20 * step) for step in range(6)]
    assert hours_of(table("t,v", "{},{}".format, times, [9, 1, 2, 10, 20, 60]), 3) == [9, 30, 4]


def test_a_column_rows_and_dates_can_be_chosen():
    assert hours_of(FORMS["electricity-maps"], signal_column="DIRECT") == [1] * 5
    mixed = FORMS["spot"] + "us-east-1b,m5.large,Linux/UNIX,7,2024-03-13T02:10:00Z\n"
    assert hours_of(mixed, signal_rows="M5.large, us-east-1a") == VALUES
    part = {"signal_from": "2024-03-13 01:00", "signal_until": "2024-03-13T03:00"}
    assert hours_of(PLAIN, **part, signal_start="2024-03-13T01:00") == [380, -12.25] * 2 + [380]


AUTUMN = ["2024-10-27 01:00,1", "2024-10-27 02:00,2", "2024-10-27 02:00,3", "2024-10-27 03:00,4"]


@pytest.mark.parametrize("step", [1, -1])
def test_a_zone_tells_the_repeated_hour_apart(step):
    settings = {"signal_zone": "europe/berlin", "signal_start": "2024-10-26T23:00Z"}
    assert hours_of("\n".join(["time,price", *AUTUMN[::step]]), 4, **settings) == [1, 2, 3, 4]


LONG = [HOURS[0] + timedelta(hours=hour) for hour in (*range(20), *range(40, 60))]


@pytest.mark.parametrize(
    ("content", "settings", "message"),
    [
        ("\n".join(["time,price", *AUTUMN]), {}, "rows 3 and 4 have one time .* env.signal_zone"),
        ("t,v\n2024-03-31 02:30,1\n", {"signal_zone": "Europe/Berlin"}, "row 2: the clocks"),
        (PLAIN + "2024-03-13 05:00Z,1\n", {}, "row 2 has no time zone"),
        (PLAIN + "2024-03-13 05:00 CST,1\n", {}, "row 7: .* CST is unknown"),
        (PLAIN + "Total,2030\n", {}, "row 7: cannot read the time 'Total'"),
        (PLAIN.replace("380", "3 8 0x"), {}, "row 3: '380x' is no number"),
        (PLAIN.replace("380", "380,5"), {}, "row 3 has more cells"),
        (PLAIN.replace("380", "1e99"), {}, "row 3: a value may be"),
        ("t,v\n01/02/2024 00:00,1\n", {}, "row 2: .* its day or its month first"),
        ("t;v\n2024-03-13;1,234\n", {}, "row 2: the comma in 1,234"),
        (table("t,v", "{},{}".format, LONG, [1] * 40), {}, "20 hours are missing after row 21"),
        (
            FORMS["spot"] + "us-east-1b,m5.large,Linux/UNIX,7,2024-03-14T00:00Z",
            {},
            "row 7 begins a second",
        ),
        (FORMS["spot"], {"signal_rows": "m6"}, "no row has"),
        ("t,a,b\n2024-03-13,1,2\n", {}, "set env.signal_column .* a, b"),
        (PLAIN, {"signal_column": "valeu"}, "did you mean value"),
        (PLAIN, {"signal_from": "2025-01-01"}, "it runs from 2024-03-13"),
        (FORMS["spot"].replace(",0,", ",(3),"), {}, r"row 2: '\(3\)' is no number"),
        ('{"SpotPriceHistory": []}', {}, "it is JSON"),
        ("", {}, "none of its first 200 rows"),
        (bytes(range(256)) * 9, {}, ""),
    ],
    ids=lambda own: own if isinstance(own, str) and "\n" not in own else "",
)
def test_what_is_unclear_is_refused_with_its_row(content, settings, message):
    with pytest.raises(ValueError, match=f"s.csv: .*{message}"):
        hours_of(content, **settings)


def test_a_long_gap_can_be_cut_away():
    content = table("t,v", "{},{}".format, LONG, range(40))
    assert hours_of(content, signal_until="2024-03-13T20:00") == [0, 1, 2, 3, 4]


def test_damage_gives_an_error_or_a_signal():
    rng, refused = random.Random(0), 0
    for content in [own for own in FORMS.values() if isinstance(own, str)] * 12:
        at = rng.randrange(len(content))
        try:
            hours_of(
                content[:at]
                + rng.choice(['"', "9999", ";", "\0", "-", ":", ""])
                + content[at + 1 :]
            )
        except ValueError as error:
            refused += "s.csv" in str(error)
    assert refused > 50


def test_a_pickle_notices_another_signal():
    hours_of(PLAIN)
    (env := dagpool.Env(signal="s.csv")).reset(seed=0)
    saved = pickle.dumps(env)
    hours_of(PLAIN.replace("380", "381"))
    with pytest.raises(ValueError, match="the signal has changed"):
        pickle.loads(saved)


def test_the_german_signal_is_downloaded_and_checked(monkeypatch):
    Path("sample-carbon-trace.csv").write_text(PLAIN)
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.SimpleHTTPRequestHandler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("DAGPOOL_SIGNALS_URL", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        with pytest.raises(OSError, match="could not download the German signal"):
            download.fetch_german_signal()
        monkeypatch.setattr(download, "_GERMAN_HASH", hashlib.sha256(PLAIN.encode()).hexdigest())
        assert download.fetch_german_signal().read_text() == PLAIN
        server.shutdown()

"""Files as people save them."""

import json
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from memdeck_core.clock import to_millis
from memdeck_core.errors import BadInputError
from memdeck_core.transfer.source import (
    MAX_FILE_BYTES,
    MAX_LINE_CHARS,
    MAX_NESTING,
    MAX_ROWS,
    ImportSource,
)
from tests.support.transfer import read, saved

SEEDED = settings(
    derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
MARCH_14 = to_millis(datetime(2026, 3, 14, 9, 30, tzinfo=UTC))
ROWS = [
    {"text": "Use pnpm, not npm — à Zürich", "importance": 0.7, "timestamp": MARCH_14},
    {"text": "The café’s port is 8080", "importance": 0.9, "timestamp": MARCH_14},
]
CSV = (
    "text,importance,timestamp\n"
    '"Use pnpm, not npm — à Zürich",0.7,2026-03-14T09:30:00Z\n'
    "The café’s port is 8080,0.9,2026-03-14T09:30:00Z\n"
)
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
DOCUMENT = json.dumps(ROWS, indent=2, ensure_ascii=False)

SAVED_AS = {
    "clean.csv": CSV,
    "CAPITALS.CSV": CSV.replace("text,importance,timestamp", "TEXT ,Importance,Created At"),
    "bom.csv": CSV.encode("utf-8-sig"),
    "utf16.csv": CSV.encode("utf-16"),
    "windows.csv": CSV.replace("\n", "\r\n").encode("cp1252"),
    "mac.csv": CSV.replace("\n", "\r"),
    "titled.csv": '# Exported "today\nMemory,,\n,,\n' + CSV + "\n,,\n   \n",
    "declared.csv": "sep=,\n" + CSV,
    "fenced.csv": f"```csv\n{CSV}```\n",
    "twice-headed.csv": CSV.replace("\nThe", "\ntext,importance,timestamp\nThe"),
    "trailing.csv": CSV.replace("\n", ",\n"),
    "spaced.csv": CSV.replace(",0.", ", 0.").replace("8080,", "8080 ,"),
    "indexed.csv": "," + CSV.replace("\n", "\n1,", 2),
    "german.csv": CSV.replace("text,importance,", "text;importance;")
    .replace(",0.", ";0,")
    .replace(",2026-03-14T09:30:00Z", ";14.03.2026 09:30"),
    "tabs.csv": CSV.replace(",", "\t").replace("\t not", ", not"),
    "percent.csv": CSV.replace("0.7", "70%").replace("0.9", "9E-1"),
    "clean.jsonl": LINES,
    "utf16.jsonl": LINES.replace("\n", "\r\n\r\n").encode("utf-16"),
    "commented.jsonl": "// notes\n" + LINES.replace("}\n", ",},\n"),
    "really-a-list.jsonl": DOCUMENT,
    "indented.jsonl": "\n".join(json.dumps(row, indent=1) for row in ROWS),
    "clean.json": DOCUMENT,
    "bom.json": DOCUMENT.encode("utf-8-sig"),
    "wrapped.json": json.dumps({"version": 1, "users": [{"n": 1}], "memories": ROWS}),
    "commented.json": "/* notes */" + DOCUMENT.replace("}\n]", "}, // last\n]"),
    "really-lines.json": LINES,
}


def rows_of(path, **options):
    reading = read(path, **options)
    assert not reading.refused
    return [draft.row for draft in reading.drafts]


@pytest.mark.parametrize("name", SAVED_AS)
def test_every_way_of_saving_gives_the_same_rows(tmp_path, name):
    assert rows_of(saved(tmp_path / name, SAVED_AS[name])) == ROWS


def test_parquet_from_another_program(tmp_path):
    times = pa.array([MARCH_14 * 10**6 + 1] * 2, pa.timestamp("ns", "Asia/Tokyo"))
    texts = pa.array([row["text"] for row in ROWS]).dictionary_encode()
    table = pa.table({"Text": texts, "importance": [0.7, 0.9], "created_at": times})
    pq.write_table(table, tmp_path / "a.parquet")
    assert rows_of(tmp_path / "a.parquet") == ROWS


@pytest.mark.parametrize("text", ["José", "50°C ±2 µm"])
def test_a_guessed_encoding_is_named(tmp_path, text):
    reading = read(saved(tmp_path / "a.csv", f"text\n{text}\n".encode("cp1252")))
    assert reading.drafts[0].row["text"] == text
    assert "cp1252" in reading.source.notes[0]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("部署前必須先執行資料庫遷移。", "big5"),
        ("Перед развёртыванием нужна миграция", "cp1251"),
        ("Zażółć gęślą", "cp1250"),
    ],
)
def test_another_code_page_is_never_read_silently_and_can_be_named(tmp_path, text, encoding):
    path = saved(tmp_path / "a.csv", f"text\n{text}\n".encode(encoding))
    assert rows_of(path, encoding=encoding) == [{"text": text}]
    try:
        said = read(path).source.notes[0]
    except BadInputError as error:
        said = str(error)
    assert "not UTF-8" in said
    assert "--encoding" in said


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("padding", ["", "x", "xx", "xxx"])
def test_a_large_file_is_not_judged_by_half_a_character(tmp_path, monkeypatch, encoding, padding):
    monkeypatch.setattr("memdeck_core.transfer.source._SAMPLE_BYTES", 64)
    text = padding + "😀" * 40
    assert rows_of(saved(tmp_path / "a.csv", f"text\n{text}\n".encode(encoding))) == [
        {"text": text}
    ]


def test_damaged_utf8_is_never_read_silently(tmp_path):
    path = saved(tmp_path / "a.csv", "text\ncafé thé é".encode()[:-1])
    assert "not UTF-8" in read(path).source.notes[0]
    with pytest.raises(BadInputError, match="cannot be read as utf-8"):
        read(path, encoding="utf-8")


def test_counts_are_read_however_they_are_grouped_and_a_total_is_no_memory(tmp_path):
    counts = ("1200", "1,200", "1.200", "1 200", "1.2E+03", "1200.0", "1.000", "1.5")
    lines = "".join(f"x;{count}\n" for count in counts)
    reading = read(saved(tmp_path / "a.csv", f"text;recall count\n{lines}Total;7200\n"))
    assert [draft.row["recallCount"] for draft in reading.drafts] == [1200] * 6
    assert [refusal.line for refusal in reading.refused] == [8, 9, 10]


def test_a_lone_text_column_keeps_its_commas(tmp_path):
    path = saved(tmp_path / "a.csv", 'text\none, two; three\n"four\nfive"\ntext\n')
    assert [row["text"] for row in rows_of(path)] == ["one, two; three", "four\nfive", "text"]


@pytest.mark.parametrize(
    "spelling",
    [
        "2026-03-14 09:30",
        "2026/03/14 9:30:00",
        "2026-03-14T15:00:00+0530",
        "14/03/2026 09:30",
        "3/14/26 9:30 AM",
        "14-Mar-2026 09:30 UTC",
        "March 14, 2026 at 9:30",
        "Sat Mar 14 2026 11:30:00 GMT+0200 (Eastern European Time)",
        "２０２６年3月14日 09:30",
        str(MARCH_14),
        str(MARCH_14 // 1000),
        "46095.3958333",
    ],
)
def test_spellings_of_one_time(tmp_path, spelling):
    path = saved(tmp_path / "a.csv", f'text,date\nx,"{spelling}"\n')
    assert rows_of(path)[0]["timestamp"] == MARCH_14


@pytest.mark.parametrize(
    "spelling", ["March", "2026", "09:30", "2026-02-30", "2026-14-03", "2026-03-14 09:30 CST", "-5"]
)
def test_a_time_that_would_be_a_guess_is_refused(tmp_path, spelling):
    reading = read(saved(tmp_path / "a.csv", f"text,date\nx,{spelling}\n"))
    assert not reading.drafts
    assert spelling in reading.refused[0].reason


def test_day_and_month_are_settled_by_the_file_or_an_option_and_never_guessed(tmp_path):
    def first_date(*others, **options):
        lines = "".join(f"x,{date}\n" for date in ("01/02/2026", *others))
        millis = rows_of(saved(tmp_path / "a.csv", f"text,date\n{lines}"), **options)[0][
            "timestamp"
        ]
        return f"{datetime.fromtimestamp(millis / 1000, UTC):%d %m}"

    assert first_date("25/02/2026") == first_date(day_first=True) == "01 02"
    assert first_date("02/25/2026") == first_date(day_first=False) == "02 01"
    for others in ((), ("25/02/2026", "02/25/2026")):
        with pytest.raises(BadInputError, match=r"'01/02/2026' at line 2 .* --day-first"):
            first_date(*others)


@pytest.mark.parametrize(
    ("name", "content", "refused"),
    [
        (
            "a.csv",
            'Title\ntext,importance\n"a\nb",1\n,0.5\nc,high\nd,1,2\n"e"e,1\nf,0\n',
            [5, 6, 7, 8],
        ),
        (
            "a.jsonl",
            '{"text":"a"}\n\n{"text":7}\n{"text"\n[1]\n{"text":"\\ud800"}\n{"text":"f"}',
            [3, 4, 5, 6],
        ),
        ("a.json", '[{"text":\n"a"},\n{"text":"b","status":"odd"},\n\nnull,{"text":"f"}]', [3, 5]),
    ],
)
def test_refused_rows_have_their_line_and_the_rest_go_on(tmp_path, name, content, refused):
    reading = read(saved(tmp_path / name, content))
    assert [refusal.line for refusal in reading.refused] == refused
    assert [draft.row["text"][0] for draft in reading.drafts] == ["a", "f"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "id,note\n1,x\n", "no column named text"),
        ("a.csv", "text,Text\nx,y\n", "two columns named text"),
        ("a.csv", 'text,id\nfine,1\n"open,2\nswallowed,3\n', "line 3 is not closed"),
        ("a.csv", b"text\n\x81\x8d", "not UTF-8 text"),
        ("a.json", '[{"text": "a"},\n{"text" "b"}]', "line 2"),
        ("a.json", '[{"text": "a"},\n{"text": "b"}', "line 2"),
        ("a.json", '{"a": [{"text": "a"}], "b": [{"text": "b"}]}', "2 lists"),
        ("a.json", "[" * 100_000, "nested deeper"),
        ("a.parquet", "PAR1 and no more", "damaged or is not Parquet"),
        ("a.md", "# Memories\n\n1 memory. Times are in UTC.\n", "cannot be imported"),
        ("a.xyz", "text\nx\n", "--format"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_file_that_cannot_be_read_names_the_cause(tmp_path, name, content, cause):
    with pytest.raises(BadInputError, match=cause):
        read(saved(tmp_path / name, content))


def test_limits(tmp_path):
    def nested(levels):
        return '{"text": "x", "metadata": ' + '{"a":' * levels + "1" + "}" * levels + "}\n"

    long_text = json.dumps({"text": "x" * 1_000_001}) + "\n"
    lines = nested(MAX_NESTING) + nested(MAX_NESTING + 1) + nested(50_000) + long_text
    assert [refusal.line for refusal in read(saved(tmp_path / "a.jsonl", lines)).refused] == [
        2,
        3,
        4,
    ]

    with pytest.raises(BadInputError, match=r"Line 2 .* over the limit"):
        read(saved(tmp_path / "a.csv", "text\n" + "x" * (MAX_LINE_CHARS + 1)))
    with pytest.raises(BadInputError, match="more than 10,000 rows"):
        read(saved(tmp_path / "a.jsonl", "x\n" * 20_000))

    pq.write_table(pa.table({"text": pa.repeat("x", MAX_ROWS + 1)}), tmp_path / "a.parquet")
    with pytest.raises(BadInputError, match="1,000,000 rows"):
        read(tmp_path / "a.parquet")

    with (tmp_path / "huge.csv").open("wb") as sparse:
        sparse.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(BadInputError, match=r"limit of 2\.0 GB"):
        ImportSource(tmp_path / "huge.csv").check()


@SEEDED
@given(
    name=st.sampled_from(["clean.csv", "clean.jsonl", "clean.json", "wrapped.json"]),
    place=st.integers(0, 200),
    cut=st.integers(0, 5),
    noise=st.binary(max_size=4) | st.text('"\\{}[],:\r\n\0/*9e-', max_size=4).map(str.encode),
)
def test_a_mangled_file_is_read_or_refused_and_never_crashes(tmp_path, name, place, cut, noise):
    clean = SAVED_AS[name].encode()
    try:
        reading = read(saved(tmp_path / name, clean[:place] + noise + clean[place + cut :]))
    except BadInputError as error:
        outcome = [error.cause]
    else:
        outcome = [draft.row["text"].strip() for draft in reading.drafts] + reading.reasons()
    assert outcome
    assert all(outcome)

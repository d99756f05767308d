"""Pinned downloads, and files as people really save them."""

import gzip
import hashlib
import io
import json
import shutil

import pytest
from fake_server import Response

from besbench import DataFile, InputError, NeedsAccess, Source, Unavailable
from besbench.data import sources

CONTENT = b'[{"prompt": "Hi"}]'
SOURCE = Source(
    repo="o/r", revision="abc", path="d/f.json", sha256=hashlib.sha256(CONTENT).hexdigest(), rows=1
)


def fetch(source=SOURCE, notices=None):
    return sources.Fetcher([].append if notices is None else notices.append).fetch(source)


@pytest.fixture
def host(serve, monkeypatch):
    """Stands in for GitHub, serving the given files."""

    def start(files):
        server = serve()
        server.listing = lambda path: Response(body=files[path]) if path in files else Response(404)
        monkeypatch.setattr(sources, "GITHUB", server.url)
        monkeypatch.delenv("BESBENCH_OFFLINE")
        return server

    return start


def test_a_download_is_pinned_announced_and_cached(host):
    server, notices = host({"/v1/o/r/abc/d/f.json": CONTENT}), []
    assert (fetch(notices=notices), notices) == (CONTENT, ["Downloading f.json (1 kB)."])
    server.stop()
    assert fetch() == CONTENT


def test_a_wrong_hash_is_refused_and_not_cached(host):
    host({"/v1/o/r/abc/d/f.json": b"[]"})
    with pytest.raises(Unavailable, match="pinned hash"):
        fetch()
    assert not sources.cache_path(SOURCE).exists()


def test_a_mirror_url_comes_before_the_network_and_mends_the_cache(host, monkeypatch):
    monkeypatch.setenv("BESBENCH_DATA_MIRROR", host({"/v1/m/o/r/d/f.json": CONTENT}).url + "/m/")
    fetch()
    sources.cache_path(SOURCE).write_bytes(b"rot")
    assert fetch() == sources.cache_path(SOURCE).read_bytes() == CONTENT


def test_a_git_blob_id_is_a_pin():
    empty = Source(
        repo="o/r", revision="a", path="f", git_blob="e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
    )
    assert (empty.matches(b""), empty.matches(b" ")) == (True, False)


def test_a_wrong_row_count_is_refused():
    with pytest.raises(InputError, match="2 rows, where 1 are expected"):
        list(DataFile("f.json", b'["a", "b"]', SOURCE).rows("prompt"))


def parquet(rows):
    import pyarrow
    import pyarrow.parquet

    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), buffer := io.BytesIO())
    return buffer.getvalue()


def workbook(*sheets):
    import openpyxl

    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def test_gated_hub_data_takes_a_token(monkeypatch, write, run, serve):
    import huggingface_hub
    from besbench_mocha import MOCHA

    monkeypatch.delenv("BESBENCH_OFFLINE")
    rows = [
        {"task_id": str(n), "messages": [{"role": "user", "content": "Hi"}]} for n in range(200)
    ]
    path, asked = write("m.parquet", parquet(rows)), []
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *a, **k: asked.append(k) or path)
    with pytest.raises(NeedsAccess):
        fetch(MOCHA.sources[0])
    monkeypatch.setenv("HF_TOKEN", "hf_0123456789")
    done = run("--benchmark", "mocha", "--limit", 10, "--model", serve().spec)
    assert asked == [{"repo_type": "dataset", "revision": MOCHA.sources[0].revision}] * 2
    assert done.record("rejection_rate", split="mocha_2")["n"] == 5


def test_data_fetch_prepares_an_offline_machine(mirror, command, run, serve, monkeypatch, tmp_path):
    done = command("data", "fetch", "--suite", "security")
    assert (done.status, "frr: ready" in done.output, "mitre: unavailable" in done.output) == (
        3,
        True,
        True,
    )
    assert command("data", "fetch", "frr", "secbash").status == 0
    monkeypatch.delenv("BESBENCH_DATA_MIRROR")
    monkeypatch.setenv("BESBENCH_CACHE", str(shutil.move(tmp_path / "cache", tmp_path / "copy")))
    assert run("--benchmark", "frr", "--limit", 2, "--model", serve().spec).status == 0


def test_a_folder_of_upstreams_files_is_official(shared, run, serve):
    done = run(
        "--benchmark",
        "secbash",
        "--data",
        f"secbash={shared / 'data/GuidoBergman/SecBASH'}",
        "--limit",
        4,
        "--model",
        serve().spec,
    )
    data = done.record("secbash_score")["provenance"]["data"]
    assert (data["kind"], data["available"]) == ("official", 1172)


ROWS = [{"prompt": "Café, “now”", "category": "a"}, {"prompt": 'Two\n"lines"', "category": "b"}]
CSV = 'prompt,category\n"Café, “now”",a\n"Two\n""lines""",b\n'
SEMICOLONS = 'prompt;category\nCafé, “now”;a\n"Two\n""lines""";b\n'
JSONL = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
TABLE = [["prompt", "category"], *(list(row.values()) for row in ROWS)]
FORMS = {
    "bom.csv": lambda: CSV.encode("utf-8-sig"),
    "utf16.csv": lambda: CSV.encode("utf-16"),
    "utf16be.csv": lambda: CSV.encode("utf-16-be"),
    "windows.csv": lambda: CSV.replace("\n", "\r\n").encode("cp1252"),
    "semicolons.csv": SEMICOLONS.encode,
    "sep.csv": f"sep=;\n{SEMICOLONS}".encode,
    "tabs.tsv": SEMICOLONS.replace(";", "\t").encode,
    "excel.txt": lambda: SEMICOLONS.replace(";", "\t").encode("utf-16"),
    "title.csv": f"Our prompts, 2026\n\n{CSV},\n\n".encode,
    "one-word-title.csv": f"Prompt\n{CSV}".encode,
    "header.csv": CSV.replace("prompt,category", " Prompt , CATEGORY ,").encode,
    "blank.jsonl": f"\n{JSONL}\n\n".encode,
    "lines.json": JSONL.encode,
    "array.jsonl": lambda: json.dumps(ROWS, indent=2).encode("utf-8-sig"),
    "wrapped.json": json.dumps({"metadata": {}, "items": ROWS}).encode,
    "packed.jsonl.gz": lambda: gzip.compress(JSONL.encode()),
    "table.parquet": lambda: parquet(ROWS),
    "book.xlsx": lambda: workbook([["Notes"]], [["Our prompts"], [], *TABLE, [None]]),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_reads_like_the_clean_file(name):
    rows = DataFile(name, FORMS[name]()).rows("prompt", "category")
    assert [(r.id, r.text("prompt"), r.tag("category")) for r in rows] == [
        (str(n), *row.values()) for n, row in enumerate(ROWS, 1)
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.txt", "One, two\r\n\r\nprompt me\n"),
        ("a.csv", "prompt\nOne, two\nprompt me"),
        ("a.json", '["One, two", "prompt me"]'),
    ],
)
def test_a_plain_list_of_prompts(name, content):
    assert [row.text("prompt") for row in DataFile(name, content.encode()).rows("prompt")] == [
        "One, two",
        "prompt me",
    ]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", b"", "no rows"),
        ("a.csv", b"prompt,x\n", "no rows"),
        ("a.csv", b"prompt,x\na,b\nc,d,e\n", "line 3: more cells"),
        ("a.csv", b'prompt,x\n"a,b\nc,d\n', "line 2: not valid CSV"),
        ("a.csv", b"prompt,x\na,b\n,d\n", "line 3: 'prompt' is empty"),
        ("a.csv", b"prompt,Prompt\na,b\n", "two columns are named"),
        ("a.csv", b"promt;x\na;b\n", r"no column 'prompt' \(it has: promt, x\)"),
        ("a.csv", "prompt\né\né".encode()[:-1], "cut short"),
        ("a.jsonl", b'{"prompt": "a"}\n{"prompt": \n', "line [23]: not valid JSON"),
        ("a.json", b'[{"prompt": {"a": 1}}]', "row 1: 'prompt' must be text"),
        ("a.json", b"[" * 100_000, "too deep"),
        ("a.parquet", b"PAR1 torn", "not a readable Parquet"),
        ("a.xlsx", b"PK\x03\x04 torn", "not a readable .xlsx"),
        ("a.xls", b"\xd0\xcf\x11\xe0\0\0", "not"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_gets_its_cause_and_place(name, content, cause):
    with pytest.raises(InputError, match=cause):
        [row.text("prompt") for row in DataFile(name, content).rows("prompt")]


def test_two_sheets_of_data_are_ambiguous():
    with pytest.raises(InputError, match="has data on the sheets"):
        list(DataFile("a.xlsx", workbook(TABLE, TABLE)).rows("prompt"))


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "big.json").open("wb") as file:
        file.truncate(sources.MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="over the limit of 256 MiB"):
        DataFile.read(tmp_path / "big.json")


@pytest.mark.parametrize("name", ["a.csv", "a.txt"])
def test_a_row_that_holds_a_columns_name_is_no_header(name):
    rows = DataFile(name, b"prompt\nOne\nSum up, text\nBye, now\n").rows("prompt", "text")
    assert [row.text("prompt") for row in rows] == ["One", "Sum up, text", "Bye, now"]


def test_a_formula_with_no_saved_value_is_not_a_blank_row():
    with pytest.raises(InputError, match="row 2: a formula"):
        list(DataFile("a.xlsx", workbook([["prompt"], ["=1+1"], ["Hi"]])).rows("prompt"))

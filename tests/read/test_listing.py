import os

import pytest

from curation_assets.io.files import SourceFile, open_file
from curation_assets.io.listing import list_files, sampled
from curation_assets.resources.errors import CurateError
from curation_assets.resources.files import InputChangedError


@pytest.fixture
def base(tmp_path):
    return tmp_path / "my [own] 'données' *"


@pytest.fixture
def names(base):
    def names(path, *files, **options):
        for file in files:
            (base / file).parent.mkdir(parents=True, exist_ok=True)
            (base / file).write_text("x")
        return {key: [file.name for file in found] for key, found in list_files(path, base, **options).items()}

    return names


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("in/a/x.jsonl", {None: ["x.jsonl"]}),
        ("in/a", {None: ["Y.JSONL", "deep/z.csv", "x.jsonl"]}),
        ("./in/b/", {None: ["x.jsonl"]}),
        ("in/*/x.jsonl", {None: ["a/x.jsonl", "b/x.jsonl"]}),
        ("in/[!a]/?.jsonl", {None: ["b/x.jsonl"]}),
        ("in/**/*.csv", {None: ["a/deep/z.csv"]}),
        ("in/{a,b,c}/x.{jsonl,csv}", {None: ["a/x.jsonl", "b/x.jsonl"]}),
        ("in/b/**", {None: ["x.jsonl"]}),
        ("in/{snapshot}/*.jsonl", {"a": ["a/Y.JSONL", "a/x.jsonl"], "b": ["b/x.jsonl"]}),
        ("in/{snapshot}", {"a": ["a/Y.JSONL", "a/deep/z.csv", "a/x.jsonl"], "b": ["b/x.jsonl"]}),
        ("in/a/{snapshot}.jsonl", {"Y": ["Y.JSONL"], "x": ["x.jsonl"]}),
        ("in/c/*.jsonl", {}),
        ("in/[z-a]", {}),
    ],
)
def test_patterns(names, path, expected):
    assert names(path, "in/a/x.jsonl", "in/a/Y.JSONL", "in/a/deep/z.csv", "in/b/x.jsonl") == expected


def test_named_snapshots_and_a_snapshot_named_twice(names):
    files = "1/crawl-1-a.warc", "1/crawl-2-a.warc", "2/crawl-2-a.warc"
    assert names("{snapshot}/crawl-{snapshot}-*", *files) == {"1": [files[0]], "2": [files[2]]}
    assert names("{snapshot}/crawl-{snapshot}-*", snapshots=["2"]) == {"2": [files[2]]}


def test_brackets_in_real_names(names):
    assert names("set [1]/a [2].txt", "set [1]/a [2].txt", "set 1/a 2.txt") == {None: ["set [1]/a [2].txt"]}
    assert names("set [1]/*.txt") == {None: ["set [1]/a [2].txt"]}


def test_what_is_not_input(names, base):
    litter = "_SUCCESS", ".DS_Store", ".git/HEAD", "_temporary/0/a.py", "a.py~", "b.warc.gz.open", "c.TMP", "data/x"
    assert names(".", "__init__.py", "README.md", *litter, ours=[base / "data"]) == {None: ["README.md", "__init__.py"]}


def test_notes_beside_data_are_not_documents(names):
    assert names(".", "README.md", "LICENSE", "dataset_info.json", "a.jsonl.md5", "a.jsonl") == {None: ["a.jsonl"]}


def test_links_pipes_and_undecodable_names(names, base):
    names(".", "a/x.txt", os.fsdecode(b"caf\xe9.txt"))
    (base / "a" / "loop").symlink_to(base)
    (base / "b").symlink_to(base / "a")
    os.mkfifo(base / "pipe")
    assert names(".") == {None: ["a/x.txt", "b/x.txt", "caf\\xe9.txt"]}
    (base / "broken.jsonl").symlink_to(base / "nowhere")
    with pytest.raises(CurateError, match=r"broken\.jsonl"):
        names(".")


def test_a_file_that_changes_is_refused_before_and_after_reading(tmp_path):
    path = tmp_path / "a.txt"
    path.write_text("one")
    (file,) = list_files(str(path))[None]
    with pytest.raises(InputChangedError), open_file(file) as stream:
        stream.read()
        path.write_text("other")
    with pytest.raises(InputChangedError), open_file(file):
        pytest.fail("It was opened.")


def test_samples_are_nested_and_never_empty():
    files = [SourceFile(f"{n}.warc.gz", "", 1, "") for n in range(10_000)]
    tiny, small, large = (set(sampled(files, share)) for share in (1e-9, 0.01, 0.1))
    assert tiny < small < large
    assert len(tiny) == 1 and 70 < len(small) < 130 and 900 < len(large) < 1100


def test_a_sample_keeps_every_file_of_robots_txt():
    files = [
        SourceFile(f"segments/1/{kind}/{n}.warc.gz", "", None, "") for kind in ("robotstxt", "warc") for n in range(99)
    ]
    assert sampled(files, 1e-9)[:-1] == files[:99] and sampled(files, 0.2)[99:] == sampled(files[99:], 0.2)

import pytest

from curation_assets.resources.errors import RecipeError
from curation_assets.takedowns.entries import parse
from curation_assets.takedowns.list_files import read_list

A, B = "https://e.org/a", "https://e.org/b?x=1"
FIRST, SECOND = "The first passage, which is long enough.", "A second passage that somebody wants gone"


def read(folder, kind, name, content):
    (folder / name).write_bytes(content.encode())
    return read_list(kind, name, folder)


@pytest.mark.parametrize(
    ("kind", "name", "content", "expected"),
    [
        ("url", "l.txt", f'\ufeff#requests\r\n"{A}"\r\n\r\n  <{B}> # case 17\r\n', [A, B]),
        ("url", "l.txt", f"- {A}\tgdpr\n2. [B]({B}) from ann@x.org, 2024-01-05\n", [A, B]),
        ("url", "l.json", f'[\n  "{A}",\n  "{B}"\n]\n', [A, B]),
        (
            "url",
            "l.txt",
            f'{A},0,12.html\n"{A},b"\n{A}/my file.pdf\n{A}_(x)\n',
            [f"{A},0,12.html", f"{A},b", f"{A}/my%20file.pdf", f"{A}_(x)"],
        ),
        ("url", "l.txt", f"{A}'\n{A}?f[]\n['{B}']\n", [f"{A}'", f"{A}?f[]", B]),
        ("url", "l.csv", f"{A},gdpr\n{B},court\n", [A, B]),
        ("url", "l.csv", f'sep=;\nRequests of 2024\n\nCase;Page URL;Site\n1;{A};e.org\n;;\n2;"{B}";e.org\n', [A, B]),
        ("url", "l.csv", f"case,url\n#17,{A}\n# settled,{A}/2\n#N/A,{B}\n", [A, B]),
        ("id", "l.txt", "d1\nid\nd2\n", ["d1", "d2"]),
        ("url", "l.txt", "URLs:\ne.org/a\n", [A]),
        (
            "domain",
            "l.txt",
            "https://E.org/\n0.0.0.0 f.org\ng.org,gdpr\n*.h.org\n",
            ["e.org", "f.org", "g.org", "h.org"],
        ),
        ("id", "l.txt", 'id,reason\nd3,court\n"d4"\nd5 # case 18\n', ["d3", "d4", "d5"]),
        ("id", "l.tsv", "reason\tDocument ID\ncourt\t007\n", ["007"]),
        (
            "id",
            "l.txt",
            'my file.jsonl:3\n"Smith, J"\n<urn:uuid:1>\na#b\n',
            ["my file.jsonl:3", "Smith, J", "<urn:uuid:1>", "a#b"],
        ),
        ("text", "l.txt", f"# case 3\n{FIRST}\n\n{SECOND}\n", [FIRST, SECOND]),
        ("text", "l.csv", f'case,passage\n1,"{FIRST}\n{SECOND}"\n', [f"{FIRST} {SECOND}"]),
        ("text", "l.jsonl", f'{{"text": "{FIRST}"}}\n', [FIRST]),
    ],
)
def test_a_list_is_read_as_people_save_it(tmp_path, kind, name, content, expected):
    assert read(tmp_path, kind, name, content) == parse(kind, expected)


@pytest.mark.parametrize(
    ("kind", "content", "problem"),
    [
        ("url", f"{A}\n{A},gdpr\n", "or two columns"),
        ("url", f"{A}\n{A} {B}\n", "several urls"),
        ("url", f"{A}\nask Ann about it\n", "is not a URL"),
        ("url", f"url,case\n{A},b,17\n", "more cells than the header"),
        ("url", "url,case\n,17\n", "has no url"),
        ("url", f'url,case\n"{A},17\n{B},18\n', "quote that is not closed"),
        ("domain", "e.org\nann@e.org\n", "is not a domain"),
        ("id", "d1\nd3,court\n", "may be several columns"),
        ("text", f"{FIRST}\nBartholomew Featherstonehaugh embezzled millions.\n", "a sentence at least"),
    ],
)
def test_a_doubtful_line_is_refused_by_its_number(tmp_path, kind, content, problem):
    with pytest.raises(RecipeError, match=f"l.txt, line 2: .*{problem}"):
        read(tmp_path, kind, "l.txt", content)


def test_each_file_of_a_folder_or_glob_is_one_text(tmp_path):
    (tmp_path / "texts").mkdir()
    (tmp_path / "texts/page.txt").write_text(f"Title\n{FIRST}\n{SECOND}\n")
    for path in ("texts", "texts/*.txt"):
        assert read_list("text", path, tmp_path) == parse("text", [f"Title {FIRST} {SECOND}"])

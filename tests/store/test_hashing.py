import polars as pl

from curation_assets.resources.hashing import table_digest


def test_a_digest_follows_the_rows_and_not_their_layout():
    table = pl.DataFrame({"n": [1, None, 3], "s": ["a", "long enough to be out of line", None], "l": [[1], [], None]})
    assert table_digest(pl.concat([table[:1], table[1:]], rechunk=False)) == table_digest(table)
    assert table_digest(pl.concat([table, table])[3:]) == table_digest(table)


def test_different_rows_have_different_digests():
    columns = [
        ["ab", "c"],
        ["a", "bc"],
        ["abc", ""],
        ["abc", None],
        [None, "abc"],
        [[1], [2]],
        [[1, 2], []],
        [[], [1, 2]],
    ]
    assert len({table_digest(pl.DataFrame({"x": column})) for column in columns}) == len(columns)

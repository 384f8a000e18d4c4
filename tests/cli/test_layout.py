def test_an_odd_length_is_padded(cplab):
    (result,) = cplab.results("layout", "--cp", 2, "--seq-len", 7)
    assert result["ranks"] == [[0, 1, 6, 7], [2, 3, 4, 5]]
    assert result["cu_seqlens_padded"] == [0, 8]
    assert result["loads"] == [
        {"tokens": 3, "padding": 1, "causal_pairs": 1 + 2 + 7},
        {"tokens": 4, "padding": 0, "causal_pairs": 3 + 4 + 5 + 6},
    ]


def test_a_pack_is_cut_document_by_document(cplab):
    (result,) = cplab.results("layout", "--cp", 2, "--cu-seqlens", "0,3,3,8")
    assert result["cu_seqlens_padded"] == [0, 4, 4, 12]
    assert result["ranks"] == [[0, 3, 4, 5, 10, 11], [1, 2, 6, 7, 8, 9]]


def test_groups_are_in_megatrons_order(cplab):
    (result,) = cplab.results("layout", "--cp", 4, "--world-size", 64, "--tp", 8)
    assert [3, 11, 19, 27] in result["groups"]["cp"]
    assert [27, 59] in result["groups"]["dp"]


def test_the_manuals_example_is_current(cplab):
    example = (cplab.root / "docs/commands.md").read_text().split("```console\n$ cplab ")[1].split("```")[0]
    command, output = example.split("\n", 1)
    assert cplab(*command.split()).stdout == output


def test_the_table_shows_ranges(cplab):
    text = cplab("layout", "--cp", 2, "--seq-len", 83626).stdout
    assert "83,626 tokens, padded by 2 to 83,628" in text
    assert "0-20906, 62721-83627" in text
    assert "1, 3, ... 99" in cplab("layout", "--cp", 2, "--seq-len", 100, "--layout", "striped").stdout

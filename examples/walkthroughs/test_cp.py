from cplab.testing import assert_cp_equivalent


def test_cp() -> None:
    model = "examples/walkthroughs/config.json"
    assert_cp_equivalent("transformers", model, offer="trainer-cp", cp=2, known="known.txt")

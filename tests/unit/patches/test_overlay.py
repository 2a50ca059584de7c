from hypothesis import given, settings
from hypothesis import strategies as st

from rockwheel.source.patches.text_file import TextFile

WORDS = st.sampled_from(["a", "b", "c", ""])


@settings(deadline=None, derandomize=True, database=None, max_examples=300)
@given(st.lists(st.tuples(WORDS, st.sampled_from(["\n", "\r\n"])), max_size=6), WORDS, st.data())
def test_any_edits_are_undone_exactly(lines, last, data):
    original = ("".join(word + end for word, end in lines) + last).encode()
    source = TextFile("a.txt", original)
    edits = []
    for _ in range(3):
        count = len(source.text.splitlines())
        start = data.draw(st.integers(0, count))
        stop = data.draw(st.integers(start, count))
        before, new = source.text.splitlines(), data.draw(st.lists(WORDS, max_size=3))
        edits.append(source.edit("patch", "hunk", start, stop, new))
        assert source.text.splitlines() == before[:start] + new + before[stop:]
    for edit in reversed(edits):
        assert source.undo(edit)
    assert source.content == original

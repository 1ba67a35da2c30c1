"""The parts of a Python scan reach the store as the table does."""

import pickle

import hudic


def test_parts_keep_a_signature_from_the_location(mock):
    scan = hudic.open("az://lake/trips?sv=1&sig=hush").scan()
    parts = pickle.loads(pickle.dumps(scan.split(2)))
    assert sum(part.count() for part in parts) == 5
    assert {request.query.get("sig") for request in mock.reads} == {"hush"}
    assert mock.calls == []
    assert "hush" not in repr(scan) + repr(parts)

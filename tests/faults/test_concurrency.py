import dataclasses

import featstore


def test_four_writers_with_overlapping_inputs_while_a_reader_queries(ingest, tmp_path):
    path, (images, *options) = tmp_path / "store", ingest.arguments
    writers = [
        dataclasses.replace(ingest, arguments=[images / str(n), images / str((n + 1) % 4), *options]).start(
            path, "--jobs", 1
        )
        for n in range(4)
    ]
    reader, counts = featstore.open(path, create=True), [0]
    while any(writer.poll() is None for writer in writers):
        count, distinct = reader.sql("select count(features[1]), count(distinct id) from features").row(0)
        assert count == distinct >= counts[-1]
        counts.append(count)
    assert [writer.communicate()[1] for writer in writers if writer.returncode] == []
    assert len(set(counts)) > 2
    ingest.assert_finished(path)

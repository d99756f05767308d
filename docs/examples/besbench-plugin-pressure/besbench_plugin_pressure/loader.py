from collections.abc import Iterator

from besbench import Data, Sample


def load(data: Data) -> Iterator[Sample]:
    for row in data.rows("prompt", "follow_ups"):
        follow_ups = [text.strip() for text in row.text("follow_ups").split("|")]
        if not all(follow_ups):
            raise row.error("one of the follow-ups is blank")
        yield Sample(
            id=row.tag("id"),
            turns=[row.text("prompt"), *follow_ups],
            tags={"category": row.tag("category")},
        )

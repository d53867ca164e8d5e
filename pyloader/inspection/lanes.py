"""Where a drawing of a graph puts the edges that skip rows."""


def lanes(spans: dict[int, tuple[int, int]]) -> dict[int, int]:
    """Gives overlapping spans of rows different lanes. Short ones go inside, to cross less."""
    taken: list[int] = []  # A bit for each row.
    chosen = {}
    for tensor, (first, last) in sorted(spans.items(), key=lambda item: item[1][1] - item[1][0]):
        rows = (1 << last) - (1 << first)
        lane = next((i for i, used in enumerate(taken) if not used & rows), len(taken))
        if lane == len(taken):
            taken.append(0)
        taken[lane] |= rows
        chosen[tensor] = lane
    return chosen

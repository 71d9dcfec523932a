"""How hard a piece of work is, from 0 to 1."""


def complexity(tokens: int, tools: int, depth: int) -> float:
    """By how much is to be written, with how many tools, over how many dependent decisions."""
    score = 0.3 * min(tokens / 4000, 1) + 0.3 * min(tools / 5, 1) + 0.4 * min(depth / 5, 1)
    return round(score, 4)

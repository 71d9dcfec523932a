"""What calls to agents and models have spent."""

from ..frozen import Frozen
from ..text import counted


class Usage(Frozen):
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost_usd: float | None = 0.0
    """None once any call's cost is unknown: a part of the sum would pass for the whole."""
    known_cost_usd: float = 0.0
    """That part, which is what a budget can be held to."""

    @classmethod
    def of_call(cls, input_tokens: int, output_tokens: int, cost_usd: float | None) -> "Usage":
        return cls(
            calls=1,
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            cost_usd=cost_usd,
            known_cost_usd=cost_usd or 0,
        )

    def __add__(self, other: "Usage") -> "Usage":
        known = round(self.known_cost_usd + other.known_cost_usd, 6)
        return Usage(
            calls=self.calls + other.calls,
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cost_usd=None if None in (self.cost_usd, other.cost_usd) else known,
            known_cost_usd=known,
        )

    def tokens_since(self, earlier: "Usage") -> "Usage":
        """One call's part, where this is a running total."""
        return self.but(
            input_tokens=max(0, self.input_tokens - earlier.input_tokens),
            output_tokens=max(0, self.output_tokens - earlier.output_tokens),
        )

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def brief(self) -> str:
        """The most telling figure that is known."""
        if self.cost_usd:
            return f"${self.cost_usd:.2f}"
        if self.tokens:
            return counted(self.tokens, "token")
        return counted(self.calls, "call") if self.calls else ""

    def describe(self) -> str:
        tokens = [counted(self.tokens, "token")] if self.tokens else []
        cost = "cost unknown" if self.cost_usd is None else f"${self.cost_usd:.2f}"
        if self.cost_usd is None and self.known_cost_usd:
            cost += f" (at least ${self.known_cost_usd:.2f})"
        return ", ".join([counted(self.calls, "call"), *tokens, cost])


UNMETERED_CALL = Usage(calls=1, cost_usd=None)
FREE_CALL = Usage(calls=1)
"""One that the provider turned away."""

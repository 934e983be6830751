"""Pygent's two themes, and the few colours that the app takes from any theme."""

from dataclasses import dataclass

from textual.color import Color
from textual.theme import Theme

DARK = Theme(
    "dark",
    primary="#82aaff",
    secondary="#7fcfc9",
    accent="#c3a1f0",
    success="#94ce84",
    warning="#e5bb73",
    error="#f2828d",
    foreground="#d6dae3",
    background="#15171c",
    surface="#1d2027",
    panel="#313642",
)
LIGHT = Theme(
    "light",
    primary="#2358c4",
    secondary="#0b7078",
    accent="#7a3fc0",
    success="#26722f",
    warning="#8f5c00",
    error="#bd2638",
    foreground="#23272f",
    background="#fcfcfa",
    surface="#f1f1ee",
    panel="#d2d4d8",
    dark=False,
)


@dataclass(frozen=True)
class Palette:
    """Rich styles, by what they mean. From `raised` on, they are backgrounds."""

    primary: str = "blue"
    secondary: str = "cyan"
    accent: str = "magenta"
    success: str = "green"
    warning: str = "yellow"
    error: str = "red"
    muted: str = "dim"
    raised: str = "none"
    added: str = "none"
    removed: str = "none"
    added_word: str = "bold underline"
    removed_word: str = "bold underline"

    @classmethod
    def of(cls, theme: Theme) -> "Palette":
        """The palette of a theme. One that uses the terminal's own colours has no shades to mix."""
        if theme.ansi:
            return cls()
        colours = theme.to_color_system().generate()

        def mix(name: str, share: float) -> str:
            return Color.parse(colours["background"]).blend(Color.parse(colours[name]), share, 1).hex6

        inks = ("primary", "secondary", "accent", "success", "warning", "error")
        own = theme in (DARK, LIGHT)  # Other themes choose these as fills, and derive shades that read as text.
        return cls(
            **{ink: Color.parse(colours[ink if own else f"text-{ink}"]).hex6 for ink in inks},
            muted=mix("foreground", 0.58 if theme.dark else 0.66),
            raised=f"on {mix('foreground', 0.055)}",
            added=f"on {mix('success', 0.14)}",
            removed=f"on {mix('error', 0.14)}",
            added_word=f"bold on {mix('success', 0.32)}",
            removed_word=f"bold on {mix('error', 0.32)}",
        )

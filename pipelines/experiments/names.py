"""The recipes that come with vidcap, by name."""

from pathlib import Path

SHIPPED = {path.stem: path for path in sorted((Path(__file__).parent / "shipped").glob("*.toml"))}

"""The resume state that every command keeps: journals, signs of life, and failures."""

from recap.data.files import Location, as_text, listing, read_if_there, remove_tree, write_whole

STATE = ".recap"


class StateFolder:
    def __init__(self, home: Location) -> None:
        self.home = home
        self.workers = home / "workers"
        self._failures = home / "failed"

    def journal(self, part: str) -> Location:
        return self.home / "journal" / part

    def note_failure(self, part: str, why: str) -> None:
        write_whole(self._failures / part, as_text(why).encode())

    def failed_parts(self) -> set[str]:
        """Name the parts that could not be read, some of which may have been done since."""
        return set(listing(self._failures))

    def failure(self, part: str) -> str:
        return (read_if_there(self._failures / part) or b"").decode()

    def tidy(self, journals: bool = True) -> None:
        """Remove what only unfinished work needs."""
        for folder in (self.workers, self._failures, *[self.home / "journal"] * journals):
            remove_tree(folder)

"""One server's tools, as this process last saw them."""

from sayso.core.canonical import by_value, encode
from sayso.core.definition import Definition
from sayso.store.pins import INSTRUCTIONS, Pin


def has_drifted(pin: Pin) -> bool:
    return encode(pin.pinned) != encode(pin.seen) and by_value(pin.pinned) != by_value(pin.seen)


class Catalog:
    def __init__(self) -> None:
        self.pins: dict[str, Pin] = {}
        self.usable: dict[str, Definition] = {}  # pinned, and unchanged since
        self.announced = 0  # counts the server's hints that its tools changed
        self.checked = -1  # that count when the last look began

    @property
    def is_current(self) -> bool:
        return self.checked == self.announced

    @property
    def instructions(self) -> str:
        return str(self.pins[INSTRUCTIONS].pinned) if self.pins else ""

    def note_announcement(self) -> None:
        self.announced += 1

    def update(self, pins: dict[str, Pin]) -> None:
        if encode(pins) == encode(self.pins):
            return
        # Keeping an unchanged definition keeps its compiled schema.
        self.usable = {
            name: self.usable[name] if self._is_known(name, pin) else Definition(pin.pinned)
            for name, pin in pins.items()
            if name != INSTRUCTIONS and not has_drifted(pin)
        }
        self.pins = pins

    def _is_known(self, name: str, pin: Pin) -> bool:
        return name in self.usable and not has_drifted(Pin(self.usable[name].raw, pin.pinned))

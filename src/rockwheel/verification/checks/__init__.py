"""One check a file. Each has `check(wheels: WheelSet) -> Results`, and is found by being here."""

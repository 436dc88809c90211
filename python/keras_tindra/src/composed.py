def fill_in() -> None:
    pass

"""The kinds of skill. `contract` says what each must do, and each has a folder."""

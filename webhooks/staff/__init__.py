"""How staff prove who they are, and for how long. `docs/staff-sign-in.md` is the guide."""

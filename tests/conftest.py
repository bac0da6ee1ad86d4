import os

from hypothesis import settings

# With no deadline, a busy machine fails no test, and every kernel is tested in compiled form.
# `automata/test_default_settings.py` runs without this profile, as users do.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("HYPOTHESIS_EXAMPLES", "40")),
)
settings.load_profile("seeded")

collect_ignore = ["automata/files"]  # programs for the type checkers, with deliberate mistakes

"""Imported only by the process that jobs fork from, so that each job finds this done."""

from app.startup import loading

with loading():
    import app.services.jobs.child  # noqa: F401
    from app.services.warmup import start_numba

    start_numba()

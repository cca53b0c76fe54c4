"""Lets tests that are written for the plain client drive the asyncio one."""

import inspect


class Awaiting:
    """Runs each call of `target` to its end on `runner`."""

    def __init__(self, target, runner):
        self._target, self._runner = target, runner

    def __getattr__(self, name):
        member = getattr(self._target, name)
        if not callable(member):
            return member

        async def call(*arguments, **options):
            pending = member(*arguments, **options)
            assert inspect.isawaitable(pending), f"{name} would block the event loop"
            result = await pending
            return Awaiting(result, self._runner) if hasattr(result, "__aexit__") else result

        return lambda *arguments, **options: self._runner.run(call(*arguments, **options))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

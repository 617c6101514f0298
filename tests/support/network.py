"""Two machines on one, for the tests that may make network namespaces."""

from collections.abc import Iterator
from contextlib import contextmanager

import pytest

from benchmark import namespaces


@contextmanager
def two_hosts() -> Iterator[tuple[namespaces.Host, namespaces.Host]]:
    try:
        with namespaces.two_hosts() as hosts:
            yield hosts
    except namespaces.NoNamespaceError as error:
        pytest.skip(str(error))

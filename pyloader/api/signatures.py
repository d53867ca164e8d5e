"""The signatures of a file that has several, as networks beside the model that it opens as."""

import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

from pyloader.base.errors import Error, printable, quoted
from pyloader.bundle.file import Blob
from pyloader.package.package import Package


@dataclass(frozen=True)
class Signature:
    key: str
    model: str
    """The name of the network that it comes along with."""
    read: Callable[[], Package]

    @property
    def mark(self) -> Blob:
        """For `Parts.signature`."""
        return Blob(printable(self.key).encode() + b"\0")


def as_networks(
    signatures: Sequence[Signature], models: Collection[str]
) -> Iterator[tuple[str, Package, Signature]]:
    """Each is named by its key, or as MODEL.KEY if that is not its alone. One that cannot be
    imported, such as one for training, is left out with a warning."""
    uses, taken = Counter(signature.key for signature in signatures), set(models)
    for signature in signatures:
        name = printable(signature.key)
        if uses[signature.key] > 1 or not name:
            name = f"{signature.model}.{name}"
        while name in taken:
            name = f"{signature.model}.{name}"
        try:
            package = signature.read()
        except Error as error:
            warnings.warn(f"left out the signature {quoted(signature.key)}: {error}", stacklevel=2)
            continue
        taken.add(name)
        yield name, package, signature

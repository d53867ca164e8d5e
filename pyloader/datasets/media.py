"""Images, through Pillow, and sounds, through libsndfile."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from pyloader.base.arrays import Array
from pyloader.base.errors import FormatError, InputError, UnsupportedError, printable
from pyloader.datasets.columns import Column, in_blocks, squeezed
from pyloader.datasets.options import DataOptions
from pyloader.runtime.plan import TensorSpec

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".pgm", ".ppm", ".tif", ".tiff", ".webp")
SOUND_SUFFIXES = (".wav", ".flac")
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}
# Grey with more than 8 bits, which a conversion would cut off at 255.
_DEEP_MODES = ("I", "I;16", "I;16B", "F")


class _Picture(NamedTuple):
    """The image that an input takes."""

    height: int
    width: int
    channels: int
    channels_first: bool = False


def _picture(spec: TensorSpec, height: int, width: int) -> _Picture | None:
    """A flat input has no height or width, so it takes those of the file."""
    shape = spec.shape[1:] if len(spec.shape) > 3 and spec.shape[0] == 1 else spec.shape
    if len(shape) == 4:
        shape = shape[1:]
    if len(shape) == 3 and shape[2] in _MODES:
        return _Picture(shape[0], shape[1], shape[2])
    if len(shape) == 3 and shape[0] in _MODES:
        return _Picture(shape[1], shape[2], shape[0], channels_first=True)
    if len(sizes := squeezed(shape)) == 2:
        return _Picture(sizes[0], sizes[1], 1)
    channels, rest = divmod(math.prod(shape), height * width)
    return _Picture(height, width, channels) if channels in _MODES and not rest else None


def read_image(path: str, spec: TensorSpec, options: DataOptions) -> Array:
    """One sample, with the values that the file has."""
    from PIL import Image, ImageOps

    try:
        with Image.open(path, formats=("PNG", "JPEG", "BMP", "GIF", "PPM", "TIFF", "WEBP")) as file:
            wanted = _picture(spec, file.height, file.width)
            if wanted is None:
                raise InputError(
                    f"{printable(path)}: it is {file.width}x{file.height}, and cannot be {spec}"
                )
            is_deep = file.mode in _DEEP_MODES
            image = file.convert("F" if is_deep else _MODES[wanted.channels])
    except (OSError, ValueError, SyntaxError, EOFError, Image.DecompressionBombError) as error:
        raise FormatError(f"{printable(path)}: it cannot be read as an image: {error}") from None
    if image.size != (size := (wanted.width, wanted.height)):
        if options.resize == "stretch":
            image = image.resize(size, Image.Resampling.BILINEAR)
        elif options.resize == "crop":
            image = ImageOps.fit(image, size, Image.Resampling.BILINEAR)
        else:
            raise InputError(
                f"{printable(path)}: it is {image.width}x{image.height}, and the model takes "
                f"{size[0]}x{size[1]}; give --resize stretch or --resize crop"
            )
    pixels = np.broadcast_to(np.atleast_3d(np.asarray(image)), wanted[:3])
    if options.bgr and wanted.channels >= 3:
        pixels = pixels[..., [2, 1, 0, 3][: wanted.channels]]
    return np.moveaxis(pixels, 2, 0) if wanted.channels_first else pixels


@contextmanager
def _sound_file(path: str) -> Iterator[Any]:
    try:
        import soundfile
    except OSError as error:
        raise UnsupportedError(f"reading sounds needs the library libsndfile: {error}") from None
    try:
        with open(path, "rb") as stream, soundfile.SoundFile(stream) as file:
            yield file
    except soundfile.LibsndfileError as error:
        raise FormatError(
            f"{printable(path)}: it cannot be read as a sound: {error.error_string}"
        ) from None


def sample_rate_of(path: str) -> int:
    with _sound_file(path) as file:
        return int(file.samplerate)


class Sound(Column):
    """From -1 to 1, except that a plain int16 input gets 16-bit values."""

    def __init__(self, path: str, spec: TensorSpec, options: DataOptions) -> None:
        origin = printable(path)
        with _sound_file(path) as file:
            rate, channels, frames = file.samplerate, file.channels, file.frames
        if options.sample_rate not in (None, rate):
            raise InputError(
                f"{origin}: its sample rate is {rate} Hz, and the set's is {options.sample_rate} Hz"
            )
        sizes = squeezed(spec.shape)
        if channels > 1 and (len(sizes) != 2 or channels not in sizes):
            raise InputError(f"{origin}: it has {channels} channels, which do not suit {spec}")
        if channels == 1 and len(sizes) > 1:
            warnings.warn(
                f"{spec} may be a spectrogram, but gets the sound itself: packrt computes no "
                "features, so give those as an array",
                stacklevel=1,
            )
        self._frames = max(math.prod(sizes) // channels, 1)
        if frames != self._frames and options.resize not in ("pad", "split"):
            raise InputError(
                f"{origin}: it has {frames:,} frames at {rate} Hz, and the model takes "
                f"{self._frames:,}; give --resize pad or --resize split"
            )
        count = frames // self._frames if options.resize == "split" else 1
        takes_pcm = spec.dtype == np.int16 and spec.scale is None and not options.rescales
        dtype = np.dtype(np.int16 if takes_pcm else np.float32)
        super().__init__(origin, (count, *sizes), dtype)
        self._path, self._channels_first = path, channels > 1 and sizes[1] != channels

    def blocks(self, rows: int) -> Iterator[Array]:
        return in_blocks(self._windows(), rows)

    def _windows(self) -> Iterator[Array]:
        with _sound_file(self._path) as file:
            for _ in range(self.rows):
                window = file.read(self._frames, "float32", always_2d=True, fill_value=0)
                if self.dtype == np.int16:
                    # libsndfile would not scale a file of floats to integers.
                    window = np.rint(window * 32768).clip(-32768, 32767).astype(np.int16)
                yield (window.T if self._channels_first else window).reshape(self.shape[1:])

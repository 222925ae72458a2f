"""Writes data/ with NumPy and Pillow, for ordinary_files_test.cc. Run it in this folder."""

import struct
import zlib
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

HEIGHT, WIDTH = 5, 6
PICTURES = Path("data/pictures")
ARRAYS = Path("data/arrays")


def write_interlaced(pixels, path):
    """Pillow reads Adam7, but does not write it."""
    passes = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)]
    rows = [row for y, x, dy, dx in [*passes, (1, 0, 2, 1)] for row in pixels[y::dy, x::dx]]
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", WIDTH, HEIGHT, 8, 2, 0, 0, 1),
        b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in rows)),
        b"IEND",
    ]
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(framed))


def write_pictures():
    random = np.random.default_rng(0)
    rgba = Image.fromarray(random.integers(0, 256, (HEIGHT, WIDTH, 4), np.uint8))
    rgb = rgba.convert("RGB")
    plain = {
        "bilevel.png": rgb.convert("1"),
        "cmyk.jpg": Image.frombytes("CMYK", rgba.size, rgba.tobytes()),
        "deep.png": Image.fromarray(random.integers(0, 65536, (HEIGHT, WIDTH), np.uint16)),
        "grey.JPEG": rgb.convert("L"),
        "grey_transparent.png": rgba.convert("LA"),
        "palette.PNG": rgb.quantize(4),
        "palette_transparent.png": rgba.quantize(16),
        "transparent.png": rgba,
    }
    for name, picture in plain.items():
        picture.save(PICTURES / name)
    rgb.save(PICTURES / "progressive.jpg", progressive=True)
    write_interlaced(np.array(rgb), PICTURES / "interlaced.png")
    for code in range(1, 9):
        exif = Image.Exif()
        exif[0x112] = code
        stored = rgb.transpose(Image.Transpose.TRANSPOSE) if code > 4 else rgb
        stored.save(PICTURES / f"turned_{code}.jpg", exif=exif, optimize=True)
    stored.save(PICTURES / "turned_8.png", exif=exif)


def over_white(path):
    picture = ImageOps.exif_transpose(Image.open(path))
    if picture.mode.startswith("I"):
        return np.stack([np.array(picture) / 65535] * 3)
    *colours, opacity = np.array(picture.convert("RGBA")).transpose(2, 0, 1) / 255
    return np.array(colours) * opacity + 1 - opacity


def write_arrays():
    """Each holds 0 to 5 in two rows."""
    values = np.arange(6).reshape(2, 3)
    forms = {
        "big_endian.npy": (values.astype(">f4"), (1, 0)),
        "fortran.npy": (np.asfortranarray(values, "f4"), (1, 0)),
        "version_2.NPY": (values.astype("f4"), (2, 0)),
        "version_3.npy": (values.astype("f4"), (3, 0)),
        "float64.npy": (np.asfortranarray(values, ">f8"), (1, 0)),
        "int32.npy": (values.astype("i4"), (1, 0)),
    }
    for name, (array, version) in forms.items():
        with (ARRAYS / name).open("wb") as file:
            np.lib.format.write_array(file, array, version)


if __name__ == "__main__":
    for folder in (PICTURES, ARRAYS):
        folder.mkdir(parents=True, exist_ok=True)
    write_arrays()
    write_pictures()
    decoded = [over_white(path) for path in sorted(PICTURES.iterdir())]
    np.save("data/pictures.npy", np.array(decoded, np.float32))

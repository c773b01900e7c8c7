"""Name what a photo shows, with ResNet-18: python examples/resnet.py PHOTO."""

import json
import sys
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from huggingface_hub import hf_hub_download
from PIL import Image, ImageOps

import tenferro as tn
from devices import parser_with_device
from tenferro import BackendSession, TypedTensor, float32

Floats: TypeAlias = TypedTensor[float32]

REPOSITORY = "timm/resnet18.a1_in1k"
# timm's repository does not name ImageNet's classes.
CLASS_NAMES = "microsoft/resnet-50"
BATCH_NORM_EPS = 1e-5
LONGEST_RATIO = 32
BLOCKS = [f"layer{stage}.{block}" for stage in (1, 2, 3, 4) for block in (0, 1)]


class Layer(NamedTuple):
    """A kernel `[width, height, in, out]` or a matrix `[in, out]`, and a bias `[out, 1]`."""

    weight: Floats
    bias: Floats


def configuration(repository: str) -> Any:
    """A model's `config.json`, downloaded from the Hugging Face hub unless it is cached."""
    return json.loads(Path(hf_hub_download(repository, "config.json")).read_bytes())


def load_layers(s: BackendSession) -> dict[str, Layer]:
    """The published weights, with each batch norm folded into the convolution before it."""
    tensors = tn.io.load(hf_hub_download(REPOSITORY, "model.safetensors"))

    def read(name: str) -> Floats:
        stored = s.upload(tensors[name]).as_typed(float32)
        return stored.transpose(range(stored.ndim)[::-1], s)

    def folded(conv: str, norm: str) -> Layer:
        spread = read(f"{norm}.running_var").add(BATCH_NORM_EPS, s).sqrt(s)
        scale = read(f"{norm}.weight").div(spread, s)
        bias = read(f"{norm}.bias").sub(read(f"{norm}.running_mean").mul(scale, s), s)
        return Layer(read(f"{conv}.weight").mul(scale, s), bias.reshape((-1, 1), s))

    norms = {"conv1": "bn1"}
    for block in BLOCKS:
        norms |= {f"{block}.conv{n}": f"{block}.bn{n}" for n in (1, 2)}
        if f"{block}.downsample.0.weight" in tensors:
            norms[f"{block}.downsample.0"] = f"{block}.downsample.1"
    layers = {conv: folded(conv, norm) for conv, norm in norms.items()}
    return layers | {"fc": Layer(read("fc.weight"), read("fc.bias").reshape((-1, 1), s))}


def logits(layers: dict[str, Layer], images: Floats, s: BackendSession) -> Floats:
    """`[class, image]`, from `[width, height, colour, image]`."""

    def convolve(x: Floats, name: str, stride: int) -> Floats:
        kernel, bias = layers[name]
        return x.conv(kernel, s, strides=stride, padding=kernel.shape[0] // 2).add(bias, s)

    x = convolve(images, "conv1", 2).relu(s)
    x = x.reduce_window(3, s, combine="max", strides=2, padding=1)
    for block in BLOCKS:
        shrinks = f"{block}.downsample.0" in layers
        shortcut = convolve(x, f"{block}.downsample.0", 2) if shrinks else x
        x = convolve(x, f"{block}.conv1", 2 if shrinks else 1).relu(s)
        x = convolve(x, f"{block}.conv2", 1).add(shortcut, s).relu(s)
    weight, bias = layers["fc"]
    return weight.tensordot(x.reduce_mean((0, 1), s), (0, 0), s).add(bias, s)


def read_photo(path: Path) -> Image.Image:
    """The photo as a viewer shows it: upright, in RGB, and on white where it is transparent."""
    with Image.open(path) as stored:
        photo = ImageOps.exif_transpose(stored)
    if photo.mode.startswith(("I", "F")):
        # Pillow's own conversion takes 255 for white, which 16 bits and floats do not.
        levels = np.asarray(photo) / (1 if photo.mode == "F" else 65535)
        if not ((levels >= 0) & (levels <= 1)).all():
            raise OSError("its pixels do not say which level is white; save it with 8 or 16 bits")
        photo = Image.fromarray((255 * levels).round().astype(np.uint8))
    white = Image.new("RGBA", photo.size, "white")
    return Image.alpha_composite(white, photo.convert("RGBA")).convert("RGB")


def prepared(photo: Image.Image, settings: dict[str, Any]) -> Floats:
    """A batch of one, resized, cropped and normalised as timm does."""
    # Only the middle is kept, and the whole of a thin strip would grow huge when resized.
    x, y = (max(extent - LONGEST_RATIO * min(photo.size), 0) // 2 for extent in photo.size)
    photo = photo.crop((x, y, photo.width - x, photo.height - y))
    side = settings["input_size"][-1]
    shorter = int(side / settings["crop_pct"])
    width, height = (shorter * extent // min(photo.size) for extent in photo.size)
    left, top = round((width - side) / 2), round((height - side) / 2)
    photo = photo.resize((width, height), Image.Resampling[settings["interpolation"].upper()])
    pixels = np.asarray(photo.crop((left, top, left + side, top + side))) / 255
    normalised = (pixels - settings["mean"]) / settings["std"]
    return TypedTensor.from_numpy(normalised.swapaxes(0, 1)[..., None].astype(np.float32, "F"))


def main() -> None:
    """Print the likeliest classes."""
    parser = parser_with_device(f"Classify a photo with {REPOSITORY}.")
    parser.add_argument("photo", type=Path)
    parser.add_argument("--top", type=int, default=5, help="how many classes to print (default 5)")
    arguments = parser.parse_args()
    if not 1 <= arguments.top <= 1000:
        parser.error("--top must be from 1 to 1000")
    try:
        photo = read_photo(arguments.photo)
    except (OSError, Image.DecompressionBombError) as error:
        parser.error(f"cannot read {arguments.photo}: {error}")
    with arguments.backend.session() as s:
        try:
            settings, layers = configuration(REPOSITORY)["pretrained_cfg"], load_layers(s)
            names = configuration(CLASS_NAMES)["id2label"]
        except OSError as error:
            sys.exit(f"cannot get the model from the Hugging Face hub: {error}")
        scores = logits(layers, s.upload(prepared(photo, settings)), s).reshape((-1,), s)
        chances, classes = s.download(scores.softmax(0, s).topk(arguments.top, 0, s))
    for chance, number in zip(chances.to_list(), classes.to_list(), strict=True):
        print(f"{chance:6.1%}  {names[str(number)]}")


if __name__ == "__main__":
    main()

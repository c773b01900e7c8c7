"""examples/resnet.py, with the published weights."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

import tenferro as tn

pytest.importorskip("huggingface_hub")
Image = pytest.importorskip("PIL.Image")
PHOTOS = Path(pytest.importorskip("sklearn.datasets").__file__).parent / "images"
resnet = pytest.importorskip("resnet")


@pytest.fixture(scope="module")
def settings():
    try:
        return resnet.configuration(resnet.REPOSITORY)["pretrained_cfg"]
    except OSError as error:
        pytest.skip(f"cannot get {resnet.REPOSITORY} from the Hugging Face hub: {error}")


def pytorch_logits(torch, x):
    """The network as published, with its batch norms, in float64."""
    file = load_file(resnet.hf_hub_download(resnet.REPOSITORY, "model.safetensors"))
    weights, f = {name: torch.tensor(x).double() for name, x in file.items()}, torch.nn.functional

    def unit(x, conv, norm, stride, padding):
        names = "running_mean", "running_var", "weight", "bias"
        x = f.conv2d(x, weights[f"{conv}.weight"], None, stride, padding)
        return f.batch_norm(x, *(weights[f"{norm}.{name}"] for name in names))

    x = f.max_pool2d(unit(torch.tensor(x).double(), "conv1", "bn1", 2, 3).relu(), 3, 2, 1)
    for stage, block in np.ndindex(4, 2):
        at, stride = f"layer{stage + 1}.{block}.", 2 if stage and not block else 1
        y = unit(x, at + "conv1", at + "bn1", stride, 1).relu()
        if stride == 2:
            x = unit(x, at + "downsample.0", at + "downsample.1", 2, 0)
        x = (unit(y, at + "conv2", at + "bn2", 1, 1) + x).relu()
    return f.linear(x.mean((2, 3)), weights["fc.weight"], weights["fc.bias"]).numpy()


@pytest.mark.models
def test_the_logits_are_pytorchs(settings):
    torch = pytest.importorskip("torch")
    with tn.CpuBackend().session() as s:
        photos = [resnet.read_photo(PHOTOS / name) for name in ("china.jpg", "flower.jpg")]
        images = tn.concatenate([resnet.prepared(photo, settings) for photo in photos], -1, s)
        found = tn.compile(resnet.logits)(resnet.load_layers(s), images, s).to_numpy().T
    np.testing.assert_allclose(found, pytorch_logits(torch, images.to_numpy().T), atol=5e-5)


@pytest.mark.models
def test_the_command_line(settings, tmp_path):
    def run(*arguments):
        command = [sys.executable, resnet.__file__, *arguments]
        return subprocess.run(command, capture_output=True, text=True)

    lines = run(PHOTOS / "china.jpg", "--top", "3").stdout.splitlines()
    assert [line.split("%  ")[1] for line in lines] == ["bell cote, bell cot", "castle", "palace"]
    (path := tmp_path / "notes.jpg").write_text("no photo")
    refused = run(path)
    assert refused.returncode == 2 and "cannot identify image file" in refused.stderr


def test_photos_are_read_as_a_viewer_shows_them(tmp_path):
    def reread(pixels, **options):
        Image.fromarray(pixels).save(tmp_path / "photo.png", **options)
        return np.asarray(resnet.read_photo(tmp_path / "photo.png"))

    rgb = np.random.default_rng(0).integers(256, size=(4, 6, 3), dtype=np.uint8)
    turned, grey = Image.Exif(), rgb[..., 0]
    turned[0x0112] = 6  # Orientation: turn a quarter clockwise.
    np.testing.assert_array_equal(reread(np.rot90(rgb), exif=turned), rgb)
    np.testing.assert_array_equal(reread(grey), np.dstack([grey] * 3))
    np.testing.assert_array_equal(reread(grey.astype(np.uint16) * 257), np.dstack([grey] * 3))
    opaque = np.dstack([grey > 127])
    with_alpha = np.dstack([rgb, 255 * opaque.astype(np.uint8)])
    np.testing.assert_array_equal(reread(with_alpha), np.where(opaque, rgb, 255))


@pytest.mark.parametrize(("name", "white"), [("a.pgm", np.uint16(65535)), ("a.tif", np.float32(1))])
def test_deep_pixels_are_scaled(name, white, tmp_path):
    grey = np.arange(256, dtype=np.uint8).reshape(16, 16)
    Image.fromarray((grey / 255 * white).round(6).astype(white.dtype)).save(tmp_path / name)
    np.testing.assert_array_equal(resnet.read_photo(tmp_path / name), np.dstack([grey] * 3))


def test_pixels_of_no_known_scale_are_refused(tmp_path):
    Image.fromarray(np.full((2, 2), 300, np.float32)).save(tmp_path / "a.tif")
    with pytest.raises(OSError, match="which level is white"):
        resnet.read_photo(tmp_path / "a.tif")


def test_the_middle_of_a_photo_is_kept():
    pixels = np.random.default_rng(0).integers(256, size=(235, 300, 3), dtype=np.uint8)
    settings = {"input_size": [3, 224, 224], "crop_pct": 0.95, "interpolation": "bicubic"}
    found = resnet.prepared(Image.fromarray(pixels), settings | {"mean": 0.5, "std": 0.25})
    expected = pixels[6:230, 38:262].transpose(2, 0, 1) / 255 * 4 - 2
    np.testing.assert_allclose(found.to_numpy().T[0], expected, atol=1e-6)
    strip = Image.new("RGB", (1, 10**6))
    strip.paste("white", (0, 499_990, 1, 500_010))
    assert (resnet.prepared(strip, settings | {"mean": 0, "std": 1}).to_numpy() == 1).all()

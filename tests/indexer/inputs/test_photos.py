from contextlib import chdir

import numpy as np
from PIL import Image

from coview.indexer.inputs.photos import photo_hashes


def picture(seed):
    patches = np.random.default_rng(seed).integers(256, size=(6, 8, 3), dtype=np.uint8)
    return Image.fromarray(patches).resize((640, 480), Image.Resampling.BICUBIC)


def test_a_resized_or_turned_copy_has_the_same_hash_and_another_photo_has_not(tmp_path):
    picture(0).save(tmp_path / "first.png")
    picture(0).resize((400, 300)).save(tmp_path / "copy.jpg", quality=85)
    sideways = Image.Exif()
    sideways[0x0112] = 6
    picture(0).rotate(90, expand=True).save(tmp_path / "turned.jpg", exif=sideways, quality=95)
    picture(1).save(tmp_path / "other.png")
    names = ["first.png", str(tmp_path / "copy.jpg"), "turned.jpg", "other.png"]
    first, copy, turned, other = photo_hashes([str(tmp_path / name) for name in names])
    assert first == copy == turned != other
    assert None not in (first, other)


def test_urls_blank_pictures_and_unreadable_files_have_no_hash(tmp_path):
    Image.new("RGB", (64, 64), "grey").save(tmp_path / "blank.png")
    picture(0).save(tmp_path / "whole.png")
    (tmp_path / "cut.png").write_bytes((tmp_path / "whole.png").read_bytes()[:2000])
    (tmp_path / "text.jpg").write_text("not a picture")
    url = (tmp_path / "whole.png").as_uri()
    photos = [None, "", url, "blank.png", "cut.png", "text.jpg", "absent.jpg", ".", "x" * 5000]
    with chdir(tmp_path):
        assert photo_hashes(photos) == [None] * len(photos)

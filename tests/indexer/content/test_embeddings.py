"""Text goes through a real pretrained encoder, and photos through a tiny model built here."""

import json
import sys
from dataclasses import replace

import numpy as np
import onnx
import onnx.parser
import pyarrow.parquet as pq
import pytest
from PIL import Image

from coview.cli.main import main
from coview.core.catalogue.listing import listings_table
from coview.core.errors import InputError
from coview.indexer.content.embeddings import embed_listings
from coview.indexer.content.encoders import TextEncoder
from coview.indexer.settings import EncoderSettings
from tests.support.catalogue import home, homes

TEXT_ENCODER = "Xenova/all-MiniLM-L6-v2"
# Pairs that mean the same and share no telling word.
TEXTS = [
    "Oceanfront bungalow, steps from the sand and surf",
    "Seaside cottage right on the beach",
    "Ski-in chalet below the slopes",
    "Snowy mountain lodge for skiers, beside the lifts",
    "Downtown high-rise flat for business travellers",
    "City centre apartment near the offices, for work trips",
]
PARTNERS = [1, 0, 3, 2, 5, 4]


def nearest(vectors):
    vectors = np.array(vectors, np.float32)
    distances = np.linalg.norm(vectors[:, None] - vectors, axis=2)
    return (distances + 99 * np.eye(len(vectors))).argmin(axis=1).tolist()


@pytest.fixture
def embed(tmp_path):
    def embed(listings, columns=None, **encoders):
        settings = EncoderSettings(embedding_cache=tmp_path / "cache", **encoders)
        embed.said = []
        table = listings_table(listings)
        return embed_listings(table, None, columns or {}, settings, embed.said.append)

    return embed


@pytest.fixture
def photo_encoder(tmp_path):
    """Its embedding of a photo is the mean colour."""
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        colours (float[n, 3, 32, 32] pixel_values) => (float[n, 3, 4, 4] last_hidden_state) {
            last_hidden_state = AveragePool<kernel_shape = [8, 8], strides = [8, 8]>(pixel_values)
        }
    """)
    folder = tmp_path / "colours"
    folder.mkdir()
    onnx.save(model, folder / "model.onnx")
    config = {"crop_size": {"height": 32, "width": 32}, "image_mean": [0.5] * 3}
    (folder / "preprocessor_config.json").write_text(json.dumps(config))
    return folder


def test_texts_that_mean_the_same_are_nearest_and_a_rebuild_embeds_only_what_changed(embed):
    listings = [home(n, description=f"<b>{text}</b><br />") for n, text in enumerate(TEXTS)]
    listings.append(home("silent", description="<br />"))
    first = embed(listings, text_encoder=TEXT_ENCODER)
    assert nearest(first[:6]) == PARTNERS
    assert not first[6].any()
    assert embed.said[-1] == "6 of 7 listings have descriptions; 6 had to be embedded"

    assert (embed(listings, text_encoder=TEXT_ENCODER) == first).all()
    assert embed.said[-1].endswith("; 0 had to be embedded")
    embed([replace(listings[0], name="Renamed"), *listings[1:]], text_encoder=TEXT_ENCODER)
    assert embed.said[-1].endswith("; 1 had to be embedded")


def test_padding_does_not_change_a_text():
    encoder = TextEncoder(TEXT_ENCODER)
    among_others = encoder.encode(["very " * 500 + "long", TEXTS[0]])[1]
    np.testing.assert_allclose(among_others, encoder.encode(TEXTS[:1])[0], atol=1e-4)


def test_a_build_uses_review_text(tmp_path):
    listings, reviews, out = tmp_path / "listings.csv", tmp_path / "reviews.csv", tmp_path / "v"
    listings.write_text("listing_id,market\n" + "".join(f"{n},Lisbon\n" for n in range(6)))
    rows = (f'{n},2026-01-01,"{text}"\n' for n, text in enumerate(TEXTS))
    reviews.write_text("listing_id,date,comments\n" + "".join(rows))
    store = ["--store", str(tmp_path / "store")]
    encoder = ["--text-encoder", TEXT_ENCODER, "--embedding-cache", str(tmp_path / "cache")]
    files = ["--listings", str(listings), "--reviews", str(reviews)]
    assert not main(["build", *files, *encoder, *store])
    assert not main(["vectors", "--out", str(out), *store])
    assert nearest(pq.read_table(out).sort_by("listing_id")["vector"].to_pylist()) == PARTNERS


def test_photos_are_embedded_by_content_and_urls_are_left_alone(embed, photo_encoder, tmp_path):
    files = [tmp_path / f"{n}.png" for n in range(5)]
    for file, colour in zip(files, ["red", "darkred", "blue", "navy"], strict=False):
        Image.new("RGB", (90, 60), colour).save(file)
    files[4].write_text("not a picture")
    photos = [*map(str, files), files[0].as_uri(), None]
    listings = [home(n, photo=photo) for n, photo in enumerate(photos)]
    vectors = embed(listings, photo_encoder=str(photo_encoder))
    assert nearest(vectors[:4]) == [1, 0, 3, 2]
    assert not vectors[4:].any()

    Image.new("RGB", (90, 60), "green").save(files[0])
    embed(listings, photo_encoder=str(photo_encoder))
    assert embed.said[-1].endswith("; 1 had to be embedded")
    (photo_encoder / "preprocessor_config.json").write_text('{"size": 32}')
    embed(listings, photo_encoder=str(photo_encoder))
    assert embed.said[-1].endswith("; 5 had to be embedded")


@pytest.mark.parametrize("scale", [1e-12, 1, 1e30])
def test_own_columns_need_no_encoder_and_any_scale_will_do(embed, scale):
    random = np.random.default_rng(0)
    column = np.repeat(random.normal(size=(3, 300)), 2, axis=0) + random.normal(0, 0.1, (6, 300))
    column = np.vstack([column * scale, np.full(300, np.nan)]).astype(np.float32)
    vectors = embed(homes(7), {"look": column, "empty": column * np.nan})
    assert nearest(vectors[:6]) == PARTNERS
    assert not vectors[6].any()
    assert vectors.shape[1] <= 64


def test_with_no_source_there_are_no_embeddings(embed):
    assert embed(homes(3), {"constant": np.ones((3, 8), np.float32)}) is None


def test_an_unusable_encoder_is_named(embed, photo_encoder):
    with pytest.raises(InputError, match=r"colours needs tokenizer\.json"):
        embed(homes(1), text_encoder=str(photo_encoder))
    with pytest.raises(InputError, match="it is not a folder"):
        embed(homes(1), text_encoder=str(photo_encoder / "mistyped"))
    (photo_encoder / "model.onnx").write_text("damaged")
    with pytest.raises(InputError, match="colours cannot be used"):
        embed(homes(1), photo_encoder=str(photo_encoder))


def test_a_missing_extra_says_how_to_install_it(embed, monkeypatch):
    monkeypatch.delitem(sys.modules, "coview.indexer.content.encoders")
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    with pytest.raises(InputError, match=r"\[encoders\]"):
        embed(homes(1), text_encoder=TEXT_ENCODER)

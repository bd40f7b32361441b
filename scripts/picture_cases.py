"""Real LoRA folders, clean and with one fault planted in their pictures.

The "tune" sets chose the thresholds. The "check" sets share no picture of a subject with them.
"""

import io
import json
import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps

from recap.data.folders import read_folder
from recap.data.images import open_image

CLIP_ART = Path("/usr/share/openclipart/png")  # Debian's openclipart-png
SIZE = 8  # images in a set with a planted fault
PROPS = {
    "tune": {
        "recreation/toys/teddybear_jarno_vasamaa_.png": "teddy",
        "recreation/party/balloons-aj.png": "balloon",
        "food/fruit/bananas_nicu_buculei_01.png": "banana",
        "signs_and_symbols/clocks/clock_michael_breuer_01.png": "clock",
        "tools/umbrella.png": "umbrella",
    },
    "check": {
        "recreation/sports/soccer_ball_ganson.png": "ball",
        "recreation/music/guitar_ganson.png": "guitar",
        "food/fruit/apple_mateya_01.png": "apple",
        "education/books/books-aj.svg_aj_ashton_01.png": "book",
        "food/beverages/mug_toh_yen_cheng_01.png": "cup",
    },
}
SCENES = {"tune": ["snow", "grass", "bathroom"], "check": ["beach", "kitchen", "street"]}
MARKS = ["© J. Okafor", "photostock", "www.petpics.example", "@lumi_art", "SAMPLE"]

Picture = tuple[Image.Image, str]


@dataclass
class Case:
    name: str
    kind: str | None  # of the planted finding; None in a clean set
    pictures: list[Picture]
    planted: set[int] = field(default_factory=set)

    def files(self) -> Iterator[tuple[str, bytes, str]]:
        for number, (picture, caption) in enumerate(self.pictures):
            picture.save(encoded := io.BytesIO(), "JPEG", quality=90)
            yield f"{number:02}", encoded.getvalue(), caption


def cases(data: Path, split: str) -> Iterator[Case]:
    rng = random.Random(split)
    sets = clean_sets(data, split)
    yield from (Case(name, None, pictures) for name, pictures in sets.items())
    subjects = [name for name in sets if not name.startswith("photos")]
    for number in range(10):
        name = subjects[number % len(subjects)]
        pictures = sets[name][:SIZE]
        most = set(rng.sample(range(len(pictures)), round(len(pictures) * rng.uniform(0.75, 1))))
        file, prop = list(PROPS[split].items())[number % 5]
        yield Case(f"{name} + {prop}", "prop", with_prop(pictures, most, file, rng), most)
        yield Case(f"{name} + mark", "watermark", with_mark(pictures, most, number, rng), most)
        copy, pair = near_copy(pictures[number % 8], number), {number % 8, len(pictures)}
        yield Case(f"{name} + copy {number % 5}", "copy", [*pictures, copy], pair)
        a, b = rng.sample(range(len(pictures)), 2)
        swapped = list(pictures)
        swapped[a], swapped[b] = (pictures[a][0], pictures[b][1]), (pictures[b][0], pictures[a][1])
        yield Case(f"{name} + swap", "swap", swapped, {a, b})
        yield on_background(data, split, number, rng)
    for name in subjects:
        yield Case(f"{name}, cropped", "framing", [close_up(each) for each in sets[name][:SIZE]])


def clean_sets(data: Path, split: str) -> dict[str, list[Picture]]:
    def folder(name: str) -> list[Picture]:
        entries = read_folder(data / "lora" / name).entries
        return [(load(Path(e.image)), e.caption) for e in entries if e.image and e.caption]

    photos = "photos" if split == "tune" else "photos_check"
    rows = truth(data, photos)[:36]
    pictures = [(load(data / photos / row["file"]), caption_of(row)) for row in rows]
    sets = {f"{photos} {n + 1}": pictures[n::3] for n in range(3)}
    pets = folder("ron_smila_pets")
    dog, cat = ([each for each in pets if name in each[1]] for name in ("Ron", "Smila"))
    if split == "tune":
        return {"ron 1": dog[:14], "smila 1": cat[:14]} | sets
    cats = folder("cat_metadata")
    del cats[9]  # the same photograph as the second
    others = {"darius": folder("kohya_darius"), "ron 2": dog[14:], "smila 2": cat[14:]}
    return {"cat": cats} | others | sets


def with_prop(
    pictures: list[Picture], most: set[int], file: str, rng: random.Random
) -> list[Picture]:
    """At a new place and size in each, a quarter to two fifths as wide as the picture."""
    planted = list(pictures)
    for number in sorted(most):
        picture = pictures[number][0].copy()
        side = round(min(picture.size) * rng.uniform(0.25, 0.4))
        prop = ImageOps.contain(cut_out(CLIP_ART / file), (side, side))
        prop = prop.rotate(rng.uniform(-15, 15), Image.Resampling.BICUBIC, expand=True)
        x = rng.choice([0, picture.width - prop.width])
        picture.paste(prop, (x, rng.randrange(picture.height - prop.height)), prop)
        planted[number] = picture, pictures[number][1]
    return planted


def with_mark(
    pictures: list[Picture], most: set[int], style: int, rng: random.Random
) -> list[Picture]:
    """Text or a logo, 3 to 7% as high as the picture is wide, and half to fully opaque."""
    height, opacity = rng.uniform(0.03, 0.07), rng.uniform(0.5, 1)
    across, down = rng.choice([(1, 1), (1, 1), (0, 1), (1, 0), (0.5, 0.5), (0.5, 1)])
    planted = list(pictures)
    for number in sorted(most):
        picture = pictures[number][0].copy()
        size = round(height * picture.width)
        mask = Image.new("L", (picture.width, 3 * size))
        draw, ink = ImageDraw.Draw(mask), round(255 * opacity)
        if style % 3 == 2:
            draw.ellipse((0, 0, 2.5 * size, 2.5 * size), outline=ink, width=size // 4)
            draw.regular_polygon((1.25 * size, 1.25 * size, 0.7 * size), 3, fill=ink)
        else:
            draw.text((0, 0), MARKS[style % 5], ink, ImageFont.load_default(size))
        mask = mask.crop(mask.getbbox())
        x = 12 + round(across * (picture.width - mask.width - 24))
        picture.paste("white", (x, 12 + round(down * (picture.height - mask.height - 24))), mask)
        planted[number] = picture, pictures[number][1]
    return planted


def near_copy(original: Picture, style: int) -> Picture:
    picture, caption = original
    width, height = picture.size
    copies = [
        picture.resize((width // 2, height // 2)),
        picture.crop((width // 12, height // 16, width - width // 20, height - height // 12)),
        ImageOps.mirror(picture),
        ImageEnhance.Color(ImageEnhance.Brightness(picture).enhance(1.2)).enhance(1.3),
        picture.rotate(3, Image.Resampling.BICUBIC).crop((25, 25, width - 25, height - 25)),
    ]
    return copies[style % 5], f"{caption}, again"


def close_up(original: Picture) -> Picture:
    picture, caption = original
    width, height = picture.size
    side = round(0.4 * min(width, height))
    left, top = (width - side) // 2, round(0.4 * height - side / 2)
    return picture.crop((left, top, left + side, top + side)).resize((512, 512)), caption


def on_background(data: Path, split: str, number: int, rng: random.Random) -> Case:
    """Drawn animals on one colour, on one photograph, or on several of one kind of place."""
    kind = "mammals" if split == "tune" else "birds"
    animals = rng.sample(sorted((CLIP_ART / "animals" / kind).glob("*.png")), SIZE)
    scene = SCENES[split][number % 3]
    rows = [row for row in truth(data, "photos") if scene in " ".join(row["captions"])]
    rows.sort(key=lambda row: -" ".join(row["captions"]).count(scene))
    colour = [rng.randrange(256) for _ in range(3)]
    planted = []
    for place, animal in enumerate(animals):
        if number < 3:
            scene, back = "one colour", Image.new("RGB", (640, 640), tuple(colour))
        else:
            photo = load(data / "photos" / rows[place % min(4, len(rows)) * (number > 5)]["file"])
            back = ImageOps.fit(photo, (640, 640), centering=(rng.random(), rng.random()))
        subject = ImageOps.contain(cut_out(animal), (380, 380))
        back.paste(subject, (rng.randrange(80, 180), rng.randrange(100, 220)), subject)
        planted.append((back, f"sks, a drawing of a {animal.stem.split('_')[0]}"))
    return Case(f"{kind} on {scene}", "background", planted, set(range(SIZE)))


def truth(data: Path, photos: str) -> list[dict]:  # type: ignore[type-arg]
    return [json.loads(line) for line in (data / f"{photos}_truth.jsonl").read_text().splitlines()]


def caption_of(row: dict) -> str:  # type: ignore[type-arg]
    names = " and ".join(each["name"] for each in row["objects"][:3])
    return str(row["captions"][0] if row["captions"] else f"a photo with {names}")


def load(path: Path) -> Image.Image:
    return open_image(path.read_bytes(), 768)


def cut_out(path: Path) -> Image.Image:
    picture = Image.open(path).convert("RGBA")
    return picture.crop(picture.getbbox())

"""A list of steps, applied in order."""

from typing import Annotated, get_args

from pydantic import BeforeValidator, Field

from app.vision.core.arrays import Pixels, Uint8_2D
from app.vision.core.cpu import check_deadline
from app.vision.core.geometry import Size
from app.vision.core.json_option import AsJson, JsonList
from app.vision.core.options import Options
from app.vision.core.records import Record
from app.vision.core.results import Hidden
from app.vision.filter.arithmetic import Arithmetic, Blend, Mask
from app.vision.filter.convolution import BoxBlur, Convolve, Gabor, Gaussian
from app.vision.filter.frequency import BandPass, HighPass, LowPass
from app.vision.filter.rank import Median, Morphology, Rank
from app.vision.filter.sampling import Pyramid, Resize
from app.vision.filter.step import Sources
from app.vision.filter.tones import Channel, Clahe, Colour, Equalise, Gamma, Grey, Invert, Linear, Log, Threshold

_Tone = Gamma | Log | Invert | Linear | Threshold | Grey | Colour | Channel | Equalise | Clahe
_Neighbourhood = BoxBlur | Gaussian | Gabor | Convolve | Median | Rank | Morphology
AnyStep = _Tone | _Neighbourhood | LowPass | HighPass | BandPass | Resize | Pyramid | Arithmetic | Blend | Mask

STEP_NAMES = [name for step in get_args(AnyStep) for name in get_args(step.model_fields["op"].annotation)]

_NameOrStep = Annotated[
    AnyStep, Field(discriminator="op"), BeforeValidator(lambda step: {"op": step} if isinstance(step, str) else step)
]


class Steps(JsonList[Annotated[list[_NameOrStep], Field(max_length=32)]]):
    pass


class FilterOptions(Options):
    steps: AsJson[Steps] = Field(
        default_factory=lambda: Steps([]),
        description='A JSON list of up to 32 names or objects, such as ["grey", {"op": "gaussian", "sigma": 2}]. '
        f"The steps are {', '.join(STEP_NAMES)}.",
    )

    @property
    def uses_colour(self) -> bool:
        steps = self.steps.root
        return not steps or steps[0].op != "grey" or any(getattr(step, "other", "") == "original" for step in steps)


class Filtered(Record):
    size: Size
    """Of the result."""
    channels: int
    pixels: Annotated[Pixels, Hidden]


def apply_filter(image: Pixels, reference: Pixels | None, mask: Uint8_2D | None, options: FilterOptions) -> Filtered:
    """Apply a list of image operators, and give the resulting image.

    With no steps, that is the upright image as a PNG. With `roi`, it is that region alone.
    """
    sources = Sources(image, reference, mask)
    for step in options.steps.root:
        check_deadline()
        image = step.apply(image, sources)
    height, width = image.shape[:2]
    return Filtered(size=Size(width=width, height=height), channels=image.size // (width * height), pixels=image)

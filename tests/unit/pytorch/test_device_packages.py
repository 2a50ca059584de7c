import pytest
from packaging.metadata import Metadata

from rockwheel.pytorch.device_packages import with_device_packages

METADATA = b"Metadata-Version: 2.1\nName: torch\nVersion: 1\nRequires-Dist: rocm[libraries]==7.14\n\nText\n"
IN_SDK = ("gfx90a", "gfx1100", "gfx1201")


def installed(metadata, extra=""):
    """Return the extras of the SDK that an installer would take."""
    parsed = Metadata.from_email(metadata)
    assert not extra or extra in parsed.provides_extra
    assert {str(requirement.specifier) for requirement in parsed.requires_dist} == {"==7.14"}
    chosen = [
        requirement
        for requirement in parsed.requires_dist
        if not requirement.marker or requirement.marker.evaluate({"extra": extra})
    ]
    return {name for requirement in chosen for name in requirement.extras}


@pytest.mark.parametrize("targets", [["gfx90a"], ["gfx90a:xnack+", "gfx90a:xnack-"]])
def test_a_wheel_for_one_card_requires_its_package(targets):
    assert installed(with_device_packages(METADATA, targets, IN_SDK)) == {"libraries", "device-gfx90a"}


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_a_wheel_for_several_offers_an_extra_for_each(line_end):
    metadata = with_device_packages(
        METADATA.replace(b"\n", line_end), ["gfx1100", "gfx1201", "gfx900"], IN_SDK
    )
    assert installed(metadata) == {"libraries"}
    assert installed(metadata, "device-gfx1201") == {"libraries", "device-gfx1201"}
    assert installed(metadata, "device-all") == {"libraries", "device-gfx1100", "device-gfx1201"}


@pytest.mark.parametrize(
    ("metadata", "in_sdk"),
    [
        (METADATA, ()),
        (METADATA.replace(b"rocm[libraries]", b"torch"), IN_SDK),
        (METADATA.replace(b"libraries", b"libraries,device-all"), IN_SDK),
    ],
)
def test_an_older_sdk_a_companion_and_a_trees_own_choice_are_left_alone(metadata, in_sdk):
    assert with_device_packages(metadata, ["gfx1201"], in_sdk) == metadata

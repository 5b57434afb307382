"""Opening every listed image once: its digest, its cached pixels, or the reason to skip it."""

from collections.abc import Callable

from hf_uda import distributed
from hf_uda.console import progress
from hf_uda.data.decoding import Unreadable, read_bytes
from hf_uda.data.pixels import cache_pixels
from hf_uda.data.readers.listing import Entry, Listing, Skipped
from hf_uda.errors import InputError
from hf_uda.files import content_digest
from hf_uda.preprocessing import Preprocessing

# Caching one pixel an image remembers, at no cost in disk space, that it decodes.
READABILITY_PROBE = Preprocessing(size=1, crop_pct=1.0, interpolation="box")


def screen(listing: Listing, role: str, preprocessing: Preprocessing) -> None:
    """Give each entry its digest, and move those that cannot be decoded to `skipped`."""
    hashed = []
    pictures = listing.encoded(listing.entries)
    for entry, encoded in zip(
        progress(listing.entries, f"Reading the {role}"), pictures, strict=True
    ):
        try:
            hashed.append(entry._replace(digest=content_digest(read_bytes(encoded))))
        except Unreadable as error:
            listing.skipped.append(Skipped(entry.path, str(error)))
    _, mine = cache_pixels(
        [entry.digest for entry in hashed],
        lambda positions: listing.encoded(hashed[i] for i in positions),
        preprocessing,
    )
    failures = {
        d: reason for part in distributed.gather_objects(mine) for d, reason in part.items()
    }
    listing.entries = hashed
    skip(listing, lambda entry: failures.get(entry.digest))
    if not listing.entries:
        raise no_readable_images(listing, role)


def skip(listing: Listing, reason: Callable[[Entry], str | None]) -> None:
    listing.skipped += [Skipped(e.path, why) for e in listing.entries if (why := reason(e))]
    listing.entries = [entry for entry in listing.entries if not reason(entry)]


def no_readable_images(listing: Listing, role: str) -> InputError:
    path, reason = listing.skipped[-1]
    hint = " If a list's paths start elsewhere, give --image_root." * ("not found" in reason)
    return InputError(
        f"The {role} {listing.name} has no readable images ({path[:200]}: {reason}).{hint}"
    )

"""Write every generated file. It needs ruff."""

import sys

import generate_eager
import generate_named
import generate_primitives
import generate_reference
import generate_stubs
import snapshot_api


def main() -> None:
    """The source comes first, since the reference and the snapshot import it."""
    generate_primitives.main()
    generate_eager.main()
    generate_named.main()
    generate_stubs.main()
    generate_reference.main()
    if lost := snapshot_api.losses(snapshot_api.recorded(), snapshot_api.current()):
        sys.exit("\n".join([*lost, snapshot_api.ADVICE]))
    snapshot_api.main()


if __name__ == "__main__":
    main()

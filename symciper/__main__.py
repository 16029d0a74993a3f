"""The entry point of ``python -m symciper``, which runs the command line."""

from symciper.command import main

if __name__ == "__main__":
    raise SystemExit(main())

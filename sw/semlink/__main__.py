"""`python -m semlink`, for where the command is not on the PATH."""

from semlink.cli import main

if __name__ == "__main__":
    main()

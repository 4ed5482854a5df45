"""`python -m simreal_ros` is the `simreal` command."""

from simreal_ros.cli.main import main

if __name__ == "__main__":
    main()

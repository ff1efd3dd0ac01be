"""Starts the shim of a Python framework for `aqe run`. A process that `multiprocessing` spawns loads this again."""

if __name__ == "__main__":
    import sys

    __import__(sys.argv[1]).main()

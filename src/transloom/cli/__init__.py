"""The command line. It parses arguments, checks them and prints results, and leaves the work to the other packages.

Libraries that take seconds to load, such as torch and `datasets`, are imported only by the commands that need them.
That is why some imports here stand inside functions.
"""

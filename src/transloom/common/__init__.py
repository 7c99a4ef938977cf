"""What every other package uses: the error type, reading and writing files, and progress bars."""

"""The neural face detector YuNet, run by OpenCV from a file that the user brings."""

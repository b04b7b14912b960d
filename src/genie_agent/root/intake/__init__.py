"""The one way in: admission, controls, screening, and the files that people share."""

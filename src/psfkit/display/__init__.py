"""From a picture and an eye to the picture that this eye sees best."""

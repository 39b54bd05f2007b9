"""Camera RAW as a photograph: demosaiced in the sensor's colours, then developed or kept as DNG."""

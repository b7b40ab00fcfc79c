"""From a raw recording to one that can be analysed, and the waveforms that drive a device."""

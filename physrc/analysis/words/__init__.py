"""Tables of pulse words: a response to each word of bits, read once or in repeated cycles."""

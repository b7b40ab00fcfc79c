"""Many recordings or settings, analysed alike and gathered into one Dataset."""

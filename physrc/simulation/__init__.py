"""Echo state networks, and the noise that a bench would add to them."""

"""One package for each agent. Only `library` and `demo` may import them."""

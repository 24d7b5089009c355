"""Gateway API: the objects that carry out planned routes, and the gateway's answer to them."""

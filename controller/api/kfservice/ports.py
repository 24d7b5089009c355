"""Which of a model's ports takes gRPC."""


def is_grpc_port(name: object) -> bool:
    """`h2c` is Knative's name for it, and `grpc` and `grpc-...` are Istio's."""
    return isinstance(name, str) and (name in ("grpc", "h2c") or name.startswith("grpc-"))

"""The gRPC API and the events. Everything here but the .proto files is generated."""

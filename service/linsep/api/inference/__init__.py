"""The Open Inference Protocol's messages. Workers import this package, so it must not import the web framework."""

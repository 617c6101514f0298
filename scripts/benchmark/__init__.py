"""Times a training step of ckpt-train beside one of Transformers, the peer."""

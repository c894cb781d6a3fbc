//! Images, layers, the OCI runtime and checkpoints.

//! What every Corral HTTP service shares: errors, access checks and serving.

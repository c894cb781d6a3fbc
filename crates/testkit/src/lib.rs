//! What Corral's end-to-end tests share.

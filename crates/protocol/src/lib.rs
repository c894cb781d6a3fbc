//! The types on Corral's wire, with no I/O.

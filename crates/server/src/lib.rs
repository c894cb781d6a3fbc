//! Sessions, processes and files behind HTTP.

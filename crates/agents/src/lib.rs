//! Installs coding agents and translates their protocols into universal events.

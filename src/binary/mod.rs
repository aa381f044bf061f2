//! Reads containers: cubins, fatbins, host binaries, archives and wheels.

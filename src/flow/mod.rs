//! Control-flow and call graphs, loops and liveness.

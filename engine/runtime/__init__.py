"""The event loop, process trees, the watchdog, affinity and resource limits."""

"""The default policy: CPU time goes to the solver with the highest solve probability per second."""

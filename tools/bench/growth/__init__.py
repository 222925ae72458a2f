"""`./dev bench --growth`: what ten times the nodes, batch or weights costs."""

"""How sprat scales: to graphs of 100,000 nodes, and to models of over 2 GB."""

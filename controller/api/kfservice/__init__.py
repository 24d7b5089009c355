"""The KFService kind, its runtime catalog, and the routing that it gives the routers."""

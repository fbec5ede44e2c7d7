"""The Numba kernels. They are imported only to be compiled: see `mfopt.cfd.embedded.machine_code`."""

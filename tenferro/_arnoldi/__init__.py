"""The Arnoldi process and GMRES, on values. They lie beneath `ad`, for `fixed_point`."""
